import asyncio
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

import pytest
from pydantic import BaseModel

from agentpark import (
    Context,
    Echo,
    Map,
    Message,
    Meta,
    MultiInput,
    NodeFailed,
    Ports,
    Run,
    Skipped,
    Switch,
    Usage,
    UsageError,
    node,
)  # fmt: skip
from tests.flows import as_script, both_ways, marks, results


class Point(BaseModel):
    x: int


@node(effect="pure")
def shift(point: Point, by: int = 1) -> Point:
    return Point(x=point.x + by)


@node
def fail():
    raise KeyError("gone")


def test_outside_a_run_a_node_runs_at_once():
    assert Echo("a", prefix=">").status == "done"


def test_a_failure_is_raised_at_the_users_line_without_engine_frames():
    with pytest.raises(NodeFailed) as caught:
        fail()
    assert (caught.value.error.file, caught.value.error.line) == (__file__, fail.function.__code__.co_firstlineno + 2)
    for error in (caught.value, caught.value.__cause__):
        assert {frame.filename for frame in traceback.extract_tb(error.__traceback__)} == {__file__}


def test_inputs_and_settings_are_converted_to_their_annotations():
    with Run():
        moved = shift(shift('{"x": 1}'), by=Echo("5"))
    assert (moved.data, moved.text) == (Point(x=7), '{"x": 7}')
    with pytest.raises(NodeFailed, match="not a valid Point"):
        shift("nonsense")


def test_a_path_is_a_file(tmp_path):
    @node(effect="pure")
    def same(path: Path) -> Path:
        return path

    assert [(file.kind, file.path) for file in same(tmp_path / "a.png").files] == [("image", tmp_path / "a.png")]


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: bool(Echo("a")), "neither true nor false"),
        (lambda: list(Echo("a")), r"Map\("),
        (lambda: Echo("a") == "a", r"\.text"),
        (lambda: Echo("a", prefx="b"), "Did you mean 'prefix'"),
        (lambda: Echo("a", "b"), "at most 1"),
        (lambda: Echo("a", timeout=-1), "timeout"),
        (lambda: Echo("a", after="b"), "takes a node"),
        (lambda: Echo(object()), "cannot be recorded"),
        (lambda: shift(), "needs a value for `point`"),
    ],
)
def test_a_mistake_says_what_to_write(mistake, advice):
    with Run(), pytest.raises(UsageError, match=advice):
        mistake()


@pytest.mark.parametrize("result", [object(), Message("text"), Message(Meta({"x": object()}))])
def test_a_result_that_cannot_be_recorded_fails_only_its_node(result):
    with pytest.raises(NodeFailed), Run() as run:
        bad = node(lambda: result)()
        good = Echo("fine")
    assert (run.status, bad.status, good.status) == ("failed", "failed", "done")


def test_a_function_can_fire_ports():
    @node(effect="pure", ports=("0", "odd"))
    def parity(n: int):
        return Ports(odd=n) if n % 2 else Ports(fired={0: n})

    assert (parity(3).odd.data, parity(4)[0].data, bool(parity(4).odd)) == (3, 4, False)


def test_reading_a_skipped_value_raises():
    with Run():
        after = Echo(Switch("a", cases={"b": "b"})["b"])
        with pytest.raises(Skipped):
            _ = after.text


def test_independent_functions_overlap():
    barrier = threading.Barrier(40, timeout=30)
    meet = node(lambda: barrier.wait())
    with Run():
        met = [meet() for _ in range(40)]
    assert sorted(one.data for one in met) == list(range(40))


def test_a_list_input_is_taken_as_it_was_at_the_call():
    go = threading.Event()
    with Run():
        items = [node(lambda: str(go.wait(30)))()]
        got = Echo(items)
        items.append("later")
        go.set()
    assert got.data == ["True"]


def test_nodes_and_runs_are_awaitable_inside_a_running_loop():
    async def one(text):
        async with Run() as run:
            echoed = await Echo(text)
            joined = MultiInput(echoed, "!")
        return (await run).status, joined.text

    async def main():
        return [*await asyncio.gather(one("a"), one("b")), (await Echo("alone")).text]

    assert asyncio.run(main()) == [("done", "a!"), ("done", "b!"), "alone"]


def test_async_code_is_told_to_await():
    @node(effect="pure")
    async def impatient():
        return Echo("a").text

    with pytest.raises(NodeFailed, match="Write `await`"):
        impatient()


def test_exit_in_a_body_fails_its_node_and_leaves_the_engine_running():
    with pytest.raises(NodeFailed, match="SystemExit"):
        Map([1], body=lambda _: sys.exit(3))
    assert Echo("alive").text == "alive"


def test_usage_adds_up_and_an_unpriced_call_makes_the_cost_unknown():
    @node(effect="paid")
    def spend(cost, ctx: Context):
        ctx.spend(Usage(1, 10, 5, cost))

    with Run() as run:
        priced = Map([0.25, 0.5], body=spend)
        spend(None)
    assert (priced.usage, run.usage) == (Usage(2, 20, 10, 0.75), Usage(3, 30, 15, None))


