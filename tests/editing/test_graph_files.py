from concurrent.futures import ThreadPoolExecutor

import pytest

from agentpark import Conflict, NotFound, UsageError
from agentpark.service import editing
from tests.notebooks import notebook_source

ADD = {"op": "add", "type": "Echo"}


def test_of_edits_on_one_version_one_is_saved_and_the_rest_are_refused(park):
    version = editing.create_graph(park, "flow").version
    with ThreadPoolExecutor(4) as pool:
        tries = [pool.submit(editing.apply_edit, park, "flow", ADD | {"name": f"n{n}"}, version) for n in range(4)]
    assert sorted(type(each.exception()).__name__ for each in tries) == ["Conflict"] * 3 + ["NoneType"]
    assert len(editing.read_graph(park, "flow").notebook.outline.nodes) == 3


def test_undo_and_redo_never_take_away_a_save_from_an_editor(park):
    first = editing.create_graph(park, "flow")
    second = editing.apply_edit(park, "flow", [ADD, ADD], first.version)
    assert editing.undo(park, "flow", second.version).to_json()["can_redo"]
    assert first.path.read_text() == first.source
    assert editing.redo(park, "flow", first.version) == second
    first.path.write_text(second.source + "# mine\n")
    with pytest.raises(Conflict):
        editing.undo(park, "flow", second.version)
    with pytest.raises(UsageError, match="nothing to undo"):
        editing.undo(park, "flow", editing.read_graph(park, "flow").version)


def test_a_list_of_edits_is_saved_whole_or_not_at_all_and_nothing_is_executed(park):
    source = notebook_source(f"open({str(park.root / 'ran')!r}, 'w')")
    file = editing.create_graph(park, "flow", source=source)
    with pytest.raises(NotFound):
        editing.apply_edit(park, "flow", [ADD, {"op": "delete", "node": "gone"}], file.version)
    assert editing.apply_edit(park, "flow", ADD, file.version).to_json()["diagram"]["boxes"][1]["id"] == "echo"
    assert not (park.root / "ran").exists()


def test_a_deleted_graph_can_be_restored(park):
    file = editing.create_graph(park, "flow")
    with pytest.raises(Conflict):
        editing.create_graph(park, "Flow")
    id = editing.delete_graph(park, "flow")
    assert park.graph_ids() == []
    assert editing.restore_graph(park, id) == file


@pytest.mark.parametrize("name", ["../up", "a/b", "", "_hidden", "con"])
def test_a_name_stays_in_workspaces(park, name):
    with pytest.raises(UsageError, match="cannot be a graph's name"):
        editing.create_graph(park, name)
    with pytest.raises(NotFound):
        editing.read_graph(park, name)
