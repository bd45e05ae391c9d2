import json
import re
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from agentpark import Agent
from agentpark.capabilities.builtin import MODULES, fetch
from agentpark.testing import Call
from tests.system import skip_outside_ci


@pytest.fixture
def use(scripted):
    """Has an agent make these (tool, arguments) calls in one turn, and gives what its model is told."""
    wanted = []
    model = scripted(lambda request: "ok" if request.tool_results else wanted)

    def use(*calls, **settings):
        wanted[:] = [Call(*call) for call in calls]
        Agent("go", tools=list(MODULES), **settings)
        return model.requests[-1].tool_results

    return use


def test_reads_are_pure():
    changing = {name for name in MODULES if Agent.effect_with(Agent.Settings(tools=[name])) == "external"}
    assert changing >= {"write_file", "edit_file", "run_command"}
    assert changing.isdisjoint({"read_file", "list_files", "search_files", "fetch_url", "search_memory"})


def test_edits_keep_a_files_form_and_each_other(use, park):
    file = park.root / "a.txt"
    file.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n")
    edits = [("one\ntwo", "1\n2"), ("three", "3\n4"), ("five", "5"), ("\n", "")]
    results = use(*(("edit_file", {"path": "a.txt", "old": old, "new": new}) for old, new in edits))
    assert file.read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n3\r\n4\r\n"
    assert "is not in a.txt" in results[2] and "times" in results[3]


def test_no_link_leads_out_or_to_a_secret(use, park):
    outside = park.root.parent / "outside.txt"
    outside.write_text("private")
    (park.root / ".env").write_text("X=private")
    (park.memories / "token").write_text("private")
    (park.root / "out").symlink_to(outside)
    (park.root / "store").symlink_to(park.memories)
    (park.root / "hard").hardlink_to(park.root / ".env")
    paths = ("out", "store/token", "hard", str(outside), "memories/tool-results/../token")
    calls = [("read_file", {"path": path}) for path in paths]
    calls += [("write_file", {"path": path, "content": ""}) for path in paths]
    listing, found, *refused = use(("list_files", {}), ("search_files", {"pattern": "private"}), *calls)
    assert all("off limits" in result for result in refused) and outside.read_text() == "private"
    assert not {"out", "store/", "hard", "memories/"} & set(json.loads(listing)) and not json.loads(found)["matches"]


def test_the_whole_of_a_cut_result_can_be_read(use, park):
    (park.root / "long.txt").write_text("".join(f"line {n}\n" for n in range(1, 9000)))
    whole = re.search(r"The whole is in (.*)\]", use(("read_file", {"path": "long.txt"}))[0])[1]
    assert use(("read_file", {"path": whole, "first_line": 5000, "lines": 1})) == ["line 5000"]


@pytest.mark.parametrize("as_installed", [True, False])
def test_search_is_the_same_with_and_without_ripgrep(use, park, monkeypatch, as_installed):
    if not as_installed:
        monkeypatch.setattr(shutil, "which", lambda name: None)
    elif not shutil.which("rg"):
        skip_outside_ci("ripgrep is not installed")
    (park.skills / "a.md").write_bytes(b"one\r\nTwo\r\n")
    (park.skills / "b.txt").write_text("two")
    found, wrong = use(
        ("search_files", {"pattern": "two$", "glob": "*.md", "ignore_case": True}), ("search_files", {"pattern": "("})
    )
    assert json.loads(found)["matches"] == [{"path": "skills/a.md", "line": 2, "text": "Two"}]
    assert "pattern cannot be used" in wrong


def test_search_takes_the_globs_that_models_write(use, park):
    files = ["a.md", "src/b.py", "src/in/deep/c.py", "src/d.js"]
    for name in files:
        (park.root / name).parent.mkdir(parents=True, exist_ok=True)
        (park.root / name).write_text("needle")
    globs = {"": "abcd", "*.{md,js}": "ad", "src/**/*.py": "bc", "./src/*.py": "b", "!*.py": "ad", "[!a-c].*": "d"}
    results = use(*(("search_files", {"pattern": "^needle$", "glob": glob}) for glob in globs))
    stems = ["".join(sorted(re.findall(r"(\w)\.\w+\"", result))) for result in results]
    assert stems == list(globs.values())


def test_a_command_gets_no_keys_and_is_killed_in_time(use, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-0123456789")
    python = f'"{sys.executable}" -c '
    ended, slow = use(
        ("run_command", {"command": python + "\"import os; print('SHOP_API_KEY' in os.environ); exit(3)\""}),
        ("run_command", {"command": python + '"import time; time.sleep(60)"', "seconds": 0.1}),
        allow=["run_command"],
    )
    assert json.loads(ended) == {"exit_code": 3, "stdout": "False\n", "stderr": ""} and "killed after" in slow


@pytest.fixture
def site(monkeypatch):
    """A loopback server. Only the fake resolver knows its names, and it gives no other address."""
    seen, looked_up = [], []

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Host"].partition(":")[0] + self.path)
            onward = {"/old": "/page", "/inward": f"http://inner.test:{server.server_port}/page"}.get(self.path)
            self.send_response_only(302 if onward else 200)
            self.send_header(*(("Location", onward) if onward else ("Content-Type", "text/html; charset=latin-1")))
            self.end_headers()
            self.wfile.write(b"<script>noise</script><h1>Caf\xe9</h1><a href='/x'>More</a>")

    async def resolve(host):
        looked_up.append(host)
        return ["127.0.0.1"]

    monkeypatch.setattr(fetch, "resolve", resolve)
    with HTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://site.test:{server.server_port}", seen, looked_up
        server.shutdown()


def test_fetch_refuses_a_private_address_unless_allowed_and_after_a_redirect(use, park, site):
    url, seen, looked_up = site
    assert "private address" in use(("fetch_url", {"url": url}))[0] and not seen
    (park.root / "agentpark.toml").write_text('fetch_allow = ["site.test"]')
    page = json.loads(use(("fetch_url", {"url": f"{url}/old"}))[0])
    assert page == {"url": f"{url}/page", "text": "# Café\n\n[More](/x)"}
    assert "inner.test is a private address" in use(("fetch_url", {"url": f"{url}/inward"}))[0]
    assert seen == ["site.test/old", "site.test/page", "site.test/inward"] and len(looked_up) == 5


def test_loopback_is_private_however_it_is_spelt():
    assert not any(map(fetch.is_public, ["::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", "::7f00:1"]))
