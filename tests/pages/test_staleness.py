"""Which of the sidecar's cards turn stale."""

import pytest

from agentpark.service.cards import GraphCards
from tests.notebooks import write_graph

CELLS = ["a = Trigger('x')", "word = 'one'", "b = Echo(a, prefix=word)", "c = Echo(b)", "d = Echo(a, name='d')"]


def stale(park, **options):
    return "".join(
        name for name, card in GraphCards(park, "flow", **options).view()["cards"].items() if card["state"] == "stale"
    )


@pytest.mark.parametrize(
    ("index", "code", "expected"),
    [
        (0, "a = Trigger('y')", "abcd"),
        (1, "word = 'two'", "bc"),
        (3, "c = Echo(b, prefix='>')", "c"),
        (2, "b = Echo(\n    a,  # a remark\n    prefix=word,\n)\nb", ""),
        (1, "word = 'one'\nimport os", ""),
    ],
)
def test_an_edit_reaches_only_what_it_changes(park, index, code, expected):
    past = write_graph(*CELLS).run()
    graph = write_graph("new = Append('z')", *CELLS[:index], code, *CELLS[index + 1 :])
    assert stale(park) == expected and stale(park, run=past.id) == ""
    graph.run()
    assert stale(park) == ""


def test_a_change_in_the_setup_cell_reaches_the_nodes_that_use_it(park):
    setup = "END = {!r}\n@node\ndef shout(x: str): return x + END\n@node\ndef same(x: str): return x"
    write_graph("a = shout('x')", "b = same('x')", setup=setup.format("!")).run()
    write_graph("a = shout('x')", "b = same('x')", setup=setup.format("?"))
    assert stale(park) == "a"
