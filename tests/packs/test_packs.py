import json
import os
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from agentpark import AgentParkError, Conflict, Graph, UsageError
from agentpark.capabilities.sources import all_servers
from agentpark.cli import main
from agentpark.service.packs.agents import save_agent
from agentpark.service.packs.archive import read_pack
from agentpark.service.packs.installing import Install, find_upgrade, list_packs, remove_pack
from agentpark.service.packs.library import add_library, remove_library, search
from agentpark.service.packs.packing import make_pack
from agentpark.service.triggers import start_graph, started_graphs
from agentpark.testing import ScriptedModel
from tests.cli.commands import cli
from tests.importing.original import snapshot, write
from tests.notebooks import notebook_source, write_graph
from tests.packs.parks import FILES, packed


def install(park, source, **providers):
    return Install.of(park, str(source), providers).carry_out()


def test_a_graph_travels_with_all_that_it_uses_and_runs_on_the_users_provider(park, maker, shelf, capsys):
    assert main(["--park", str(maker.root), "pack", "digest", "--out", str(shelf)]) == 0
    file = capsys.readouterr().out.strip()
    pack = read_pack(Path(file))
    assert pack.files.keys() == FILES.keys() and pack.zipped() == make_pack(maker, "digest")[0].zipped()
    manifest = pack.manifest
    assert (manifest.modes, manifest.secrets, manifest.description) == (["chat"], ["NEWS_TOKEN"], "Sums up the news.")
    assert [wanted.partition(">=")[0] for wanted in manifest.requires] == ["httpx", "PyYAML"]

    with ScriptedModel("A brief.") as model:
        model.install(park, "mine")
        before = snapshot(park.root)
        declined = cli("install", file, input=b"n\n")
        assert declined.returncode == 1 and snapshot(park.root) == before
        for shown in ("echo done", "fetch_url", "Clock(hours=2)", "read_text", "tidy.sh", "theirs -> mine", "not set"):
            assert shown in declined.stdout
        assert main(["install", file, "--yes", "--json"]) == 0
        assert not started_graphs(park) and not any((each.functions / "ran").exists() for each in (park, maker))
        assert "a cloud" in (park.workspaces / "digest.py").read_text()
        assert os.access(park.skills / "notes/scripts/tidy.sh", os.X_OK)
        assert Graph.load("digest").run()["draft"].text == "A brief."
    sent = json.dumps(model.requests[0].body)
    assert all(text in sent for text in ("SAILS!", "Be brief. Plain words.", "count", "halve", "Takes notes."))


def test_each_kind_packs_by_its_name(maker):
    wanted = {
        "count": "functions/",
        "notes": "skills/",
        "shout": "nodes/",
        "plugin:kit": "plugins/",
        "halve": "plugins/",
    }
    for item, folder in wanted.items():
        assert set(make_pack(maker, item)[0].files) == {name for name in FILES if name.startswith(folder)}
    assert make_pack(maker, "notes")[0].file_name == "notes-1.2.agentpack"
    write(maker.workspaces / "notes.py", notebook_source("a = Agent('x', tools=['missing'])"))
    for item, message in {"notes": "graph:notes, skill:notes", "graph:notes": "'missing'", "digets": "digest"}.items():
        with pytest.raises(UsageError, match=message):
            make_pack(maker, item)


@pytest.mark.parametrize(
    "pasted",
    [
        "their-own-key-123",
        "sk-A1" + "b" * 40,
        'api_key = "a1b2c3d4e5f6a7b8c9d0e1f2"',
        "sk-" + "0f" * 16,
        "hf_" + "aB" * 17,
        "123456789:AA" + "b" * 33,
        "postgres://admin:made-up-99@db.example/x",
        "export MY_SECRET_ACCESS_KEY=" + "a1/B" * 8,
        "https://hooks.slack.com/services/T0123456/B0123456/" + "aB" * 12,
    ],
)
def test_a_pasted_secret_stops_the_pack_and_is_not_repeated(maker, pasted):
    write(maker.root / "prompts/style.txt", f"One.\r\nTwo {pasted}\r\n")
    with pytest.raises(UsageError, match=r"prompts/style\.txt:2\.") as refusal:
        make_pack(maker, "digest")
    assert pasted not in str(refusal.value)


