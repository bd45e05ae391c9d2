import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from agentpark import Graph, UsageError
from agentpark.cli import main
from agentpark.core.park import Park
from agentpark.service.companion import check_companion, companion_settings
from agentpark.service.doctor import validate
from agentpark.service.importing.nodes import TYPES
from agentpark.service.importing.workspace import import_workspace
from agentpark.service.memory import read_memory
from agentpark.service.providers import describe_provider
from agentpark.service.triggers import start_graph, started_graphs
from agentpark.service.validation import problems_in
from agentpark.store import Store
from agentpark.testing import ScriptedModel
from tests.importing.original import KEY, START, append, graph, loop, messages, providers, snapshot, write


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old"


def said(report):
    return "\n".join(f"{note['where']}: {note['what']}" for note in report["notes"])


def settings_of(name):
    return {id: node.settings for id, node in Graph.load(name).notebook.outline.nodes.items()}


EVERY_TYPE = {
    "start": START,
    "Agent": ("agent", {"provider_id": "demo", "system_prompt": 'Be "brief".\n' * 9, "thinking": "disabled"}),
    "gui": ("gui_agent", {"mode": "GUIAgent", "dry_run": "true", "capture_region": "{}", "mock_actions": "[]"}),
    "image": ("image_generation", {"reference_images": "ref.png\nhttps://a.example/b.png", "aspect_ratio": "16:9"}),
    "video": ("video_generation", {"provider_id": "ark", "duration": "5", "last_frame_path": "ref.png", "seed": ""}),
    "swap": ("video_change_person", {"mode": "wan-pro", "check_image": "false"}),
    "mesh": ("model_generation", {"TAPose": "true", "bbox_width_y": "", "addons": '["HighPack"]', "seed": "7"}),
    "texture": ("model_texture_generation", {"resolution": "Basic", "reference_scale": "1.5"}),
    "timer": ("timer_trigger", {"ScheduleAt": "2031-02-03 04:05", "OutputText": "now"}),
    "clock": ("clock", {"IntervalHours": "2", "IntervalMinutes": "0", "IsLoop": "true", "LoopCount": "0"}),
    "loop": ("loop", {"IsInfiniteLoop": True}),
    "event": ("event", {"EventKey": "ready"}),
    "join": ("multi_input", {"InputCount": "2"}),
    "回 声": ("echo", {"MyText": 5, "name": "An echo\nimport os"}),
    "class": ("response", {"MyText": "ok"}),
    "2nd": append(" "),
    "save": ("save_file", {"FilePath": "out", "FileName": "a"}),
    "shell": ("console_command", {"Command": "ls", "TimeoutSeconds": "30", "Shell": "false"}),
    "hear": ("channel_receiver", {"Channel": "openclaw-weixin", "Name": "desk", "Active": "true"}),
    "tell": ("channel_sender", {"Channel": "openclaw-weixin", "Name": "Bot", "ToUserId": "u1"}),
    "io": ("input_output_test", {"prefix": "T"}),
    "mine": ("homemade", {"Colour": "red"}),
}
EVERY_LINK = (
    "start>Agent, Agent>gui, Agent>image, image>video, video>swap, Agent>mesh, mesh>texture, timer>join, "
    "clock>join:1, join>loop, loop>回 声, 回 声>loop, loop:1>event, hear>class, class>tell, shell:1>io:2, "
    "start>shell, io:3>save, shell:2>2nd, start>mine, start>gone"
)


