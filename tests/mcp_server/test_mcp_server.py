"""The MCP server, driven by the official client."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from agentpark.core.park import FOLDERS, Park
from agentpark.service.devices import mcp_token
from agentpark.service.parks import init_park
from agentpark.service.submit import queue_answer
from agentpark.testing import ScriptedModel
from tests.cli.commands import start
from tests.coding.repos import files, new_repo, task
from tests.mcp_server.clients import connected, http, sse, stdio
from tests.notebooks import notebook_source
from tests.sidecar.server import serving
from tests.system import wait_until

SECRET = "hunter2hunter2"
# One graph serves most tests, since each further one starts a worker. A `Webhook` is only another place to begin.
SETUP = """
    import asyncio, os
    from agentpark import Park, run_context
    @node(effect="pure")
    async def until_file(name: str):
        while not (Park.find().root / name).exists():
            await asyncio.sleep(0.02)
        return name
    @node(effect="pure")
    def read(name: str):
        return (Park.find().root / name).read_text()
"""
FLOW = (
    "mo.md('Greets someone.')\nloud = mo.ui.checkbox()",
    "name = Trigger('world')\ngreeting = Echo(name, prefix='Hello ')",
    "gated = Webhook()\ncolour = Ask(gated)\nok = Approval(colour)",
    "published = Echo(ok.approved, prefix='Published ')",
    "slow = Webhook()\nheld = until_file(slow)",
    "shared = Echo(f\"{held.text} {run_context().get('port')}\")",
    "file = Webhook()\ncontent = read(file)",
    "code = Webhook()\n" + task("work", "echo built; echo x > made", "code", repo="shop"),
)


def switch(park, **switches):
    lines = [f"{name} = {str(value).lower()}" for name, value in switches.items()]
    (park.root / "agentpark.toml").write_text("\n".join(["[mcp_server]", *lines]))


def furnish(park):
    (park.workspaces / "flow.py").write_text(notebook_source(*FLOW, setup=SETUP))
    (park.workspaces / "broken.py").write_text("not a notebook (")
    (park.workspaces / "my tick.py").write_text(notebook_source(f"tick = Clock({SECRET!r}, hours=5)"))
    (park.root / ".env").write_text(f"SHOP_TOKEN={SECRET}\n")
    return park


def test_a_client_reads_no_file_through_the_examples(park, tmp_path):
    init_park(park.root)
    (tmp_path / "notes.txt").write_text("Private.")
    with ScriptedModel(["Hm."]) as model, connected(stdio(park)) as mcp:
        model.install()
        assert mcp("graph__summarise", input=str(tmp_path / "notes.txt"))["status"] == "done"
        assert "only for the owner" in str(mcp.failure("graph__index_folder", input=str(tmp_path)))
    assert "notes.txt" in model.requests[0].text and "Private." not in model.requests[0].text


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    root = tmp_path_factory.mktemp("mcp")
    for folder in FOLDERS:
        (root / folder).mkdir()
    with serving(furnish(Park.find(root))) as served:
        yield served


@pytest.fixture(scope="module")
def connection(served):
    with connected(http(served.url, mcp_token(served.park))) as mcp:
        yield mcp


@pytest.fixture
def mcp(connection, served):
    switch(served.park)
    return connection


def take_the_tour(mcp):
    tools = mcp.tools()
    assert "Greets someone." in tools["graph__flow"].description and "graph__broken" not in tools
    assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in tools) and SECRET not in str(tools)
    assert mcp("graph__flow", input="né 🙂")["result"]["text"] == "Hello né 🙂"
    assert "Did you mean 'flow'" in mcp.error("run_graph", graph="flw")


def test_stdio_needs_no_sidecar_and_leaves_its_runs_to_the_next_process(park):
    with connected(stdio(furnish(park))) as mcp:
        take_the_tour(mcp)
        run = mcp("run_graph", graph="flow", node="slow", input="go", wait=0)
        wait_until(lambda: "held" in mcp("get_run", run=run["id"]).get("nodes", ()))
    (park.root / "go").touch()
    with connected(stdio(park), mode="legacy") as mcp:
        assert mcp("get_run", run=run["id"], wait=60)["result"]["text"] == "go None"
        (park.workspaces / "broken.py").unlink()
        mcp("list_graphs")
        wait_until(lambda: "notifications/tools/list_changed" in mcp.notices)


def test_a_signal_ends_it_while_stdin_is_open():
    with start("mcp", stdin=subprocess.PIPE) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        process.stdin.flush()
        assert b'"id":1' in process.stdout.readline()
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", [http, sse])
def test_the_sidecar_serves_both_transports(transport, mode, served):
    with connected(transport(served.url, served.token if mode == "auto" else mcp_token(served.park)), mode=mode) as mcp:
        take_the_tour(mcp)


def test_it_is_behind_the_token_and_its_own_token_opens_nothing_else(served):
    for method, path in [("POST", "/mcp"), ("GET", "/mcp/sse"), ("POST", "/mcp/messages")]:
        assert served.stranger.request(method, path).status_code == 401
        assert served.api.request(method, path, headers={"origin": "http://other.example"}).status_code == 403
    token = mcp_token(served.park)
    assert served.stranger.get("/api/requests", headers={"authorization": f"Bearer {token}"}).status_code == 401
    assert served.stranger.post("/api/login", json={"token": token}).status_code == 401


def test_graphs_are_read_and_scheduled(mcp):
    assert {"broken", "flow", "my tick"} <= {graph["id"] for graph in mcp("list_graphs")["graphs"]}
    assert "broken.py" in mcp("read_graph", graph="broken")["error"]
    assert "‹secret SHOP_TOKEN›" in mcp("read_graph", graph="my tick")["source"]
    assert mcp("read_node", graph="flow", node="ok")["flows_to"] == ["published"]
    assert "CodingTask" in mcp("list_node_types") and "prefix" in mcp("list_node_types", type="Echo")["defaults"]
    assert mcp("start_schedule", graph="my tick")["triggers"][0]["state"] == "armed"
    assert [graph["graph"] for graph in mcp("list_schedules")["graphs"]] == ["my tick"]
    assert not mcp("stop_schedule", graph="my tick")["started"]


def test_a_client_answers_questions_and_gets_round_no_approval(mcp, served):
    run = mcp("run_graph", graph="flow", node="gated", input="Which colour?")
    (question,) = mcp("list_requests", run=run["id"])["requests"]
    (approval,) = mcp("answer_request", request=question["id"], reply="Teal")["requests"]
    version = mcp("read_graph", graph="flow")["version"]
    for tool, arguments in [
        ("answer_request", {"request": approval["id"], "reply": "approve"}),
        ("answer_request", {"request": run["id"], "reply": True}),
        ("run_graph", {"graph": "flow", "node": "published", "input": "Unseen"}),
        ("run_graph", {"graph": "flow", "set": {"loud": True}}),
        ("edit_graph", {"graph": "flow", "version": version, "edits": [{"op": "delete", "node": "ok"}]}),
        ("create_graph", {"graph": "mine"}),
        ("delete_graph", {"graph": "flow", "version": version}),
    ]:
        assert "under [mcp_server] in agentpark.toml" in mcp.error(tool, **arguments)
    assert "not paused" in mcp.error("continue_run", run=run["id"])
    assert mcp("retry_run", run=run["id"])["requests"] == [approval]

    switch(served.park, answer_approvals=True)
    assert "write_graphs = true" in mcp.error("run_graph", graph="flow", node="published", input="Unseen")
    done = mcp("answer_request", request=approval["id"], reply="approve", text="Jade")
    assert done["result"]["text"] == "Published Jade"


def test_a_written_graph_waits_for_the_owner_while_approvals_are_theirs(mcp, served):
    switch(served.park, write_graphs=True)
    file, source = served.park.workspaces / "asked.py", notebook_source("open('ran', 'w')", "hi = Echo('x')")
    for reply in ("reject", "approve"):
        run = mcp("create_graph", graph="asked", source=source)
        (request,) = run["requests"]
        assert "open('ran', 'w')" in request["text"] and not file.exists()
        assert "answer_approvals" in mcp.error("answer_request", request=request["id"], reply="approve")
        queue_answer(served.park, request["id"], reply)
        assert mcp("get_run", run=run["id"], wait=60)["status"] == ("done" if reply == "approve" else "failed")
    assert file.read_text() == source and not (served.park.root / "ran").exists()

    version, edit = mcp("read_graph", graph="asked")["version"], {"op": "rename", "node": "hi", "name": "ho"}
    run = mcp("edit_graph", graph="asked", version=version, edits=[edit])
    assert "+    ho = Echo" in run["requests"][0]["text"]
    file.write_text(mine := source.replace("'x'", "'mine'"))
    queue_answer(served.park, run["id"], "approve")
    assert "has changed" in mcp("get_run", run=run["id"], wait=60)["error"] and file.read_text() == mine


def test_with_both_switches_it_builds_edits_and_deletes_a_graph(mcp, served):
    switch(served.park, write_graphs=True, answer_approvals=True)
    edits = [
        {"op": "add", "type": "Trigger", "name": "start", "inputs": ["a"]},
        {"op": "add", "type": "Echo", "name": "out"},
        {"op": "connect", "source": "start", "target": "out"},
    ]
    with mcp.portal.wrap_async_context_manager(mcp.client.listen(tools_list_changed=True)) as changes:
        first = mcp("create_graph", graph="built", edits=edits)["version"]
        assert type(mcp.portal.call(changes.__anext__)).__name__ == "ToolsListChanged"
    prefix = {"op": "set", "node": "out", "key": "prefix", "value": "'); >"}
    wrong = prefix | {"key": "prefx"}
    assert "prefx" in mcp.error("edit_graph", graph="built", version=first, edits=[prefix, wrong])
    second = mcp("edit_graph", graph="built", version=first, edits=[prefix])["version"]
    assert mcp("graph__built")["result"]["text"] == "'); >a"
    assert mcp("run_graph", graph="flow", node="published", input="it")["result"]["text"] == "Published it"
    assert "has changed" in mcp.error("edit_graph", graph="built", version=first, edits=[prefix])
    assert "not defined" in mcp.error("edit_graph", graph="built", version=second, source=notebook_source("nope"))
    assert "cannot be a graph's name" in mcp.error("create_graph", graph="../nodes/mine")
    assert "already" in mcp.error("create_graph", graph="Built")
    assert mcp("delete_graph", graph="built", version=second)["trash_id"] and "graph__built" not in mcp.tools()


def test_a_run_is_paused_given_context_stopped_and_retried(mcp, served):
    run = mcp("run_graph", graph="flow", node="slow", input="later", wait=0)["id"]
    wait_until(lambda: mcp("get_run", run=run).get("nodes", {}).get("held", {}).get("status") == "running")
    assert mcp("stop_run", run=run)["status"] == "cancelled"
    mcp("set_context", run=run, key="port", value=[8080])
    assert mcp("get_context", run=run)["context"] == {"port": [8080]}
    mcp("retry_run", run=run, wait=0)
    wait_until(lambda: mcp("get_run", run=run)["nodes"]["held"]["status"] == "running")
    mcp("pause_run", run=run)
    assert mcp("continue_run", run=run, wait=0)["status"] == "running"
    (served.park.root / "later").touch()
    assert mcp("get_run", run=run, wait=60)["result"]["text"] == "later [8080]"
    assert mcp("list_runs", graph="flow", limit=1)["runs"][0]["id"] == run
    logs = mcp("get_logs", run=run, node="held")
    assert [event["status"] for event in logs["events"]][-3:] == ["cancelled", "running", "done"]
    assert mcp("get_logs", run=run, after=logs["after"])["events"] == []


def test_a_failure_is_an_error_and_a_long_result_comes_in_pages_without_secrets(mcp, served):
    failed = mcp.failure("run_graph", graph="flow", node="file", input="long")
    assert "No such file" in failed["nodes"]["content"]["error"]
    (served.park.root / "long").write_text("x" * 39_995 + SECRET + "y" * 50_000)
    pages = [mcp("retry_run", run=failed["id"])["result"]]
    while offset := pages[-1].get("next_offset"):
        pages.append(mcp("get_output", run=failed["id"], node="content", offset=offset))
    assert "".join(page["text"] for page in pages) == "x" * 39_995 + "‹secret SHOP_TOKEN›" + "y" * 50_000


def test_a_verdict_on_a_coding_task_is_an_approval(mcp, served):
    repo = new_repo(served.park.root / "shop")
    run = mcp("run_graph", graph="flow", node="code", input="Build")["id"]
    (listed,) = mcp("list_tasks", run=run)["tasks"]
    id = listed["id"]
    assert "+x" in mcp("get_task", task=id)["diff"] and "built" in str(mcp("get_logs", run=run, node="work"))
    for tool, more in [("merge_task", {}), ("discard_task", {}), ("follow_up_task", {"note": "More"})]:
        assert "answer_approvals" in mcp.error(tool, task=id, **more)
    switch(served.park, answer_approvals=True)
    assert mcp("follow_up_task", task=id, note="More")["status"] == "done"
    assert mcp("merge_task", task=id)["branch"] == "main" and "made" in files(repo)
    assert mcp("discard_task", task=id) == {"discarded": id}


def test_bad_input_gets_an_error_that_names_the_cause(mcp, served):
    assert "Did you mean 'get_run'" in mcp.error("get_rn")
    assert "wait" in mcp.error("graph__flow", wait=-1) and "graph" in mcp.error("graph__flow", graph="my tick")
    assert "park" in mcp.error("list_graphs", park="/") and "run" in mcp.error("get_run")
    for name in ("../workspaces/flow", str(served.park.workspaces / "flow.py"), "\0", "x" * 5000):
        for tool in ("run_graph", "read_graph", "start_schedule", "list_runs"):
            assert "no graph" in mcp.error(tool, graph=name)
    switch(served.park, write_graph=True)
    assert "It takes write_graphs" in mcp.error("create_graph", graph="mine")


def test_the_manual_names_every_tool(mcp):
    manual = (Path(__file__).parents[2] / "docs/mcp-server.md").read_text("utf-8")
    assert [name for name in mcp.tools() if not name.startswith("graph__") and f"`{name}`" not in manual] == []
