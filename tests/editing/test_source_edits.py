import difflib
import random
import subprocess
import sys
from pathlib import Path

import pytest

from agentpark import Graph, UsageError
from agentpark.nodes._registry import BUILT_IN
from agentpark.notebook.cells import Notebook
from agentpark.notebook.edits.kinds import edit_source
from agentpark.notebook.edits.source import plain_text
from agentpark.notebook.starters import new_graph
from tests.notebooks import notebook_source

PATH = Path("flow.py")
FLOW = notebook_source(
    '# where it starts\ntopic = Trigger("é 日本")  # kept\ntopic',
    "draft = Agent(\n    topic,  # the input\n    # why so\n"
    '    system_prompt=("Be "\n        "brief."),\n    history=0,  # none\n)',
    'title = f"""topic\n  é {topic.text} {(lambda topic: topic)(1)}"""\nsizes = [topic for topic in topic.text]',
    "check = Approval(draft, question=title)",
    'out = Echo(check.approved, prefix="> ")',
)
TEXTS = ["", "plain", "it's", '"""', "a\nb\r\n", "\\", "{x}", "é\u2028日本", "\x00", "'); import os  # ", "\ud800"]


@pytest.fixture
def edit(park):
    return lambda text, op, /, **fields: edit_source(text, {"op": op, **fields}, PATH, park)


def outline(source):
    return Notebook.of(PATH, plain_text(source)).outline


def wires(source):
    return {(e.source, e.port, e.target, e.slot) for e in outline(source).edges}


def changes(before, after):
    return [line for line in difflib.ndiff(before.split("\n"), after.split("\n")) if line[0] in "+-"]