def test_every_node_type_keeps_its_settings_and_passes_marimo_check(park, old):
    ark = {"type": "doubao", "apiKey": "k" * 12, "model": "m", "supportmode": ["video_generation"], "videoRatio": "1:1"}
    providers(old, ark=ark)
    write(old / "ref.png", "")
    graph(old, "earlier", EVERY_TYPE, EVERY_LINK)
    graph(old, "later", EVERY_TYPE, EVERY_LINK, later=True)
    write(old / "memories/empty/config.json", {"name": '"""); import os # \\ <script>\0'})
    report = import_workspace(park, old)

    earlier, later = ((park.workspaces / f"{name}.py").read_text("utf-8") for name in ("earlier", "later"))
    assert earlier.replace("Earlier", "Later") == later
    found = settings_of("earlier")
    assert {node.kind.type_id for node in Graph.load("earlier").notebook.outline.nodes.values()} | {"echo_node"} >= {
        *TYPES
    }
    assert found["Agent"]["system_prompt"] == 'Be "brief".\n' * 9 and found["Agent"]["thinking"] is False
    assert found["image"]["reference_images"] == [str(old / "ref.png"), "https://a.example/b.png"]
    assert found["video"] == {"provider": "ark", "ratio": "1:1", "duration": 5, "last_frame_path": str(old / "ref.png")}
    assert found["mesh"] == {"ta_pose": True, "addons": ["HighPack"], "seed": 7}
    assert found["swap"] == {"mode": "wan-pro", "check_image": False}
    assert (found["clock"], found["loop"], found["join"]) == ({"hours": 2}, {"count": None}, {"across_runs": True})
    assert found["shell"] == {"timeout": 30, "check": False, "command": "ls", "shell": False}
    assert found["desk"]["active"] and found["tell"]["sender_name"] == "Bot" and found["2nd"]["text"] == " "
    assert 'InputOutputTest("", "", shell.stderr, prefix="T")' in earlier and "SaveFile(io[3]" in earlier
    assert "setting" not in said(report) and "homemade_node" in said(report) and "'gone'" in said(report)
    assert not problems_in(park, park.workspaces / "earlier.py", earlier)
    assert not started_graphs(park)
    empty = Graph.load("empty").notebook
    assert "os" not in empty.definers and "<script>" not in empty.source
    checked = subprocess.run(
        [sys.executable, "-m", "marimo", "check", "--strict", park.workspaces], capture_output=True
    )
    assert checked.returncode == 0, checked.stdout.decode()


A, B, END = append("a"), append("b"), append("!")
SHAPES = {
    "entered at the loop": ({"L": loop(3), "a": A}, "s>L, L>a, a>L, L:1>end", "xaaa!"),
    "entered at the body": ({"L": loop(2), "a": A, "b": B}, "s>a, a>b, b>L, L>a, L:1>end", "xababab!"),
    "entered midway": ({"L": loop(2), "a": A, "b": B}, "s>b, a>b, b>L, L>a, L:1>end", "xbabab!"),
    "back to the trigger": ({"L": loop(1), "a": A}, "s>a, a>L, L>s, L:1>end", "xaa!"),
    "no passes": ({"L": loop(0), "a": A}, "s>L, L>a, a>L, L:1>end", "x!"),
    "nested": ({"L": loop(2), "M": loop(2), "a": A, "b": B}, "s>M, M>L, L>a, a>L, L:1>b, b>M, M:1>end", "xaabaab!"),
    "nested on one body": ({"L": loop(1), "M": loop(1), "a": A}, "s>a, a>L, L>a, L:1>M, M>a, M:1>end", "xaaaa!"),
    "in a row": ({"L": loop(1), "M": loop(2), "a": A, "b": B}, "s>L, L>a, a>L, L:1>M, M>b, b>M, M:1>end", "xabb!"),
    "a join in the body": ({"L": loop(2), "j": "multi_input", "b": B}, "s>L, L>j, s>b, b>j:1, j>L, L:1>end", "xxbxb!"),
    "ports in order": ({"j": "multi_input", "a": A, "b": B}, "s>a, s>b, b>j, a>j:1, j>end", "xbxa!"),
    "two triggers": ({"c": "clock"}, "s>end, c>end", "x!"),
    "overlapping": ({"L": loop(1), "M": loop(1), "a": A}, "s>L, L>M, M>a, a>L, L:1>end", "x!"),
    "a cycle in a body": ({"L": loop(1), "a": A, "b": B}, "s>L, L>b, b>a, a>b, a>L, L:1>end", "xba!"),
    "a join on the end": ({"L": loop(1), "a": A, "j": "multi_input"}, "s>L, L>a, a>L, a>j, L:1>j:1, L:1>end", "xa!"),
    "a cycle without a loop": ({"a": A}, "s>a, a>end, end>a", "xa!"),
}


