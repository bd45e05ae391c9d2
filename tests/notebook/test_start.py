"""Where a run starts, and what the rest of the graph gives."""

import pytest

from agentpark import UsageError
from tests.flows import graph_of, marks, results

CHAIN = ("t = Trigger('t')", "a = counted(t)", "b = Append(a, text='b')", "c = MultiInput(a, b, separator='+')")


def test_a_run_starts_at_the_trigger_whose_text_its_input_replaces():
    graph = graph_of(*CHAIN)
    assert (graph.run().result.text, graph.run("x").result.text) == ("t+tb", "x+xb")


def test_other_triggers_are_skipped_and_what_hangs_on_none_runs_afresh():
    graph = graph_of(
        "one = Trigger('1')", "two = Trigger('2')", "free = counted('f')", "j = MultiInput(one, two, free)"
    )
    assert results(graph.run(node="two")) == {"one": "skipped", "two": "2", "free": "f", "j": "2f"}
    assert (graph.run(node="one")["j"].text, marks()) == ("1f", ["f", "f"])
    with pytest.raises(UsageError, match=r"several triggers.*one, two"):
        graph.run()


def test_from_another_node_upstream_gives_its_last_result():
    graph = graph_of(*CHAIN)
    graph.run("old")
    graph.run("new")
    assert graph.run("message", node="b")["c"].text == "new+messageb"
    assert (graph.run(node="b")["c"].text, marks()) == ("new+newb", ["old", "new"])


def test_last_results_belong_to_their_conversation():
    graph = graph_of(*CHAIN)
    graph.run("private")
    run = graph.run(node="b", conversation="visitor")
    assert (run.status, "a has no earlier result" in run.error.message, marks()) == ("failed", True, ["private"])


def test_a_message_needs_no_earlier_result_for_the_input_that_it_replaces():
    graph = graph_of(
        "t = Trigger('t')", "a = counted(t)", "b = Echo(a.text)", "b2 = Echo(a)", "c = Echo(b2.text.title())"
    )
    run = graph.run("hi", node="b2")
    assert (run.status, run["c"].text, marks()) == ("done", "Hi", [])


def test_plain_values_carry_the_start_to_its_descendants():
    graph = graph_of(
        "a = Echo('a')", "title = a.text.upper()", "b = counted(title)", "apart = counted('apart', after=None)"
    )
    graph.run()
    assert (graph.run("x", node="a")["b"].text, sorted(marks())) == ("X", ["A", "X", "apart"])


def test_a_wrong_start_lists_the_choices():
    graph = graph_of("draft = Echo('a')")
    with pytest.raises(UsageError, match=r"no Trigger.*draft"):
        graph.run("text")
    with pytest.raises(UsageError, match="Did you mean 'draft'"):
        graph.run(node="drafts")


def test_the_same_id_is_one_run():
    graph = graph_of(*CHAIN)
    assert (graph.run("1", id="x").key, marks()) == (graph.run("2", id="x").key, ["1"])
