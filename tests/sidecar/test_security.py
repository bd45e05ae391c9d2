import re

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from agentpark.sidecar.routes import ROUTERS
from tests.notebooks import write_graph
from tests.system import wait_until

OPEN = {("GET", "/health"), ("HEAD", "/health"), ("GET", "/login")}
LINKS_TO_ONE_FILE = {(method, "/media/{token}/{name}") for method in ("GET", "HEAD")}


def test_nothing_is_open_but_health_and_login(server):
    routes = [route for router in ROUTERS for route in router.routes]
    assert len(routes) > 70
    answered = set()
    for route in routes:
        path = re.sub(r"{[^}]+}", "x", route.path)
        for method in getattr(route, "methods", ()):
            if server.stranger.request(method, path, json={}).status_code != 401:
                answered.add((method, route.path))
        if not hasattr(route, "methods"):
            with pytest.raises(InvalidStatus, match="403"):
                connect(f"ws{server.url[4:]}{path}", proxy=None)
    assert answered - LINKS_TO_ONE_FILE == OPEN
    assert server.stranger.get("/media/x/x").is_client_error
    assert server.stranger.get("/openapi.json").status_code == 401
    assert server.stranger.get("/", headers={"accept": "text/html"}).headers["location"] == "/login?next=%2F"


@pytest.mark.parametrize(
    "headers",
    [{"host": "evil.example"}, {"origin": "http://127.0.0.1:1"}, {"origin": "null"}, {"sec-fetch-site": "same-site"}],
)
def test_other_sites_are_refused(browser_session, headers):
    response = browser_session.get("/api/graphs", headers=headers)
    assert response.status_code == 403 and "access-control-allow-origin" not in response.headers


def test_a_code_logs_one_revocable_device_in(server):
    login = {"code": server.post("/api/devices/pair")["url"].partition("#code=")[2], "name": "Phone"}
    with server.client() as phone:
        response = phone.post("/api/login", json=login)
        assert re.search("HttpOnly.*SameSite", response.headers["set-cookie"])
        assert server.stranger.post("/api/login", json=login).status_code == 401
        with server.stream("/api/events", phone) as events, pytest.raises(httpx.RemoteProtocolError):
            server.api.delete(f"/api/devices/{response.json()['device']['id']}")
            assert phone.get("/api/graphs").status_code == 401
            write_graph("check = Approval('x')", name="news")
            for _ in events:
                server.post("/api/graphs/news/runs", {})


