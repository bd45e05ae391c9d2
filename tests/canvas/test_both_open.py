"""The canvas and marimo's editor on one file."""

import random

import pytest
from marimo._session.notebook.file_manager import AppFileManager
from marimo._session.notebook.file_manager import NotebookCell as Cell
from playwright.sync_api import expect

from agentpark.notebook import editor
from agentpark.notebook.edits.merge import merge
from agentpark.service.editing import apply_edit, read_graph
from tests.marimo_pages import PATIENCE
from tests.notebooks import write_graph
from tests.system import wait_until

CELLS = ("start = Trigger('x')\nstart", "talk = Agent(start, system_prompt='one')\ntalk", "note = 'abc'")
PROMPT = {"op": "set", "node": "talk", "key": "system_prompt", "value": "two"}


def test_changes_of_different_lines_are_all_kept():
    for seed in range(200):
        chance, sides, both = random.Random(seed), ([], []), []
        base = [f"line {n}" for n in range(12)]
        for n, line in enumerate(base):
            side, changed = chance.randrange(2), chance.choice([[], [f"new {n}"], [line, f"new {n}"]])
            changed = changed if n % 2 else [line]
            sides[side].extend(changed)
            sides[1 - side].append(line)
            both += changed
        assert merge(base, *sides, lambda *_: pytest.fail("No line was changed twice.")) == both


@pytest.fixture
def both(park, monkeypatch):
    """The editor's file manager, a way to type into it, and a way to edit as the canvas does."""
    for method, patched in editor.PATCHES.items():
        monkeypatch.setattr(AppFileManager, method, patched)
    graph = write_graph(*CELLS, "def twice(x):\n    return 2 * x")
    manager = AppFileManager(graph.path)

    def typed(old, new):
        cells = manager.app.cell_manager.cell_data()
        return [Cell(id=c.cell_id, code=c.code.replace(old, new), name=c.name, config=c.config) for c in cells]

    def edit(*edits):
        apply_edit(park, "flow", edits, read_graph(park, "flow").version)

    return manager, typed, edit


def test_a_save_keeps_a_change_that_the_editor_has_not_noticed(both):
    manager, typed, edit = both
    edit(PROMPT, {"op": "add", "type": "Echo", "source": "talk"})
    manager.save_from_cells(typed("abc", "abcd"))
    manager.save_from_cells(typed("abc", "abcde"))
    text = manager.read_file()
    assert all(code in text for code in ("'abcde'", 'prompt="two"', "echo = Echo(talk)", "@app.function\ndef twice"))
    assert editor.NOTE not in text and not manager.content_matches_last_save(text)


def test_of_two_changes_to_one_line_the_other_stays_as_a_comment(both):
    manager, typed, edit = both
    edit(PROMPT)
    manager.save_from_cells(typed("'one'", "'mine'"))
    assert f"system_prompt='mine')\n    {editor.NOTE}talk = Agent(start, system_prompt=\"two\")" in manager.read_file()


def test_an_editor_with_nothing_typed_leaves_the_file_alone(both):
    manager, _, edit = both
    edit(PROMPT, {"op": "add", "type": "Echo"})
    text = manager.read_file()
    manager.reload_and_mark_content_as_last_save(text)
    assert manager.read_file() == text and 'prompt="two"' in manager.to_code()


def test_each_shows_the_others_edits_and_none_is_lost_or_spends(canvas, server, model):
    write_graph(*CELLS, name="both")
    asked, marimo = len(model.requests), canvas.page.context.new_page()
    marimo.route("**/save?*", lambda route: held.append(route) if is_held else route.continue_())
    held, is_held = [], True
    marimo.goto(f"{server.url}/edit/?file=both.py")
    canvas.show("both")
    canvas.select("talk")
    expect(marimo.locator("agentpark-run-bar")).to_be_visible(timeout=PATIENCE)

    marimo.locator(".cm-content", has_text="note =").click()
    marimo.keyboard.press("End")
    marimo.keyboard.insert_text("  # typed")
    wait_until(lambda: held, pause=lambda seconds: marimo.wait_for_timeout(1000 * seconds))
    assert "# typed" not in canvas.source
    canvas.fill(System_prompt="two")
    canvas.press("Save")
    expect(marimo.locator(".cm-content", has_text="talk =")).to_contain_text('"two"')
    expect(canvas.box("cell/3")).to_contain_text("# typed")

    is_held = False
    for route in held:
        route.continue_()
    marimo.keyboard.insert_text(" and saved")
    expect(canvas.box("cell/3")).to_contain_text("# typed and saved")
    assert 'system_prompt="two"' in canvas.source and len(model.requests) == asked
