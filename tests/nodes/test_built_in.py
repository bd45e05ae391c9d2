import asyncio
import gc
import itertools
import sys
from functools import partial

import pytest
from pydantic import BaseModel

from agentpark import Echo, Loop, Map, NodeFailed, Switch, UsageError, node
from tests.flows import both_ways, graph_of, marks, results


@both_ways
def test_text_nodes(flow):
    run = flow(
        "t = Trigger('x')",
        "a = Echo(t, prefix='<')",
        "b = Append(a, text='>')",
        "c = Response(b, text='ok')",
        "d = Response(b)",
        "test = InputOutputTest(t, a, c)",
        "j = MultiInput(test[2], test[0], separator='+')",
    )
    assert results(run) == {
        "t": "x",
        "a": "<x",
        "b": "<x>",
        "c": "ok",
        "d": "<x>",
        "test": "IOTEST[3]: x | <x | ok",
        "j": "IOTEST[2]: ok+IOTEST[0]: x",
    }


@both_ways
@pytest.mark.parametrize(("left", "right"), list(itertools.product("yn", repeat=2)))
def test_a_join_fires_once_after_every_live_branch(flow, left, right):
    run = flow(
        "@node\nasync def slow(text: str):\n    return await asyncio.sleep(0.02, text)",
        f"a = slow(Switch('A', on='{left}', cases={{'y': 'y'}})['y'])",
        f"b = Echo(Switch('B', on='{right}', cases={{'y': 'y'}})['y'])",
        "c = counted(MultiInput(a, b))",
        "listed = MultiInput([a, b])",
    )
    joined = "A" * (left == "y") + "B" * (right == "y")
    assert (run.status, marks(), results(run)["listed"]) == ("done", [joined] if joined else [], joined or "skipped")


def test_across_runs_queues_inputs_until_each_has_come():
    graph = graph_of("a = Trigger('')", "b = Trigger('')", "j = MultiInput(a, b, across_runs=True)")
    sent = [("a", "1", "ada"), ("a", "2", "ada"), ("b", "!", "bob"), ("b", "x", "ada"), ("b", "y", "ada")]
    joined = [results(graph.run(text, node=start, conversation=chat))["j"] for start, text, chat in sent]
    assert joined == ["skipped", "skipped", "skipped", "1x", "2y"]


@pytest.mark.parametrize(
    ("value", "port"), [(" Bug. ", "bug"), ("3", "three"), (3, "three"), ("a long bug", "long"), ("other", "default")]
)
def test_a_switch_fires_only_its_first_match(value, port):
    cases = {"bug": "bug", "three": 3, "long": lambda m: len(m.text) > 5, "later": lambda m: "bug" in m}
    switch = Switch("payload", on=value, cases=cases)
    assert {name: switch[name].text for name in [*cases, "default"] if switch[name]} == {port: "payload"}
    with pytest.raises(UsageError, match="Did you mean 'bug'"):
        switch["bugs"]


@both_ways
@pytest.mark.parametrize(
    ("ends", "result", "port"),
    [
        ("count=0", "x", "done"),
        ("count=2", "x..", "done"),
        ("until=lambda m: True", "x.", "done"),
        ("count=3, until=lambda m: len(m.text) == 4", "x...", "done"),
        ("count=2, until=lambda m: False", "x..", "exhausted"),
    ],
)
def test_a_loop_gives_its_last_pass(flow, ends, result, port):
    loop = flow(f"loop = Loop('x', body=lambda m: Append(m, text='.'), {ends})")["loop"]
    assert (loop.text, [name for name in ("done", "exhausted") if loop[name]]) == (result, [port])


def test_an_endless_loop_has_to_be_asked_for():
    with pytest.raises(UsageError, match="count=None"):
        Loop("x", body=Echo)


def test_an_endless_loop_runs_in_bounded_memory():
    blocks = []

    @node(effect="paid")
    async def step(n: int):
        if n in (500, 3500):
            gc.collect()
            blocks.append(sys.getallocatedblocks())
        return n + 1

    Loop(0, body=lambda m: step(Echo(m)), count=None, until=lambda m: m.data > 3500)
    assert blocks[1] - blocks[0] < 1500  # less than one object a pass


@both_ways
def test_a_map_keeps_input_order_and_a_body_may_read_its_nodes(flow):
    run = flow(
        "@node\nasync def late(n: int):\n    return await asyncio.sleep(n / 100, n)",
        "def body(n):\n    return {'n': late(n).data} if n % 2 else Echo(f'even {n}')",
        "m = Map([3, 2, 1], body=body)",
        "empty = Map([], body=body)",
    )
    assert (run["m"].data, run["empty"].data, run["m/0/late"].data) == ([{"n": 3}, "even 2", {"n": 1}], [], 3)


def test_a_map_keeps_to_its_concurrency():
    active = []

    async def body(item):
        active.append(item)
        at_once = await asyncio.sleep(0.005, len(active))
        active.remove(item)
        return at_once

    assert max(Map(range(12), body=body, concurrency=3).data) == 3


def test_a_map_hands_over_the_models_that_it_was_given():
    class Step(BaseModel):
        title: str

    assert Map([Step(title="a"), Step(title="b")], body=lambda step: step.title).data == ["a", "b"]


def test_a_test_is_never_true_or_false_by_accident():
    @node(effect="pure")
    def is_long(text: str) -> bool:
        return len(text) > 2

    def grown(until):
        return Loop("a", body=lambda last: f"{last}a", until=until).text

    tests = [is_long, lambda m: is_long(m).message, lambda m: m == "aaa", lambda m: m in {"aaa"}]
    assert [grown(until) for until in tests] == ["aaa"] * 4
    assert Switch("a", cases={"long": is_long})["default"]
    for unclear in (Echo, lambda m: m, lambda m: m == 3, lambda m: is_long(m) == 1):
        with pytest.raises(NodeFailed, match=r"neither True nor False|Compare .*\.data`"):
            grown(unclear)


def test_any_callable_becomes_a_node():
    class Doubler:
        def __call__(self, number: int):
            return 2 * number

    def add(first: int, second: int):
        return first + second

    assert (node(Doubler())("2").data, node(partial(add, 1))("2").data, node(str.upper)("a").text) == (4, 3, "A")


def test_a_map_refuses_what_is_not_a_list():
    with pytest.raises(NodeFailed, match="needs a list"):
        Map("abc", body=Echo)


def test_a_failed_item_leaves_only_itself_for_a_resume(park):
    body = "lambda item: boom() if item == 'b' and not os.path.exists(in_park('go')) else counted(item)"
    run = graph_of(f"m = Map(list('abc'), body={body}, concurrency=1)").run()
    assert (run.status, run.error.step, marks()) == ("failed", "m/1/boom", ["a", "c"])
    (park.root / "go").touch()
    assert (run.resume().wait()["m"].data, marks()) == (list("abc"), ["a", "c", "b"])