def test_cycles_give_what_the_original_gave(park, old):
    for number, (nodes, links, _) in enumerate(SHAPES.values()):
        graph(old, f"g{number}", {"s": START, "end": END, **nodes}, links)
    report = import_workspace(park, old)
    results = {shape: Graph.load(f"g{number}").run()["end"].text for number, shape in enumerate(SHAPES)}
    assert results == {shape: wanted for shape, (_, _, wanted) in SHAPES.items()}
    assert "closed a cycle" in said(report)


def test_a_run_reaches_nothing_that_it_did_not_reach_before(park, old):
    stray = "console_command", {"Command": "echo hi > ran"}
    graph(old, "g", {"s": START, "end": END, "stray": stray, "mine": "homemade", "next": A}, "s>end, s>mine, mine>next")
    import_workspace(park, old)
    run = Graph.load("g").run()
    assert run.status == "done" and [run[name].status for name in ("stray", "mine", "next")] == ["skipped"] * 3
    assert not (park.root / "ran").exists()
    assert Graph.load("g").run("go", node="stray").status == "done" and (park.root / "ran").exists()


def test_event_keys_cross_graphs(park, old):
    event = "event", {"EventKey": "ready"}
    graph(old, "sender", {"s": START, "e": event, "end": END}, "s>e, e>end")
    graph(old, "hearer", {"e": event, "end": END}, "e>end")
    import_workspace(park, old)
    start_graph(park, "hearer")
    assert Graph.load("sender").run()["end"].text == "x!"
    assert len(Store.of(park).runs.newest(graph="hearer")) == 1


def chat_workspace(old, base_url="http://127.0.0.1:9/v1"):
    providers(old, base_url)
    agent = {"provider_id": "demo", "tools": ["rg_tools", "my_tools"], "skills": ["team/notes"], "Mystery": 1}
    agent |= {"system_prompt": f"The key is {KEY}.", "web_search": "disabled", "reasoning_effort": "high"}
    nodes = {"s": START, "My agent": ("agent", agent), "L": loop(1), "inner": ("agent", {"provider_id": "demo"})}
    graph(old, "chat", nodes, "s>My agent, My agent>L, L>inner, inner>L")
    folder = old / "memories" / "chat" / "My agent"
    call = {"type": "tool_call", "call_id": "c1", "name": "rg.search", "args": {"q": 1}, "result_preview": "found"}
    moved = {"type": "resource", "resource": {"uri": "C:\\Park\\memories\\chat\\My agent\\a.txt", "kind": "doc"}}
    gone = {"type": "resource", "resource": {"uri": "/nowhere/b.png", "kind": "image"}}
    write(folder / "a.txt", "attached words")
    messages(folder / "archive/2026-01-01/messages.jsonl", ("user", "first", moved, gone), ("assistant", KEY))
    messages(folder / "messages.jsonl", ("user", "second"), ("tool", call), ("assistant", "二"))
    messages(old / "memories/chat/inner/messages.jsonl", ("user", "in a loop"), ("assistant", "yes"))
    write(old / "skills/team/notes/SKILL.md", "---\nname: notes\ndescription: Takes notes.\n---\nWrite.")
    write(old / "memories/companion/config.json", {"provider_id": "demo", "system_prompt": "Be kind.", "state": "idle"})
    messages(old / "memories/companion/messages.jsonl", ("user", "hello"))
    server = {
        "transport": "streamable-http",
        "url": "http://127.0.0.1:9/mcp",
        "headers": {"Authorization": "Bearer t0k"},
    }
    server["headers"]["Authorization"] += "en-of-mcp"
    write(old / "config/config.json", {"mcpServers": {"docs": server}, "graphRunner": {"workerCount": 3}})
    write(old / "functions/my_tools.py", "")
    return folder


