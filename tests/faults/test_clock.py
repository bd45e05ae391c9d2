"""A clock that jumps. The wall clock is replaced inside the process; the monotonic one runs on, as it really does."""

import time

import pytest

from agentpark import Approval, Run
from agentpark.service.schedule import rewind
from agentpark.store import Store
from tests.faults.campaign import chance_for, finish, size
from tests.faults.graphs import RandomGraph, Witness
from tests.flows import graph_of, marks, touch
from tests.service.hosting import hosted, runs_of, until
from tests.service.test_schedule import NOON, arm, fire, status
from tests.system import wait_until

YEAR = 365 * 86_400
JUMPS = [0, 1, -1, 3600, -3600, YEAR, -YEAR]


@pytest.fixture
def set_clock(monkeypatch):
    real = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: real() + seconds)


def _with_a_wild_clock(seed, function, *args):
    chance, real = chance_for("clock", seed), time.time
    time.time = lambda: real() + chance.choice(JUMPS)
    return function(*args)


def test_runs_come_out_the_same_when_each_look_at_the_clock_finds_it_moved(park, model, figures):
    store = Store.of(park)
    witness, graphs = Witness(store), {}
    for number in range(size(2, 50)):
        graph = graphs[id := f"r{number}"] = RandomGraph(f"g{number}", chance_for("clock", number), 3)
        graph.write()
        while not ((record := store.runs.find(id)) and record.ended):
            code, output = finish(_with_a_wild_clock, len(marks()), *witness.next_command(graph, id))
            assert code in (0, 3), output
    figures.update(witness.check(graphs))
    assert len(marks()) == len(set(marks()))


FLAKY = """
@node
def flaky():
    mark("tried")
    assert os.path.exists(in_park("mended"))
"""


def test_a_resume_tries_a_failure_again_after_the_clock_went_back(set_clock):
    run = graph_of(FLAKY, "a = flaky()").run()
    set_clock(-3600)
    touch("mended")
    assert run.resume().wait().status == "done"


def test_a_failure_after_the_clock_went_back_is_not_repeated_by_an_answer(set_clock):
    run = graph_of(FLAKY, "b = until_file('b')", "a = flaky(after=b)", "c = Approval('c')").start()
    wait_until(marks)
    run.stop().resume()
    set_clock(-3600)
    touch("go")
    run.wait().answer("approve").wait()
    assert (run.status, marks().count("tried")) == ("failed", 1)


def test_an_approval_expires_in_a_script_whose_machine_slept(set_clock):
    with Run() as run:
        check = Approval("a", expires=3600)
        wait_until(lambda: "check" in run and run["check"].status == "waiting")
        set_clock(7200)
        try:
            wait_until(lambda: check.status != "waiting", 15)
        finally:
            for request in set_clock(0) or run.requests:
                run.answer_request(request, "approve")
    assert check.rejected


def set_back(park, now):
    rewind(Store.of(park), now)
    return status(park)["next"]


@pytest.mark.parametrize("call", ["Clock(minutes=1)", "Clock(cron='* * * * *')"])
def test_a_clock_goes_on_after_a_wrong_date_is_put_right_and_fires_no_time_twice(park, call):
    arm(park, call.replace(")", ", overlap='allow')"))
    fire(park, NOON + 60)
    assert set_back(park, NOON + 30) == NOON + 120  # a small step back keeps the rhythm
    fire(park, NOON + 30 * 86_400)
    assert set_back(park, NOON + 120) == NOON + 180
    fire(park, NOON + 180)
    assert set_back(park, NOON) == NOON + 60
    fire(park, NOON + 60)
    assert len(runs_of(park)) == 3


def test_a_host_notices_that_the_clock_was_set_back(park):
    now = [NOON + YEAR]
    arm(park, "Clock(minutes=1)", now[0])

    async def scenario(host):
        for now[0] in (NOON + 3600, NOON):  # before it started, then while it runs
            await until(lambda: status(park)["next"] == now[0] + 60, 15)

    hosted(park, scenario, clock=lambda: now[0])
