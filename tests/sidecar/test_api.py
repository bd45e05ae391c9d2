import json

import pytest

from agentpark.testing import ScriptedModel
from tests.notebooks import write_graph
from tests.sidecar.server import waits_for
from tests.system import wait_until

MOBILE = "/api/mobile/pcs/local/graphs"


def test_a_trace_id_sent_twice_makes_one_run(server):
    write_graph("start = Trigger('x')", "echo = Echo(start, prefix='got ')", name="twice")
    body = {"from": "start", "input": "hi", "trace_id": "t/1"}
    replies = [server.post("/api/graphs/twice/emit", body) for _ in range(2)]
    assert replies == [{"ok": True, "queued": True, "trace_id": "t/1", "request_id": "t/1"}] * 2
    assert server.rest("t/1")["nodes"]["echo"]["text"] == "got hi"
    assert [run["id"] for run in server.get("/api/runs", graph="twice")["runs"]] == ["t/1"]
    listed = next(graph for graph in server.get("/api/graphs")["graphs"] if graph["id"] == "twice")
    assert (listed["state"], listed["started"]) == ("done", False)


@pytest.mark.parametrize(
    ("graph", "body", "status"),
    [
        ("wrong", {"payload": "x"}, 400),
        ("wrong", {"from_id": "start"}, 400),
        ("wrong", {"from_id": "start", "payload": [{"type": "nonsense"}]}, 400),
        ("wrong", {"from_id": "stat", "payload": "x"}, 404),
        (
            "wrong",
            {
                "from_id": "start",
                "payload": [{"type": "resource", "resource": {"uri": "memories/token", "kind": "file"}}],
            },
            403,
        ),
        ("absent", {"from_id": "start", "payload": "x"}, 404),
    ],
)
def test_a_bad_message_is_explained(server, graph, body, status):
    write_graph("start = Trigger('x')", name="wrong")
    response = server.api.post(f"/api/graphs/{graph}/emit", json=body)
    assert (response.status_code, type(response.json()["detail"])) == (status, str)


def test_json_that_is_labelled_as_a_form_is_explained(server):
    response = server.api.post("/api/graphs/any/emit", data={'{"from": "a"}': ""})
    assert response.status_code == 400 and "Content-Type" in response.json()["detail"]


def test_only_a_post_answers_an_approval(server):
    write_graph("start = Trigger('draft')", "check = Approval(start)", "sent = Echo(check.approved)", name="gate")
    with server.stream("/api/events") as events:
        run = server.run("gate")
        id = run["requests"][0]["id"]
        assert any(name == "inbox" and id in data["ids"] for name, data, _ in events)
    for method in ("GET", "HEAD"):
        for path in (f"/api/requests/{id}", f"/api/requests/{id}/answer"):
            server.api.request(method, path, params={"reply": "approve"})
    assert server.get(f"/api/requests/{id}")["status"] == "pending"
    for _ in range(2):
        server.post(f"/api/requests/{id}/answer", {"reply": "yes", "text": "edited"})
    assert server.api.post(f"/api/requests/{id}/answer", json={"reply": "no"}).status_code == 409
    assert server.rest(run["id"])["nodes"]["sent"]["text"] == "edited"


def test_events_go_on_after_a_reconnect(server):
    write_graph("a = Trigger('x')", "b = Echo(a)", "c = Echo(b)", name="events")
    path = f"/api/runs/{server.post('/api/graphs/events/runs', {})['id']}/events"
    with server.stream(path) as events:
        whole = list(events)
    with server.stream(path, headers={"last-event-id": whole[1][2]}) as events:
        assert list(events) == whole[2:]
    assert [data["node"] for _, data, _ in whole if data.get("kind") == "step" and data["status"] == "done"] == list(
        "abc"
    )
    assert (whole[-1][0], whole[-1][1]["status"]) == ("end", "done")


def test_stop_and_resume(server):
    flag = server.park.root / "go-on"
    write_graph("a = Trigger('x')", "b = slow(a)", setup=waits_for(flag), name="slow")
    id = server.post("/api/graphs/slow/runs", {})["id"]
    wait_until(lambda: server.get("/api/graphs/slow/cards")["cards"]["b"]["state"] == "running")
    stopped = server.post("/api/nodes/instances/b/control", {"action": "stop"}, graph_id="slow")
    assert stopped == {"ok": True, "state": "cancelled", "cancelled": 1}
    assert server.post(f"/api/runs/{id}/stop")["status"] == "cancelled"
    flag.touch()
    server.post(f"/api/runs/{id}/resume")
    assert server.rest(id)["status"] == "done"