def test_an_imported_agent_goes_on_with_its_conversation(park, old, capsys):
    with ScriptedModel(["third", "again"], api_key=KEY) as model:
        folder = chat_workspace(old, model.base_url)
        with (folder / "messages.jsonl").open("a") as file:
            file.write('{"id": "torn", "ro\n{"role": "user", "parts": [], "created_at": "2 Jan"}')
        before = snapshot(old)
        assert main(["import", str(old), "--dry-run"]) == 0 and not snapshot(park.root)
        assert main(["import", str(old)]) == 0
        assert snapshot(old) == before
        shutil.rmtree(old)
        assert Graph.load("chat").run("and now?").status == "done"
    sent, in_loop = (json.dumps(request.body, ensure_ascii=False) for request in model.requests)
    places = [sent.index(text) for text in ("first", "second", "found", "二", "and now?")]
    assert places == sorted(places) and "attached words" in sent and "search_files" in sent and "Takes notes." in sent
    assert "in a loop" in in_loop
    out = capsys.readouterr().out
    for name in (
        "my_tools",
        "Mystery",
        "/nowhere/b.png",
        "were left out: 4",
        "nearest known: 5",
        "graphRunner",
        "system_prompt held a key",
    ):
        assert name in out
    assert KEY not in out
    for secret in (KEY, "t0ken-of-mcp"):
        assert [name for name, content in snapshot(park.root).items() if secret.encode() in content] == [".env"]
    assert os.name == "nt" or (park.root / ".env").stat().st_mode & 0o077 == 0
    check_companion(park)
    assert companion_settings(park)["system_prompt"].endswith("Be kind.")
    assert [row["text"] for row in read_memory(park, "_companion", "companion")] == ["hello"]


def test_a_second_import_adds_only_what_is_new_and_keeps_what_is_the_users(park, old):
    folder = chat_workspace(old)
    graph(old, "other", {"s": START})
    own = {"workspaces/chat.py": "# mine", "providers/demo.toml": "# mine", "skills/team-notes/SKILL.md": "Mine."}
    for name, text in own.items():
        write(park.root / name, text)
    first = import_workspace(park, old)
    assert settings_of("chat_imported")["My agent"]["provider"] == "demo_imported"
    assert settings_of("chat_imported")["My agent"]["skills"] == ["team-notes_imported"]
    files = {name: content for name, content in snapshot(park.root).items() if not name.startswith("memories/")}
    second = import_workspace(park, old)
    assert set(second["files"].values()) == {"unchanged"} and first["new_messages"] > second["new_messages"] == 0
    assert snapshot(park.root).items() >= files.items()

    write(park.workspaces / "chat_imported.py", "# edited")
    graph(old, "other", {"s": START, "end": END}, "s>end")
    (folder / "archive/2026-01-02").mkdir()
    (folder / "messages.jsonl").rename(folder / "archive/2026-01-02/messages.jsonl")
    messages(folder / "messages.jsonl", ("user", "newer"))
    third = import_workspace(park, old)
    assert (third["files"]["workspaces/chat_imported.py"], third["files"]["workspaces/other.py"]) == ("kept", "updated")
    assert third["new_messages"] == 1 and (park.workspaces / "chat_imported.py").read_text() == "# edited"
    assert all((park.root / name).read_text() == text for name, text in own.items())


def test_providers_of_the_later_format(park, old):
    wan = "https://dashscope.aliyuncs.com/api/v1/services/aigc/image2video/video-synthesis"
    entries = {
        "openai": {"type": "openai", "apiKey": "one", "baseUrl": "https://proxy.example/v1", "model": "m"},
        "克劳德": {"type": "claude", "apiKey": "two", "model": "m", "timeoutMs": "90000", "retryDelaySec": 2},
        "wan": {"type": "doubao", "apiKey": "absent", "base_url": wan, "supportmode": ["video_changePerson"]},
        "odd": {"type": "unheard-of", "model": "m"},
    }
    write(
        old / "config/modelProvider.json", "\ufeff" + json.dumps({"providers": entries}, indent=1).replace("\n", "\r\n")
    )
    write(old / ".env/apiKey.json", {"one": "first-key-1", "two": "second-key-2"})
    report = import_workspace(park, old)
    proxy, claude, wan = (describe_provider(park, id)["settings"] for id in ("openai", "克劳德", "wan"))
    assert proxy["api"] == "responses" and park.secrets.get("OPENAI_API_KEY") is None
    assert [park.secrets.get(each["api_key_env"]) for each in (proxy, claude)] == ["first-key-1", "second-key-2"]
    assert (claude["type"], claude["timeout"]) == ("anthropic", 90)
    assert (wan["type"], wan["base_url"]) == ("dashscope", "https://dashscope.aliyuncs.com/api/v1")
    assert all(text in said(report) for text in ("retryDelaySec", "Set WAN_API_KEY", "provider odd: It was not"))