def test_placeholders_and_code_are_no_secrets(maker):
    lines = [
        "postgres://user:password@host:5432/x",
        "https://me:${PASSWORD_1}@host",
        "API_KEY=your_key_1_goes_right_here",
    ]
    write(maker.root / "prompts/style.txt", "\n".join([*lines, "f(token=settings.oauth2_access_token)"]))
    assert "prompts/style.txt" in make_pack(maker, "digest")[0].files


def test_private_files_stay_out_however_they_are_named(maker):
    write(
        maker.workspaces / "nosy.py", notebook_source("a = Echo('memories/diary.txt')", "b = 'providers/theirs.toml'")
    )
    pack, notes = make_pack(maker, "nosy")
    assert list(pack.files) == ["workspaces/nosy.py"] and len(notes) == 2
    for private in (".env", "memories", "providers", "../park"):
        write(maker.root.parent / "park/a.txt", "")
        with pytest.raises(UsageError):
            make_pack(maker, "nosy", include=[Path(private)])
    (maker.skills / "notes/link.txt").symlink_to(maker.memories / "diary.txt")
    with pytest.raises(UsageError, match="off limits"):
        make_pack(maker, "notes")


def test_an_mcp_server_goes_as_a_plugin_without_its_key(park, maker, shelf):
    write(maker.workspaces / "m.py", notebook_source("a = Agent('x', mcp_servers=['docs'])"))
    write(maker.root / "servers/docs.py", "print()")
    server = {"command": "python", "args": ["servers/docs.py"], "env": {"DOCS_TOKEN": "pasted-token-1"}}
    write(maker.root / "mcp.json", json.dumps({"mcpServers": {"docs": server}}, indent=1))
    with pytest.raises(UsageError, match=r"mcp\.json:9"):
        make_pack(maker, "m")
    write(maker.root / "mcp.json", {"mcpServers": {"docs": server | {"env": {"DOCS_TOKEN": "${DOCS_TOKEN}"}}}})
    done = install(park, packed(maker, "m", shelf))
    assert done["secrets"] == [{"name": "DOCS_TOKEN", "is_set": False}]
    assert "MCP server docs runs python servers/docs.py" in [power["what"] for power in done["powers"]]
    (found,) = all_servers(park)
    assert (found.file.parent / found.settings.args[0]).is_file()


def test_upgrade_and_removal_keep_the_users_edits_and_other_packs_files(park, maker, shelf):
    write(park.root / "prompts/style.txt", FILES["prompts/style.txt"])
    install(park, packed(maker, "digest", shelf), theirs="ollama")
    install(park, packed(maker, "shout", shelf))
    assert find_upgrade(park, "digest") is None
    start_graph(park, "digest")
    write(park.workspaces / "wording.py", "BRIEF = 'Mine.'")
    write(maker.workspaces / "wording.py", "BRIEF = 'Newer.'")
    write(maker.workspaces / "digest.py", FILES["workspaces/digest.py"].replace("'kit'", ""))
    packed(maker, "digest", shelf, version="0.10")

    assert main(["packs", "upgrade", "--yes"]) == 0
    assert [(park.workspaces / name).read_text()[9:-1] for name in ("wording.py", "wording.py.new")] == [
        "Mine.",
        "Newer.",
    ]
    assert not (park.root / "plugins/kit").exists() and not started_graphs(park)
    assert 'provider="ollama"' in (park.workspaces / "digest.py").read_text()
    assert [(p["version"], p["edited"]) for p in list_packs(park)] == [
        ("0.10", ["workspaces/wording.py"]),
        ("0.1.0", []),
    ]
    assert remove_pack(park, "digest")["kept"] == ["nodes/loud.py", "prompts/style.txt", "workspaces/wording.py"]
    assert remove_pack(park, "shout") == {"removed": ["nodes/loud.py"], "kept": []}
    assert not list(park.skills.iterdir()) and not list_packs(park)


