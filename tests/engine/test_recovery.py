import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from agentpark import Conflict, Echo, Run, StoreError, open_run
from tests.flows import as_script, graph_of, marks, python, results, touch
from tests.system import wait_until

SEND = """
@node(idempotent={})
def send():
    return until_file.function("sent")
"""
WORK = (
    "@node(effect='paid')\nasync def work(text: str):\n"
    "    await asyncio.sleep(0.002, mark(text))\n    return text + '.'",
    "a = work('a')",
    "m = Map(list('pqrstu'), body=lambda item: Loop(item, body=work, count=6), concurrency=2, after=a)",
    "z = Loop(a, body=lambda last: work(last.text.lower()), count=15)",
)


def crash(code, when):
    with python(code) as process:
        wait_until(when)
        assert process.poll() is None


def test_a_step_cut_short_waits_for_a_person_even_after_a_second_crash():
    graph_of(SEND.format(False), "a = send()", "b = Echo(a)")
    with python("Graph.load('flow').run(id='1')"):
        wait_until(marks)
        with pytest.raises(Conflict, match="already running"):  # a slow, live step is never run twice
            open_run("1").resume()
    run = open_run("1")
    assert (run.status, run["a"].status) == ("interrupted", "unknown")
    (first,) = run.resume().wait().requests
    assert (run.status, run["a"].status, first.choices, marks()) == ("waiting", "unknown", ("retry", "skip"), ["sent"])

    crash("open_run('1').answer('retry').wait()", lambda: len(marks()) == 2)
    (second,) = run.resume().wait().requests
    assert second.id != first.id
    assert results(run.answer("skip").wait()) == {"a": "skipped", "b": "skipped"}
    assert (run.status, len(marks())) == ("done", 2)


def test_an_idempotent_step_is_repeated_without_asking():
    crash(f"{SEND.format(True)}\nwith Run(id='1'):\n    a = send()", marks)
    touch("go")
    assert (results(as_script(SEND.format(True), "a = send()", id="1")), marks()) == ({"a": "sent"}, ["sent"] * 2)


def test_a_stopped_external_step_is_unknown_and_can_be_retried():
    run = graph_of(SEND.format(False), "a = send()").start()
    wait_until(marks)
    run.stop()
    touch("go")
    assert run.resume().wait()["a"].status == "unknown"
    assert results(run.answer("retry").wait()) == {"a": "sent"}


@pytest.mark.parametrize(("driver", "kills"), [("script", 5), ("notebook", 3)])
def test_kill_9_at_random_points_repeats_no_finished_step_and_loses_none(driver, kills):
    graph_of(*WORK)
    code = "with Run(id='1'):\n" + "".join(f"    {line}\n" for cell in WORK for line in cell.splitlines())
    code = code if driver == "script" else "Graph.load('flow').run(id='1')"
    finished = {}  # how often each step had been called when it was first seen done
    for point in sorted(random.Random(driver).sample(range(1, 45), kills)):
        with python(code):
            wait_until(lambda point=point: len(marks()) >= point)
        run, calls = open_run("1"), Counter(marks())
        done = {s.inputs()[0].text for s in run.store.steps.all(run.key) if s.type == "work" and s.status == "done"}
        assert done >= finished.keys()
        finished = {text: calls[text] for text in done} | finished
    with python(code) as last:
        assert last.wait(60) == 0
    calls = Counter(marks())
    assert finished and {text: calls[text] for text in finished} == finished
    assert (len(calls), run.status) == (52, "done")
    assert calls.total() <= 52 + 3 * kills  # at most three are in flight
    assert (run["m"].data, run["z"].text) == ([item + "." * 6 for item in "pqrstu"], "a" + "." * 16)


def refuse(park, change):
    with closing(sqlite3.connect(park.memories / "agentpark.db", isolation_level=None)) as database:
        database.execute("DROP TRIGGER IF EXISTS full")
        if change:
            database.execute(f"CREATE TRIGGER full BEFORE {change} BEGIN SELECT raise(ABORT, 'disk full'); END")


def test_nothing_acts_on_what_the_store_refused_and_the_run_can_be_resumed(park):
    run = graph_of("a = until_file('a')", "b = counted(Append(a, text='b'))").start()
    wait_until(marks)
    refuse(park, "INSERT ON steps WHEN new.status = 'done'")
    touch("go")
    with pytest.raises(StoreError, match="disk full"):
        run.wait()
    assert (run.status, marks()) == ("interrupted", ["a"])
    refuse(park, None)
    assert open_run(run.id).resume().wait()["b"].text == "ab"


def test_a_run_whose_end_was_not_recorded_does_not_pass_for_done(park):
    run = Run()
    refuse(park, "UPDATE ON runs WHEN new.status = 'done'")
    with pytest.raises(StoreError), run:
        Echo("a")
    assert run.status == "interrupted"