def test_damage_stops_the_import_unless_it_is_to_be_skipped(park, old, tmp_path):
    with pytest.raises(UsageError, match="not a workspace"):
        import_workspace(park, tmp_path)
    chat_workspace(old)
    with pytest.raises(UsageError, match="never changed"):
        import_workspace(Park.find(old / "inside"), old)
    write(old / "memories/chat/s/config.json", '{"type_id":\n')
    with pytest.raises(UsageError, match=r"memories/chat/s/config.json: It is not JSON.*line 2"):
        import_workspace(park, old)
    assert not snapshot(park.root)
    report = import_workspace(park, old, skip_damaged=True)
    assert "memories/chat/s/config.json" in said(report) and "workspaces/chat.py" in report["files"]


SEED = int(os.environ.get("FUZZ_SEED", 0))
ODD = [None, "", "x", -1, 1e400, 10**30, True, [], {}, [None], {"a": []}, "\0", "../x", "[", "'''\"\"\"\n\\", "~no/x"]


def mutated(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutated(value[key], chance)
        return value
    return chance.choice(ODD)


def test_a_damaged_workspace_is_imported_or_refused_whole(park, old):
    chat_workspace(old)
    graph(old, "all", EVERY_TYPE, EVERY_LINK, later=True)
    chance, files, refused = random.Random(SEED + 1), sorted(old.rglob("*.json*")), 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 40))):
        file = chance.choice(files)
        sound, before = file.read_bytes(), snapshot(park.root)
        if chance.random() < 0.25:
            cut = chance.randrange(len(sound))
            file.write_bytes(sound[:cut] + chance.randbytes(2) + sound[cut + chance.choice([2, 10**6]) :])
        else:
            write(file, json.dumps(mutated(json.loads(sound.splitlines()[0]), chance)))
        try:
            import_workspace(park, old)
        except UsageError as error:
            refused += 1
            assert "Nothing was imported" in str(error) and snapshot(park.root) == before
        file.write_bytes(sound)
    assert refused


def test_any_wiring_gives_a_graph_that_runs(park, old):
    chance, kinds = (
        random.Random(SEED + 2),
        [A, B, loop(1), loop(2), "multi_input", "input_output_test", START, "homemade"],
    )
    for number in range(int(os.environ.get("FUZZ_ROUNDS", 25))):
        nodes = {"s": START} | {f"n{n}": chance.choice(kinds) for n in range(5)}
        ends = [f"{chance.choice(list(nodes))}:{int(chance.random() < 0.3)}" for _ in range(14)]
        graph(old, f"g{number}", nodes, ", ".join(["s>n0", *map(">".join, zip(ends[::2], ends[1::2], strict=True))]))
    import_workspace(park, old)
    for name in park.graph_ids():
        path = park.graph_path(name)
        assert Graph.load(name).run(node="s").status == "done", path.read_text()


def test_doctor_finds_no_fault_in_an_import_and_odd_names_are_reported(park, old):
    entry = {"type": "zhipu", "apiKey": "first", "model": "m"}
    write(old / "config/modelProvider.json", {"providers": {"智谱": entry}})
    write(old / ".env/apiKey.json", {"first": KEY, "spare": "another-made-up-key"})
    graph(old, "email", {"heard": ("event", {"EventKey": "mail"}), "out": append("!")}, "heard>out")
    notes = said(import_workspace(park, old))
    assert "were left: spare" in notes and "hides the module `email`" in notes
    assert park.secrets.get("PROVIDER_API_KEY") == KEY
    assert [check["status"] for check in validate(park)["checks"] if check["name"] == "graph email"] == [
        "ok",
        "warning",
    ]
