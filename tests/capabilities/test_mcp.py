import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentpark import Agent, NodeFailed, Run
from agentpark.capabilities.mcp.connection import McpError
from agentpark.capabilities.mcp.tools import alias_of
from agentpark.service.capabilities import call_tool, server_tools, tool_named
from agentpark.testing import Call
from tests.capabilities.helpers import mock, set_servers, write
from tests.notebooks import write_graph
from tests.system import free_port, is_gone, skip_outside_ci, wait_until

NAMES = ["create_issue", "files.read", "files_read", "x" * 69 + "a", "x" * 69 + "b"]
EVERYTHING = Path(__file__).parents[2] / ".tools/mcp/node_modules/@modelcontextprotocol/server-everything/dist/index.js"


def call(park, name, **arguments):
    return call_tool(park, tool_named(park, name), arguments)


def test_the_makers_time_and_git_servers(park, scripted):
    subprocess.run(["git", "init", "-q", park.root / "repo"], check=True)
    write("repo/new.txt", "x")
    repo = str(park.root / "repo")
    set_servers(time={"command": "mcp-server-time"}, git={"command": "mcp-server-git", "args": ["-r", repo]})
    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    calls = [
        Call("time__convert_time", zones),
        Call("git__git_add", {"repo_path": repo, "files": ["new.txt"]}),
        Call("time__get_current_time", {"timezone": "Mars/Olympus"}),
    ]
    model = scripted([calls, "Done."])
    with Run() as run:
        Agent("go", mcp_servers=["time", "git"], name="agent")
    converted, _, wrong = model.requests[1].tool_results
    assert "T21:00:00+09:00" in converted and "Mars/Olympus" in wrong
    assert run["agent/time__get_current_time"].status == "failed"
    assert subprocess.check_output(["git", "-C", repo, "status", "-s"]).strip() == b"A  new.txt"
    effects = {tool.name: tool.effect for tool in server_tools(park, "git")}
    assert (effects["git__git_status"], effects["git__git_add"]) == ("pure", "external")


@contextmanager
def everything(transport, port):
    if not EVERYTHING.exists():
        skip_outside_ci("Install the server as .ci/run does.")
    env = {"PATH": os.environ["PATH"], "PORT": str(port)}
    server = psutil.Popen(["node", EVERYTHING, transport], env=env, stdout=subprocess.DEVNULL)
    try:
        wait_until(lambda: any(found.status == psutil.CONN_LISTEN for found in server.net_connections()))
        yield
    finally:
        server.kill()
        server.wait()


@pytest.mark.parametrize(("transport", "path"), [("streamableHttp", "mcp"), ("sse", "sse")])
def test_the_makers_server_over_http_keeps_media_and_survives_a_restart(park, transport, path):
    port = free_port()
    set_servers(all={"url": f"http://127.0.0.1:{port}/{path}"})
    with everything(transport, port):
        (image,) = call(park, "all__get-tiny-image").files
        assert image.kind == "image" and image.path.read_bytes().startswith(b"\x89PNG")
        assert "temperature" in call(park, "all__get-structured-content", location="Chicago").data
        assert "Resource 1" in call(park, "all__get-resource-reference").text
        assert call(park, "all__get-resource-reference", resourceType="Blob").files[0].path.stat().st_size
        assert "demo://" in call(park, "all__get-resource-links").text
        echo = tool_named(park, "all__echo")
    with everything(transport, port):
        assert "x" * 1_500_000 in call_tool(park, echo, {"message": "x" * 1_500_000}).text


def test_colliding_and_awkward_names_reach_the_right_tool(park, scripted):
    set_servers(a=mock("a"), b=mock("b"))
    pairs = [(server, tool) for server in "ab" for tool in NAMES]
    model = scripted([[Call(alias_of(*pair)) for pair in pairs], "Done."])
    Agent("go", mcp_servers=["a", "b"])
    assert model.requests[1].tool_results == [f"{server} {tool}" for server, tool in pairs]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sets(st.tuples(*[st.text("a_.1é", min_size=1, max_size=4) | st.text(min_size=60, max_size=70)] * 2)))
def test_aliases_are_unique_and_sendable(pairs):
    aliases = {alias_of(*pair) for pair in pairs}
    assert len(aliases) == len(pairs) and all(re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}", a) for a in aliases)


def test_a_schema_that_cannot_be_sent_is_named_and_the_rest_work(park, scripted):
    set_servers(m=mock())
    model = scripted([[Call("m__dialect"), Call("m__tree")], "Done."])
    with Run() as run:
        Agent("go", mcp_servers=["m"])
    assert model.requests[1].tool_results == ["mock dialect", "mock tree"]
    assert "$schema" not in json.dumps(model.requests[0].body) and "m__dangling" not in model.requests[0].tools
    assert any("m__dangling" in event.text for event in run.events() if event.kind == "notice")


