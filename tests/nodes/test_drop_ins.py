import pytest

from agentpark import Graph, NotFound, catalog, node_type
from tests.notebooks import write_graph

SHOUT = '''
from agentpark import Node, Settings

class Shout(Node):
    """Says it louder."""

    effect = "pure"

    class Settings(Settings):
        marks: int = 1

    async def run(self, ctx):
        return ctx.input.text.upper() + "!" * ctx.settings.marks
'''


@pytest.fixture(autouse=True)
def drop_ins(park):
    (park.nodes / "shout.py").write_text(SHOUT, encoding="utf-8-sig", newline="\r\n")
    (park.nodes / "broken.py").write_text("x = 1\nraise OSError('no driver')\n")


def test_a_broken_file_is_listed_and_harms_no_other(park):
    listed = catalog()
    assert listed["broken"] == [{"file": str(park.nodes / "broken.py"), "line": 2, "error": "OSError: no driver"}]
    assert node_type("shout_node")("a", marks=2).text == "A!!"
    with pytest.raises(NotFound, match="no driver"):
        node_type("Missing")


def test_every_type_describes_itself():
    types = {entry["id"]: entry for entry in catalog()["nodes"]}
    assert types.keys() >= {"basic_trigger_node", "multi_input_node", "input_output_test", "subgraph_node"}
    assert types["shout_node"]["settings"]["properties"]["marks"]["default"] == 1
    assert types["approval_node"]["ports"] == ["approved", "rejected", "failed"]
    for entry in types.values():
        assert entry["description"] and entry["accepts"] and entry["produces"]
        assert entry["settings"]["properties"].keys() >= {"retries", "timeout", "working_path", "skills", "plugins"}


def test_a_notebook_takes_drop_ins_from_its_own_park(park, tmp_path, monkeypatch):
    write_graph("a = Shout('a')", setup="from agentpark.nodes import Shout")
    monkeypatch.setenv("AGENTPARK_HOME", str(tmp_path / "elsewhere"))
    assert Graph.load("flow", park=park).run()["a"].text == "A!"
