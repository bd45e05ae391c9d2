from tests.flows import both_ways, graph_of, marks, results


@both_ways
def test_a_subgraph_is_one_node(flow):
    graph_of("t = Trigger('')", "a = Append(t, text='!')", "b = Echo(a.text, prefix='>')", name="child")
    run = flow("last = Subgraph('x', graph='child')", "named = Subgraph('y', graph='child', output='a')")
    assert (results(run), run["last/a"].text) == ({"last": ">x!", "named": "y!"}, "x!")


@both_ways
def test_a_failure_inside_names_its_step(flow):
    graph_of("t = Trigger('')", "a = boom(t)", name="child")
    run = flow("s = Subgraph('x', graph='child')")
    assert (run.status, run.error.step, run.error.file[-8:]) == ("failed", "s/a", "child.py")


def test_questions_inside_are_asked_once_and_repeat_no_work():
    cells = [
        "t = Trigger('')",
        "a = counted(t)",
        "one = Approval(a, question='1')",
        "two = Approval(one, question='2')",
    ]
    child = graph_of(*cells, "out = Echo(two.rejected, prefix='not ')", name="child")
    run = graph_of("s = Subgraph('x', graph='child')").run()
    child.path.unlink()
    for question, reply in [("1", "yes"), ("2", "no")]:
        assert [request.question for request in run.requests] == [question]
        run.answer(reply).wait()
    assert (results(run), marks()) == ({"s": "not x"}, ["x"])


def test_a_graph_that_includes_itself_meets_the_depth_limit():
    run = graph_of("t = Trigger('')", "s = Subgraph(t, graph='flow')").run()
    assert (run.status, "more than 10 deep" in run.error.message) == ("failed", True)
