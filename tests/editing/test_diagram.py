from itertools import combinations
from xml.etree import ElementTree

from agentpark.cli import main
from agentpark.notebook.diagram import diagram_of
from agentpark.notebook.layout import lay_out
from tests.notebooks import write_graph


def test_plain_cells_bodies_and_subgraphs_are_drawn(park, tmp_path, capsys):
    write_graph("start = Trigger()", "again = Subgraph(start, graph='flow')", name="inner")
    graph = write_graph(
        "topic = Trigger('x')",
        "items = topic.text.split('</text><b>')",
        "def each(item):\n    first = Echo(item)\n    return Append(first)",
        "done = Map(items, body=each)",
        "sub = Subgraph(done.failed, graph='inner', after=topic, name='a\"]-->b')",
    )
    diagram = diagram_of(graph.notebook, park, expand=True)
    assert [box.label for box in diagram.boxes] == ["topic", "items", "done", 'a"]-->b']
    _, items, done, sub = diagram.boxes
    assert {(w.source, w.port, w.target) for w in diagram.wires} == {
        ("topic", "", items.id), (items.id, "", "done"), ("done", "failed", sub.id), ("topic", "", sub.id),
    }  # fmt: skip
    assert [(w.source, w.target) for w in done.children.wires] == [("first", "Append")]
    assert [box.id for box in sub.children.boxes] == ["start", "again"]
    assert main(["graph", "flow"]) == 0
    assert 'subgraph n3 ["a#34;]--#62;b: Subgraph"]' in capsys.readouterr().out
    assert main(["graph", "flow", "--svg", str(tmp_path / "flow.svg")]) == 0
    assert "split('</te" in "".join(ElementTree.parse(tmp_path / "flow.svg").getroot().itertext())


def test_layers_are_untangled_and_boxes_do_not_overlap():
    wires = [("a", "z"), ("b", "y"), ("c", "x"), ("c", "z"), ("b", "x")]
    places = lay_out(dict.fromkeys("abcxyz", (100, 50)), wires).places
    for (a, b), (c, d) in combinations(wires, 2):
        assert (places[a][1] - places[c][1]) * (places[b][1] - places[d][1]) >= 0
    for (x, y), (u, v) in combinations(places.values(), 2):
        assert abs(x - u) >= 100 or abs(y - v) >= 50