def test_working_path_is_inherited_from_the_node_around(park):
    @node(effect="pure")
    def where(ctx: Context):
        return str(ctx.working_path)

    assert where().text == str(park.root)
    assert Map([1], body=lambda _: where(), working_path="out").data == [str(park.root / "out")]


@both_ways
def test_after_orders_without_data(flow):
    slow = "@node\nasync def slow():\n    await asyncio.sleep(0.03)\n    return mark('first')"
    run = flow(slow, "a = slow()", "b = counted('second', after=a)")
    assert (marks(), run["b"].text) == (["first", "second"], "second")


@both_ways
def test_a_failure_flows_downstream_and_only_there(flow):
    run = flow("a = boom()", "b = Echo(a)", "c = Echo('c')", "j = MultiInput(b, c)")
    assert (run.status, results(run)) == ("failed", {"a": "failed", "b": "skipped", "c": "c", "j": "skipped"})
    assert "no good" in run.error.message


@both_ways
def test_a_used_failed_port_handles_the_failure(flow):
    run = flow("a = boom()", "b = Echo(a)", "c = Echo(a.failed)", "d = Echo(b.failed)", "j = MultiInput(b, c)")
    assert (run.status, run["j"].text, run["d"].status) == ("done", "ValueError: no good", "skipped")


@both_ways
@pytest.mark.parametrize(("retries", "result"), [(0, "failed"), (1, "ok")])
def test_retries_do_not_repeat_finished_inner_steps(flow, retries, result):
    flaky = """
    @node
    def flaky(ctx: Context):
        counted("inner").text
        return "ok" if ctx.step.record.attempts > 1 else 1 / 0
    """
    run = flow(flaky, f"a = flaky(retries={retries})")
    assert (results(run), marks()) == ({"a": result}, ["inner"])
    assert sum("Retry 1 of 1" in event.text for event in run.events()) == retries


@both_ways
def test_timeouts_end_sync_and_async_functions(flow):
    sleeper = "@node\nasync def sleeper():\n    await asyncio.sleep(600)"
    run = flow(sleeper, "a = sleeper(timeout=0.02)", "b = until_file('x', timeout=0.02)")
    assert all("timed out after 0.02 s" in run[name].error.message for name in "ab")


def test_a_resume_retries_only_the_failure_and_takes_its_mended_input():
    cells = ["@node\ndef inverse(n: int):\n    return 1 / n", "a = counted('a')"]
    assert as_script(*cells, "b = inverse(0)", id="1").status == "failed"
    run = as_script(*cells, "b = inverse(2)", id="1")
    assert (run.status, run["b"].data, marks()) == ("done", 0.5, ["a"])


def test_identity_is_position_and_never_input():
    as_script("a = counted('first')", id="1")
    assert (as_script("a = counted('second')", id="1")["a"].text, marks()) == ("first", ["first"])


def test_a_name_that_changes_its_type_is_refused_and_loses_nothing():
    as_script("a = counted('first')", id="1")
    run = as_script("a = Echo('second')", id="1")
    assert ("now a echo_node" in run.error.message, run["a"].text) == (True, "first")


def test_a_bodys_own_asyncio_timeout_leaves_its_child_alive():
    async def body(_):
        child = await asyncio.create_subprocess_exec(sys.executable, "-S", "-c", "input()", stdin=subprocess.PIPE)
        with suppress(TimeoutError):
            async with asyncio.timeout(0.01):
                await child.wait()
        await child.communicate(b"\n")
        return child.returncode

    assert Map([1], body=body).data == [0]


def test_a_join_does_not_race_the_line_that_handles_a_failure():
    run = as_script("a = boom()", "j = MultiInput(a, 'rest')", "j.usage", "h = Echo(a.failed)")
    assert (run.status, run["j"].text) == ("done", "rest")


def test_a_namesake_in_another_function_handles_nothing():
    run = as_script("def other(a):\n    return a.failed", "a = boom()", "j = MultiInput(a, 'rest')")
    assert (run.status, run["j"].status) == ("failed", "skipped")


def test_only_a_function_that_cannot_block_stays_on_the_loop(monkeypatch):
    from agentpark.engine import function

    handed_over, in_thread = [], function.in_thread
    monkeypatch.setattr(function, "in_thread", lambda *a, **k: handed_over.append(1) or in_thread(*a, **k))

    @node(effect="pure")
    def shout(text: str):
        return text.upper()

    @node(effect="pure")
    def apply(text: str, change):
        return change(text)

    @node(effect="pure")
    def words(text: str):
        return [word.lower() for word in text.split()]

    assert (shout("a").text, handed_over) == ("A", [])
    assert (apply("a", change=str.title).text, words("a b").data, handed_over) == ("A", ["a", "b"], [1, 1])
