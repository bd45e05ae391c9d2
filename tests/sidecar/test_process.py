import json
import socket
from contextlib import suppress

import httpx

from agentpark.cli import main
from tests.notebooks import write_graph
from tests.sidecar.server import serving, waits_for
from tests.system import wait_until


def test_a_restart_loses_no_run_and_no_login(park):
    (park.root / "agentpark.toml").write_text("[service]\nshutdown_seconds = 0.1\nmax_runs_per_graph = 1")
    write_graph("a = Trigger('x')", "b = slow(a)", setup=waits_for(park.root / "flag"))
    write_graph("check = Approval('x')", name="gate")
    with socket.create_server(("127.0.0.1", 0)) as busy, serving(park, port=(port := busy.getsockname()[1])) as server:
        assert httpx.URL(server.url).port > port
        server.stranger.post("/api/login", json={"token": server.token})
        asked = server.run("gate")
        ids = [server.post("/api/graphs/flow/runs", {"input": str(n)})["id"] for n in range(3)]
        wait_until(lambda: server.get(f"/api/runs/{ids[0]}")["nodes"].get("b", {}).get("status") == "running")
        boot = server.get("/health")["boot"]
        server.post("/api/system/restart")

        def is_back():
            with suppress(httpx.TransportError):
                return server.get("/health")["boot"] != boot

        wait_until(is_back)
        (park.root / "flag").touch()
        server.stranger.post(f"/api/requests/{asked['requests'][0]['id']}/answer", json={"reply": "yes"})
        assert [server.rest(id)["nodes"]["b"]["text"] for id in ids] == ["0", "1", "2"]
        assert server.rest(asked["id"])["status"] == "done"


def test_tls_pairing_and_the_limit_on_wrong_tokens(park, capsys):
    with serving(park, "--phone", "--host", "127.0.0.1", "--tls") as server:
        code = wait_until(lambda: server.output.partition("#code=")[2].partition("\n")[0])
        assert server.url.startswith("https://") and "█" in server.output
        assert "Secure" in server.stranger.post("/api/login", json={"code": code}).headers["set-cookie"]
        statuses = [server.api.post("/api/login", json={"token": f"guess {n}"}).status_code for n in range(21)]
        assert statuses == [401] * 20 + [429]
        assert server.stranger.get("/api/graphs").status_code == 200
        main(["devices", "--json"])
        assert main(["devices", "revoke", json.loads(capsys.readouterr().out)[0]["id"]]) == 0
        assert server.stranger.get("/api/graphs").status_code == 401


def test_a_remote_is_another_pc(park, shared):
    write_graph("a = Trigger('x')", "b = Echo(a, prefix='far ')", name="far")
    with serving(park) as far:
        added = shared.post("/api/remotes", {"address": far.url, "id": "den", "token": far.token})
        assert far.token not in json.dumps(added)
        assert shared.api.post("/api/remotes", json={"address": far.url}).status_code == 409
        assert [pc["id"] for pc in shared.get("/api/mobile/pcs")["pcs"]] == ["local", "den"]
        listed = shared.get("/api/mobile/pcs/den/graphs")
        assert (listed["pc_id"], listed["instances"][0]["graphs"][0]["id"]) == ("den", "far")
        sent = shared.post("/api/mobile/pcs/den/graphs/far/nodes/a/messages", {"payload": "away"})
        with shared.stream(f"/pcs/den/api/runs/{sent['trace_id']}/events") as events:
            assert list(events)[-1][1]["status"] == "done"
        assert shared.get("/api/mobile/pcs/den/graphs/far/nodes/b/conversation")["last_message"] == "far away"
        url = shared.api.post("/pcs/den/api/files/upload", files={"files": ("a.txt", b"hi")}).json()["files"][0]["url"]
        assert url.startswith("/pcs/den/") and shared.api.get(url).text == "hi"
        assert [shared.api.delete(f"/api/remotes/{id}").status_code for id in ("den", "den", "default")] == [
            200,
            404,
            400,
        ]
        shared.post("/api/remotes", {"address": far.url, "id": "den", "token": "wrong"})
        assert shared.api.get("/pcs/den/api/graphs").status_code == 502
        shared.api.delete("/api/remotes/den")