def test_a_server_stays_warm_is_restarted_and_is_never_sent_a_call_twice(park):
    set_servers(m=mock(timeout=1))
    pid, die, hang = (tool_named(park, f"m__{name}") for name in ("pid", "die", "hang"))
    first = call_tool(park, pid, {}).text
    assert call_tool(park, pid, {}).text == first
    psutil.Process(int(first)).kill()
    wait_until(lambda: is_gone(int(first)))
    assert call_tool(park, pid, {}).text != first
    for tool in (die, hang):
        with pytest.raises(NodeFailed, match="may or may not have taken effect"):
            call_tool(park, tool, {})
    with pytest.raises(NodeFailed, match="mock refuse"):
        call(park, "m__refuse")
    assert (park.root / "mock.calls").read_text().split() == ["pid", "pid", "pid", "die", "hang", "refuse"]


def test_a_stopped_call_leaves_the_connection_usable(park, scripted):
    set_servers(m=mock())
    scripted([Call("m__hang")])
    run = write_graph("agent = Agent('go', mcp_servers=['m'])").start()
    wait_until((park.root / "mock.calls").exists)
    assert run.stop().status == "cancelled"
    assert call(park, "m__create_issue").text == "mock create_issue"


def test_a_child_gets_its_own_secrets_and_no_others(park, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-provider-key")
    write(".env", "TRACKER=dummy-tracker-token\nOTHER=dummy-other-token\n")
    set_servers(m=mock(env={"GIVEN": "${TRACKER}", "LEVEL": "${UNSET_LEVEL:-3}", "PORT": 80}))
    env = json.loads(call(park, "m__env").text)
    assert (env["GIVEN"], env["LEVEL"], env["PORT"]) == ("‹secret TRACKER›", "3", "80")
    assert not env.keys() & {"OPENAI_API_KEY", "OTHER"}


def test_a_server_that_does_not_start_says_why(park):
    set_servers(crash=mock("crash", env={"TOKEN": "dummy-literal-token"}), mute=mock("mute", startup_timeout=0.3))
    with pytest.raises(McpError, match="bad token ‹secret"):
        server_tools(park, "crash")
    with pytest.raises(McpError, match="did not answer in time"):
        server_tools(park, "mute")


def test_judging_an_agent_starts_no_server(park):
    set_servers(m={"command": sys.executable, "args": ["-c", "open('started', 'w')"]})
    assert Agent.effect_with(Agent.Settings(mcp_servers=["m"])) == "external"
    assert not (park.root / "started").exists()


def test_a_server_can_ask_for_approval_of_what_is_not_read_only(park, scripted):
    set_servers(m=mock(approval=True))
    scripted([Call("m__pid"), Call("m__create_issue"), "Done."])
    run = write_graph("agent = Agent('go', mcp_servers=['m'])").run()
    assert run.status == "waiting" and (park.root / "mock.calls").read_text().split() == ["pid"]
    assert run.answer("approve").wait().status == "done"
    assert (park.root / "mock.calls").read_text().split() == ["pid", "create_issue"]


@pytest.mark.parametrize("ending", ["pass", "import os; os._exit(9)"])
def test_a_server_and_its_children_end_with_us(park, ending):
    set_servers(m=mock())
    code = (
        "from agentpark import Park; from agentpark.service.capabilities import *; park = Park.find(); "
        f"print(call_tool(park, tool_named(park, 'm__spawn'), {{}}), flush=True); {ending}"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    server, child = map(int, done.stdout.split())
    wait_until(lambda: is_gone(server) and is_gone(child), 20)
    assert done.stderr == ""


def test_keys_pasted_into_the_file_do_not_reach_a_model_that_reads_it(park, scripted):
    local = mock(env={"API_TOKEN": "dummy-pasted-1", "GIT_AUTHOR_NAME": "Ada Lovelace"})
    local["args"] += ["--api-key", "dummy-pasted-2"]
    set_servers(a=local, b={"url": "http://127.0.0.1/?key=dummy-pasted-3", "headers": {"X-Api-Key": "dummy-pasted-4"}})
    model = scripted([Call("read_file", {"path": "mcp.json"}), "Done."])
    Agent("go", tools=["read_file"])
    (seen,) = model.requests[1].tool_results
    assert "dummy-pasted" not in seen and "Ada Lovelace" in seen


def test_null_stands_for_a_key_left_out(park):
    set_servers(a=mock(env=None, cwd=None, description=None))
    assert server_tools(park, "a")