def test_clocks_and_webhooks(server):
    write_graph("tick = Clock('t', hours=1)", "hook = Webhook(wait=30)", "echo = Echo(hook, prefix='>')", name="armed")
    assert server.post("/api/graphs/armed/runner/start")["graph_id"] == "armed"

    def control(action):
        return server.api.post("/api/nodes/instances/tick/control?graph_id=armed", json={"action": action})

    assert control("stop").json()["state"] == "stopped"
    assert server.api.post("/api/graphs/armed/emit", json={"from_id": "tick", "payload": "x"}).status_code == 409
    assert (control("start").json()["state"], control("dance").status_code) == ("armed", 400)
    path = server.get("/api/graphs/armed/nodes/hook/webhook")["path"]
    assert server.stranger.post(path, content="hi").json()["text"] == ">hi"
    assert server.stranger.post(f"{path}x", content="hi").status_code == 401
    server.post("/api/graphs/armed/runner/stop")
    assert not server.get("/api/graphs/armed/runner/status")["started"]


def test_a_chat_from_the_phone(server):
    write_graph("bot = Agent('x', provider='phone')", "saved = SaveFile(bot, file_name='said')", name="chat")
    assert server.get("/api/graphs/chat/nodes/bot")["flows_to_external"] == ["saved"]
    write_graph("a = Echo('x')", "b = Ask(a)", "c = Approval(b)", "d = SaveFile(c)", name="asking")
    assert server.get("/api/graphs/asking/nodes/a")["flows_to_external"] == ["d"]
    with ScriptedModel("Hello there.") as model, server.stream("/api/graphs/chat/events") as events:
        (server.park.providers / "phone.toml").write_text(f'base_url = "{model.base_url}"\nmodel = "m"\nauto = false')
        assert next(events)[1]["cards"]["bot"]["compose"] == "chat"
        sent = server.post(f"{MOBILE}/chat/nodes/bot/messages", {"message": "Hi", "only": True})
        assert server.rest(sent["trace_id"])["status"] == "done"
        seen = (data["cards"].get("bot", {}) for name, data, _ in events if name == "cards")
        assert len(next(card for card in seen if card.get("state") == "done")["conversation"]) == 2
        assert not list(server.park.root.glob("said*"))
        assert server.get(f"{MOBILE}/chat/nodes")["nodes"][0]["last_message"] == "Hello there."
        messages = server.get(f"{MOBILE}/chat/nodes/bot/conversation")["messages"]
        assert [(message["role"], message["text"]) for message in messages] == [
            ("user", "Hi"),
            ("assistant", "Hello there."),
        ]
        server.api.delete(f"/api/memory/messages/{messages[1]['id']}")
        assert any(len(card.get("conversation", ())) == 1 for card in seen)
    assert server.api.delete("/api/nodes/instances/bot/memory?graph_id=chat").json()["deleted"] == 1


def test_a_chat_with_a_trigger_keeps_its_order(server, tmp_path):
    write_graph("a = Trigger('x')", "b = slow(a)", setup=waits_for(tmp_path / "go"), name="ordered")
    ids = [
        server.post(f"{MOBILE}/ordered/nodes/a/messages", {"message": "one"})["trace_id"],
        server.post("/api/graphs/ordered/actions", {"action": "send", "node": "a", "text": "two"})["run"],
        server.post("/api/graphs/ordered/emit", {"from_id": "a", "payload": "no chat"})["trace_id"],
    ]

    def states():
        return [server.get(f"/api/runs/{id}")["status"] for id in ids]

    wait_until(lambda: states()[2] == "running")
    assert states() == ["running", "queued", "running"]
    (tmp_path / "go").touch()
    assert server.rest(ids[1])["status"] == "done"


def test_a_cut_emoji_breaks_no_list_or_stream(server):
    write_graph("a = Trigger('x')", name="cut")
    parts = [{"type": "text", "text": "cut \ud83d"}, {"type": "structured", "data": {"n": float("nan")}}]
    body = json.dumps({"input": parts, "wait": 60})
    run = server.api.post("/api/graphs/cut/runs", content=body, headers={"content-type": "application/json"}).json()
    assert (run["nodes"]["a"]["text"], run["nodes"]["a"]["data"]) == ("cut \ud83d", {"n": None})
    assert server.get("/api/runs", graph="cut")["runs"] == [run]
    with server.stream("/api/graphs/cut/events") as events:
        assert next(events)[1]["cards"]["a"]["parts"][0]["text"] == "cut \ud83d"


