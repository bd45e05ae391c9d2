"""Pausing any run."""

import pytest

from agentpark import Conflict
from agentpark.service import runs
from tests.cli.commands import cli
from tests.flows import graph_of, marks, touch
from tests.system import wait_until


def held(*cells):
    run = graph_of("first = until_file('first')", *cells).start()
    wait_until(marks)
    return run


def test_running_steps_finish_and_another_process_continues():
    run = held("a = counted(first)", "b = Map(['x', 'y'], body=counted, after=first)")
    assert cli("pause", run.id).returncode == 0
    run.pause()  # twice is once
    touch("go")
    assert run.wait().status == "waiting" and run.record.owner is None
    assert run["first"].status == "done" and marks() == ["first"] and len(run.requests) == 1
    assert run.resume().wait().status == "waiting" and marks() == ["first"]  # as after a restart
    assert cli("resume", run.id).returncode == 0
    assert sorted(marks()) == ["first", "first", "x", "y"]


def test_a_pause_that_ends_before_it_holds_anything_changes_nothing(park):
    run = held("a = counted(first)").pause()
    runs.continue_run(park, run.id)
    touch("go")
    assert run.wait().status == "done"


def test_a_run_with_nothing_left_to_start_ends():
    run = held().pause()
    touch("go")
    assert run.wait().status == "done" and not run.requests
    with pytest.raises(Conflict, match="has ended"):
        run.pause()


def test_a_paused_run_takes_answers_and_can_be_stopped():
    run = graph_of("ok = Approval('x')", "a = counted(ok)").run().pause()
    assert run.answer("approve", to="ok").wait().status == "waiting" and not marks()
    assert run.stop().status == "cancelled" and not run.requests
