import pytest

from agentpark import Echo, Run, UsageError
from tests.flows import as_notebook, both_ways, output_of, results


@both_ways
@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("a, b = Echo('1'), Echo('2')", {"a": "1", "b": "2"}),
        ("a = Echo('1') if len('') else Echo('2')", {"a": "2"}),
        ("xs = [Echo(str(i)) for i in range(3)]", {"xs": "0", "xs[1]": "1", "xs[2]": "2"}),
        ("a = Switch('1', cases={'k': '1'})['k']", {"a": "1"}),
        ("a = Echo('1').failed", {"a": "1"}),
        ("_mine = Echo('1')", {"_mine": "1"}),
        ("a: object = Echo('1')", {"a": "1"}),
        ("a = Echo('1', name='b')", {"b": "1"}),
        ("a = Append(Echo('1'), text='!')", {"Echo": "1", "a": "1!"}),
        ("Echo('1')\nEcho('2')", {"Echo": "1", "Echo[1]": "2"}),
        ("def make(x):\n    return Echo(x)\na = make('1')\nb = make('2')", {"a": "1", "b": "2"}),
        ("é = 'ü'; ß = Echo(é)", {"ß": "ü"}),
    ],
)
def test_a_node_is_named_after_its_target(flow, code, names):
    assert results(flow(code)) == names


@pytest.mark.parametrize("slow", [0, 1])
def test_repeats_are_numbered_in_file_order_whichever_cell_runs_first(slow):
    pause = ["time.sleep(0.05)\n" if slow == n else "" for n in range(2)]
    run = as_notebook(*[f"{pause[n]}_x = Echo('x{n}')\nEcho('e{n}')" for n in range(2)])
    assert results(run) == {"_x": "x0", "_x[1]": "x1", "Echo": "e0", "Echo[1]": "e1"}


def test_a_helper_used_by_two_cells_names_its_nodes_apart():
    run = as_notebook("def make(x):\n    inner = Echo(x)\n    return inner", "a = make('1')", "b = make('2')")
    assert results(run) == {"a.inner": "1", "b.inner": "2"}


def test_code_without_source_names_plain_assignments_and_loads_no_heavy_library():
    code = """
    import sys
    with Run() as run:
        first = Echo("1")
        Echo(first, prefix=">")
    print(*run, [name for name in ("marimo", "openai") if name in sys.modules])
    """
    assert output_of(code) == "first Echo []"


@pytest.mark.parametrize("name", ["a/b", "", "two\nlines", 3])
def test_a_bad_name_is_refused(name):
    with Run(), pytest.raises(UsageError, match="cannot be a node's name"):
        Echo("x", name=name)