def test_the_buttons_of_cards(server):
    write_graph("a = Trigger('x')", "b = Echo(a)", name="buttons")

    def press(**action):
        run = server.post("/api/graphs/buttons/actions", action)["run"]
        return run and server.rest(run)

    first = press(action="send", node="a", text="one", files=[{"name": "a.txt", "data": "aGk="}])
    url = server.get("/api/graphs/buttons/cards")["cards"]["a"]["parts"][1]["url"]
    assert server.api.get(url).text == "hi"
    press(action="pin", node="b")
    assert press(action="run")["nodes"]["b"]["text"] == "one"
    press(action="unpin", node="b")
    assert press(action="run_from_here", node="b")["nodes"]["b"]["text"] == "x"
    assert server.get("/api/graphs/buttons/cards", run=first["id"])["cards"]["b"]["parts"][0]["text"] == "one"


def test_edits_and_the_catalog_run_no_drop_in_in_the_server(server):
    pids = server.park.root / "pids"
    drop_in = server.park.nodes / "shout.py"
    drop_in.write_text(
        f"import os\nfrom agentpark import node\nprint(os.getpid(), file=open({str(pids)!r}, 'a'), flush=True)\n"
        "@node(effect='pure')\ndef shout(text: str, times: int = 2):\n    return text * times\n"
    )
    assert server.get("/api/nodes/shout/template")["defaults"]["times"] == 2
    assert "fetch_url" in server.get("/api/tools")["tools"]
    version = server.post("/api/graphs", {"id": "made", "empty": True})["version"]
    edit = {"version": version, "edits": [{"op": "add", "type": "shout", "name": "loud", "inputs": ["a"]}]}
    after = server.post("/api/graphs/made/edits", edit)
    assert [node["name"] for node in after["outline"]["nodes"]] == ["loud"]
    assert server.api.post("/api/graphs/made/edits", json=edit).status_code == 409
    assert server.get("/api/graphs/made/cards")["cards"]["loud"]["effect"] == "pure"
    assert server.post("/api/graphs/made/undo", {"version": after["version"]})["version"] == version
    trashed = server.api.delete("/api/graphs/made").json()["trash_id"]
    assert server.post(f"/api/trash/{trashed}/restore")["id"] == "made"
    assert str(server.process.pid) not in pids.read_text().split()
    drop_in.write_text("import os\nos._exit(1)")
    types = server.get("/api/nodes")
    drop_in.unlink()
    assert types["broken"] and "echo_node" in [kind["id"] for kind in types["nodes"]]


def test_settings_keep_comments_and_give_no_secret_back(server):
    file = server.park.root / "agentpark.toml"
    file.write_text('# Mine\n[extra]\nbot_token = "typed-in-by-hand"  # keep\n')
    shown = server.get("/api/settings/defaults")
    assert "typed-in" not in json.dumps(shown)
    server.post("/api/settings/defaults", {"content": json.dumps(shown["data"] | {"fetch_allow": []})})
    server.post("/api/settings/companion", {"content": '{"system_prompt": "Be brief."}'})
    assert 'bot_token = "typed-in-by-hand"  # keep' in file.read_text()
    assert server.park.settings["companion"] == {"system_prompt": "Be brief."} and "fetch_allow" in server.park.settings

    providers = server.get("/api/settings/module-provider")["data"]["providers"]
    providers["demo"] = {"baseUrl": "http://127.0.0.1:9/v1", "model": "m", "apiKey": "sk-demo-123456", "auto": False}
    saved = server.post("/api/settings/module-provider", {"content": json.dumps({"providers": providers})})
    assert "sk-demo" not in json.dumps(saved) + (server.park.providers / "demo.toml").read_text()
    assert server.park.secrets.get("DEMO_API_KEY") == "sk-demo-123456"
    assert (
        "chat" in next(one for one in server.get("/api/providers")["providers"] if one["id"] == "demo")["supportmode"]
    )
    before = file.read_text()
    for content in ("{", "[]", '{"service": {"max_runs": 0}}', '{"default_provider": "nobody"}', '{"a": [null]}'):
        assert server.api.post("/api/settings/defaults", json={"content": content}).status_code == 400
    assert file.read_text() == before