def marimo_check(folder):
    done = subprocess.run([sys.executable, "-m", "marimo", "check", "--strict", folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_setting_changes_one_line_and_keeps_comments(edit):
    assert changes(FLOW, edit(FLOW, "set", node="draft", key="history", value=4)) == [
        "-         history=0,  # none",
        "+         history=4,  # none",
    ]
    assert changes(FLOW, edit(FLOW, "set", node="draft", key="tools", value=["a"])) == ['+         tools=["a"],']
    cleared = edit(FLOW, "clear", node="draft", key="system_prompt")
    assert outline(cleared).nodes["draft"].settings == {"history": 0}
    assert "# why so" in cleared


@pytest.mark.parametrize(
    ("op", "fields", "reason"),
    [
        ("set", {"node": "check", "key": "question", "value": "x"}, "is an expression"),
        ("clear", {"node": "check", "key": "question"}, "is an expression"),
        ("set", {"node": "draft", "key": "history", "value": -1}, "history: Input should be greater"),
        ("set", {"node": "draft", "key": "histroy", "value": 1}, "Did you mean 'history'"),
        ("set", {"node": "draft", "key": "x=1, y", "value": 1}, "cannot be a setting"),
        ("set", {"node": "draft", "key": "temperature", "value": float("nan")}, "finite number"),
        ("input", {"node": "out", "value": "x"}, "Disconnect it first"),
        ("input", {"node": "out", "index": 1, "value": "x"}, "at most 1"),
        ("connect", {"source": "out", "target": "draft"}, "cycle: draft -> check -> out -> draft"),
        ("connect", {"source": "check", "target": "out", "port": "aproved"}, "Did you mean 'approved'"),
        ("disconnect", {"source": "topic", "target": "check"}, "in code"),
        ("delete", {"node": "topic"}, "in code"),
        ("delete", {"node": "check"}, "check decides whether to run out"),
        ("rename", {"node": "topic", "name": "title"}, "already uses"),
        ("rename", {"node": "topic", "name": "a b"}, "cannot be a node's name"),
        ("add", {"type": "Agnet"}, "Did you mean 'Agent'"),
        ("paint", {}, "not an edit"),
    ],
)
def test_refusals_give_the_reason(edit, op, fields, reason):
    with pytest.raises(UsageError, match=reason):
        edit(FLOW, op, **fields)


def test_part_kinds_must_match(edit, park):
    (park.nodes / "blur.py").write_text("from agentpark import Node\nclass Blur(Node):\n    accepts = ('image',)\n")
    source = edit(edit(FLOW, "add", type="Blur"), "add", type="Ask")
    with pytest.raises(UsageError, match="ask gives text, but blur takes image"):
        edit(source, "connect", source="ask", target="blur")


def test_rename_follows_references_but_not_text_or_inner_scopes(edit):
    renamed = edit(FLOW, "rename", node="topic", name="subject")
    assert 'f"""topic\n' in renamed
    assert "é {subject.text} {(lambda topic: topic)(1)}" in renamed
    assert "[topic for topic in subject.text]" in renamed
    assert edit(renamed, "rename", node="subject", name="topic") == FLOW


def test_rename_leaves_class_fields_and_refuses_a_name_that_an_inner_scope_hides(edit):
    source = notebook_source("a = Echo()", "class Form:\n    a: str\nb = [a.text + x for x in 'yz']")
    assert "a: str" in edit(source, "rename", node="a", name="c")
    with pytest.raises(UsageError, match="has a x of its own"):
        edit(source, "rename", node="a", name="x")


def test_the_last_node_can_be_deleted(edit):
    empty = new_graph(empty=True)
    assert edit(edit(empty, "add", type="Echo"), "delete", node="echo") == empty


def test_delete_disconnects_readers_and_drops_the_import(edit):
    left = edit(FLOW, "delete", node="check", ungate=True)
    assert "Approval" not in left
    assert 'out = Echo(prefix="> ")' in left


def test_every_type_can_be_added_and_deleted_without_a_trace(edit):
    for name in BUILT_IN:
        assert edit(edit(FLOW, "add", type=name, name="new"), "delete", node="new") == FLOW


def test_a_graph_built_by_edits_runs(edit, park):
    source = new_graph(empty=True)
    for op, fields in [
        ("add", {"type": "Trigger", "inputs": ["bug"]}),
        ("add", {"type": "Switch", "settings": {"cases": {"bug": "bug"}}}),
        ("add", {"type": "Echo", "settings": {"prefix": "yes "}}),
        ("duplicate", {"node": "echo"}),
        ("add", {"type": "MultiInput", "name": "both"}),
        ("connect", {"source": "trigger", "target": "switch"}),
        ("connect", {"source": "switch", "port": "bug", "target": "echo"}),
        ("connect", {"source": "switch", "port": "default", "target": "echo_2"}),
        ("connect", {"source": "trigger", "target": "echo", "slot": "prefix"}),
        ("connect", {"source": "echo", "target": "both"}),
        ("connect", {"source": "echo_2", "target": "both"}),
    ]:
        source = edit(source, op, **fields)
    (park.workspaces / "built.py").write_text(source)
    assert Graph.load("built").run()["both"].text == "bugbug"
    marimo_check(park.workspaces)


def test_random_edits_do_what_they_say_and_their_inverses_restore_the_file(edit, tmp_path):
    made = 0
    for seed in range(8):
        chance = random.Random(seed)
        source = "\ufeff" + FLOW.replace("\n", "\r\n") if seed % 2 else FLOW
        for step in range(20):
            a, b = chance.sample(list(outline(source).nodes), 2)
            try:
                source = _edit_and_undo(edit, chance, source, a, b, f"n{step}")
                made += 1
            except UsageError as refusal:
                assert any(reason in str(refusal) for reason in ("cycle", "depend on each other")), refusal
            assert all(comment in source for comment in ("# kept", "# the input", "# why so", "# none"))
            assert source.count("\r\n") == (source.count("\n") if seed % 2 else 0)
            assert source.startswith("\ufeff") == bool(seed % 2)
        (tmp_path / f"flow{seed}.py").write_bytes(source.removeprefix("\ufeff").encode())  # marimo reads no BOM
    assert made > 100
    marimo_check(tmp_path)


def _edit_and_undo(edit, chance, source, a, b, name):
    text, link = chance.choice(TEXTS), {"source": a, "target": b, "slot": "after"}
    match chance.choice(["add", "duplicate", "rename", "set", "connect"]):
        case "add":
            after = edit(source, "add", type="Echo", name=name, inputs=[text])
            assert outline(after).nodes[name].to_json()["inputs"] == [{"value": text}]
            back = edit(after, "delete", node=name)
        case "duplicate":
            after = edit(source, "duplicate", node=a, name=name)
            assert outline(after).nodes[name].settings == outline(source).nodes[a].settings
            back = edit(after, "delete", node=name)
        case "rename":
            after = edit(source, "rename", node=a, name=name)
            assert wires(after) == {tuple(name if part == a else part for part in wire) for wire in wires(source)}
            back = edit(after, "rename", node=name, name=a)
        case "set":
            source = edit(source, "clear", node=a, key="working_path")
            after = edit(source, "set", node=a, key="working_path", value=text)
            assert outline(after).nodes[a].settings["working_path"] == text
            back = edit(after, "clear", node=a, key="working_path")
        case _:
            after = edit(source, "connect", **link)
            assert wires(after) == wires(source) | {(a, "", b, "after")}
            back = after if after == source else edit(after, "disconnect", **link)
    assert back == source
    return after


def test_the_key_of_an_on_event_is_a_setting_wherever_it_stands(edit):
    source = notebook_source('heard = OnEvent("old")')
    shown = outline(source).nodes["heard"].to_json()
    assert (shown["inputs"], shown["settings"]) == ([], {"key": "old"})
    assert 'OnEvent("new")' in edit(source, "set", node="heard", key="key", value="new")
    assert 'OnEvent("old", retries=1)' in edit(source, "set", node="heard", key="retries", value=1)