@pytest.mark.parametrize("mine", ["workspaces/inner.py", "functions/mine.py"])
def test_nothing_is_installed_over_or_against_the_users_own(park, maker, shelf, mine):
    planned = Install.of(park, packed(maker, "digest", shelf))
    write(park.root / mine, "def count():\n    pass\n")  # while the question is open
    before = snapshot(park.root)
    with pytest.raises(Conflict, match=mine):
        planned.carry_out()
    assert snapshot(park.root) == before


def test_libraries_urls_and_repositories(park, maker, shelf, tmp_path):
    packed(maker, "digest", shelf, version="1.9")
    packed(maker, "digest", shelf, version="1.10")
    packed(maker, "count", shelf)
    write(shelf / "torn.agentpack", "PK")

    def commit():
        for words in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "Add"]):
            subprocess.run(["git", *words], cwd=shelf, check=True, capture_output=True)

    commit()
    with pytest.raises(UsageError, match="choose from: count, digest"):
        Install.of(park, shelf.as_uri())
    assert Install.of(park, f"git+{shelf.as_uri()}#digest@1.9").pack.manifest.version == "1.9"
    add_library(park, shelf.as_uri())
    found = search(park, "NEWS graph")
    assert [(pack["name"], pack["version"]) for pack in found["packs"]] == [("digest", "1.10")]
    assert "torn.agentpack" in found["problems"][0]
    install(park, "count")
    packed(maker, "count", shelf, version="2")
    commit()
    assert find_upgrade(park, "count").pack.manifest.version == "2"
    add_library(park, str(shelf))
    with pytest.raises(UsageError, match="Several libraries"):
        Install.of(park, "count")
    remove_library(park, shelf.as_uri())
    assert search(park, "letters")["packs"][0]["is_newer"]
    for place, message in {
        (tmp_path / "none").as_uri(): "could not be cloned",
        "http://a:b@127.0.0.1:9/c.git": "password",
    }.items():
        with pytest.raises(UsageError, match=message):
            add_library(park, place)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=shelf)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/digest-1.9.agentpack"
        assert install(park, f"{url}?signature=private")["source"] == url
        with pytest.raises(AgentParkError, match="404"):
            Install.of(park, f"{url}x")
        server.shutdown()


def test_a_saved_agent_serves_other_graphs_and_other_parks(park, maker, shelf):
    cells = [
        "def double(number: int) -> int:\n    'Doubles.'\n    return number * FACTOR",
        "topic = Trigger('x')",
        "critic = Agent(topic, provider='theirs', system_prompt=PROMPT, tools=[double, 'count'], output=Verdict)",
        "live = Agent(topic, system_prompt=topic.text)",
    ]
    setup = "from pydantic import BaseModel\nFACTOR = 2\nPROMPT = 'Judge.'\nclass Verdict(BaseModel):\n    good: bool"
    write(maker.workspaces / "review.py", notebook_source(*cells, setup=setup))
    assert main(["--park", str(maker.root), "save-agent", "review", "critic", "Critic"]) == 0
    refusals = {("critic", "Critic"): "--replace", ("live", "Live"): "only while", ("topic", "T"): "Only an Agent"}
    for (node, name), message in (refusals | {("critic", "shout"): "no saved agent"}).items():
        with pytest.raises(AgentParkError, match=message):
            save_agent(maker, "review", node, name)

    with ScriptedModel(['{"good": true}']) as model:
        model.install(park)
        install(park, packed(maker, "Critic", shelf))
        graph = write_graph("verdict = Critic('This.', temperature=0)", setup="from agentpark.nodes import Critic")
        assert graph.run()["verdict"].data.good is True
    body = model.requests[0].body
    assert [tool["function"]["name"] for tool in body["tools"]] == ["double", "count"]
    assert body["temperature"] == 0 and "Judge." in json.dumps(body)


def test_a_repository_that_is_too_large_is_refused_whatever_it_holds(park, shelf, monkeypatch):
    shelf.mkdir(exist_ok=True)
    (shelf / "film.bin").write_bytes(os.urandom(400_000))
    for words in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "Add"]):
        subprocess.run(["git", *words], cwd=shelf, check=True, capture_output=True)
    monkeypatch.setattr("agentpark.service.packs.library.LARGEST_LIBRARY", 300_000)
    with pytest.raises(UsageError, match="is over 1 GiB"):
        add_library(park, shelf.as_uri())
