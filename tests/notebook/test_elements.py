import pytest

from agentpark import UsageError, open_run
from tests.flows import graph_of, marks, output_of, stored_bytes


def showing(element):
    return graph_of(f"field = mo.ui.{element}", "shown = Echo(str(field.value))")


@pytest.mark.parametrize(
    ("element", "given", "default", "value"),
    [
        ("text('a', on_change=mark)", "007", "a", "007"),
        ("slider(1, 9)", "4", "1", "4"),
        ("slider(steps=[1, 10, 100])", 100, "1", "100"),
        ("number(value=2)", "2.5", "2", "2.5"),
        ("range_slider(0, 9)", "2, 5", "[0, 9]", "[2, 5]"),
        ("checkbox()", "Yes", "False", "True"),
        ("run_button()", "true", "False", "True"),
        ("dropdown({'Fast': 1, 'Slow': 2})", "slow", "None", "2"),
        ("radio(['a', 'b'])", "b", "None", "b"),
        ("multiselect(['a', 'b', 'c'])", "a,c", "[]", "['a', 'c']"),
        ("date(value='2026-01-01')", "2027-02-03", "2026-01-01", "2027-02-03"),
        ("text().form()", "sent", "None", "sent"),
    ],
)
def test_an_element_is_at_its_default_or_as_set(element, given, default, value):
    graph = showing(element)
    assert (graph.run()["shown"].text, graph.run(set={"field": given})["shown"].text, marks()) == (default, value, [])


@pytest.mark.parametrize(("element", "cause"), [("slider(1, 9)", "from 1 to 9"), ("radio(['a'])", "Choose from: a")])
def test_a_value_that_does_not_fit_fails_the_run(element, cause):
    assert cause in showing(element).run(set={"field": "10"}).error.message


def test_an_unknown_element_is_refused():
    with pytest.raises(UsageError, match="Did you mean 'field'"):
        showing("text()").run(set={"fields": "x"})


def test_a_resumed_run_keeps_its_values():
    run = graph_of("field = mo.ui.text()", "a = Ask('?')", "b = Echo(a.text + field.value)").run(set={"field": "!"})
    assert open_run(run.id).answer("yes").wait()["b"].text == "yes!"


def test_a_password_is_never_stored_and_a_resume_asks_for_it_again():
    graph = graph_of("pw = mo.ui.text(kind='password')", "a = Approval(f'login {pw.value}')", "b = counted(a)")
    run = graph.run(set={"pw": "hunter2"})
    with pytest.raises(UsageError, match="--set pw="):
        open_run(run.id).answer(True)
    assert output_of(f"print(open_run('{run.id}').resume(set={{'pw': 'hunter2'}}).wait().status)") == "done"
    assert marks() == ["login hunter2"]
    assert b"hunter2" not in stored_bytes()