def test_files_stay_inside(server, tmp_path):
    root, declared = server.park.root, tmp_path / "work"
    declared.mkdir()
    for file in (declared / "note.txt", tmp_path / "outside.txt"):
        file.write_text("text")
    (root / ".env").touch()
    links = {"out.txt": tmp_path / "outside.txt", "env.txt": root / ".env", "store.txt": root / "memories/token"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    write_graph(f"a = Echo('x', working_path={str(declared)!r})", name="working")
    assert server.get("/api/files/read", path=str(declared / "note.txt"))["content"] == "text"
    for path in (*links, ".env", "memories/agentpark.db", "memories/token", "../x", f"{declared}/../outside.txt"):
        answers = [
            *(server.api.get(f"/api/files{route}", params={"path": path}) for route in ("", "/read", "/raw")),
            server.api.delete("/api/files", params={"path": path}),
            server.api.post("/api/files/write", json={"path": path, "content": ""}),
            server.api.post("/api/files/rename", json={"path": path, "new_path": "moved"}),
            server.api.post("/api/files/rename", json={"path": "workspaces/working.py", "new_path": path}),
        ]
        assert {answer.status_code for answer in answers} == {403}, path
    for path in ("token", "agentpark.db", "locks/host", "%2e%2e/workspaces/working.py"):
        assert server.api.get(f"/memories/{path}").status_code == 403
    assert not {*links, ".env", "memories"} & {entry["name"] for entry in server.get("/api/files")["files"]}


def test_a_secret_in_a_file_is_masked_and_survives_an_edit(server):
    file = server.park.root / "notes.txt"
    file.write_text(f"token {server.token}")
    read = server.get("/api/files/read", path="notes.txt")
    assert server.token not in read["content"] + server.api.get("/api/files/raw?path=notes.txt").text
    assert server.token not in server.api.get(f"/api/runs/{server.token}").text
    edit = read | {"content": f"my {read['content']}"}
    server.post("/api/files/write", edit)
    assert server.api.post("/api/files/write", json=edit).status_code == 409
    server.post("/api/files/rename", {"path": "notes.txt", "new_path": "kept/notes.txt"})
    assert (file.parent / "kept/notes.txt").read_text() == f"my token {server.token}"
    assert [server.api.delete(f"/api/files?path={path}").status_code for path in ("kept", "kept/notes.txt")] == [
        409,
        200,
    ]


def test_uploads_are_inert_and_take_ranges(server):
    files = [("files", (name, b"<script>1</script>")) for name in ("../a.html", "a.svg", "a.js", "a.mp4")]
    *active, video = server.api.post("/api/files/upload", files=files).json()["files"]
    for file in active:
        headers = server.api.get(file["url"]).headers
        assert headers["content-security-policy"].startswith("sandbox") and "script" not in headers["content-type"]
        assert headers["content-disposition"].startswith("attachment")
    part = server.api.get(video["url"], headers={"range": "bytes=1-6"})
    assert (part.status_code, part.text) == (206, "script")
    assert server.stranger.post("/api/login", content=b"x" * 10_000).status_code == 413


def test_a_share_link_opens_its_app_alone(server, page):
    cells = ("start = Trigger('x')", "check = Approval(start, question='Send it?')")
    write_graph(*cells, name="desk")
    server.post("/api/apps", {"graph": "desk"})
    link = server.post("/api/apps/desk/shares")
    page.set_default_timeout(60_000)
    page.goto(link["url"])
    page.locator('agentpark-run-bar .controls button[data-action="run"]').first.click()
    request = wait_until(lambda: [one for one in server.get("/api/requests")["requests"] if "desk" in one["graph"]])[0]
    page.locator('section.panel[aria-label^="check ("][data-state="waiting"]').wait_for()
    assert page.get_by_role("button", name="Approve").count() == 0
    assert server.get(f"/api/runs/{request['run']}")["conversation"].startswith("visitor-")
    with server.client(cookies={"agentpark_share": link["path"].rpartition("/")[2]}) as visitor:
        for path in ("/", "/edit/", "/apps/other/", "/api/requests", "/apps/desk/%2e%2e/other/"):
            assert visitor.get(path).status_code == 401
        assert visitor.post(f"/api/requests/{request['id']}/answer", json={"reply": "yes"}).status_code == 401
        server.api.delete(f"/api/apps/desk/shares/{link['id']}")
        assert visitor.get("/apps/desk/").status_code == 401

    with server.client() as visitor:
        visitor.get(server.post("/api/apps/desk/shares", {"per_minute": 1})["path"])
        assert [visitor.post("/apps/desk/api/x").status_code == 429 for _ in range(2)] == [False, True]

    page.goto(server.login_link())
    page.wait_for_url(f"{server.url}/*")
    page.wait_for_url(lambda url: "/login" not in url)
    page.goto(f"{server.url}/apps/desk/")
    page.get_by_role("button", name="Approve").first.wait_for()
    assert page.evaluate("fetch('/api/graphs').then(() => 'reached', () => 'blocked')") == "blocked"


def test_the_editor_and_the_api_docs_work_behind_the_login(server, page):
    write_graph("hello = Echo('from the kernel')", name="opened")
    page.set_default_timeout(60_000)
    page.goto(server.login_link().replace("#", "?next=/docs#"))
    page.get_by_text("/api/graphs/{graph}/emit").first.wait_for()
    page.goto(f"{server.url}/edit/?file=opened.py")
    page.locator('agentpark-card > section.panel[data-state="done"]').wait_for()
