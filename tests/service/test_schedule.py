"""Clocks and timers on a fake clock. No host runs, so the runs that they make stay queued."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from agentpark import UsageError
from agentpark.cli import main
from agentpark.nodes._times import cron_times, read_time
from agentpark.service.graphs import list_graphs
from agentpark.service.schedule import fire_due
from agentpark.service.submit import submit
from agentpark.service.triggers import (
    graph_status,
    reload_graph,
    start_graph,
    start_trigger,
    stop_graph,
    stop_trigger,
)
from agentpark.store import Store
from agentpark.testing import ScriptedModel
from tests.notebooks import notebook_source, write_graph
from tests.service.hosting import configure, runs_of

NEW_YORK = ZoneInfo("America/New_York")


def at(text):
    return datetime.fromisoformat(text).timestamp()


NOON = at("2026-06-01 12:00Z")


def arm(park, call, now=NOON):
    write_graph(f"tick = {call}")
    return start_graph(park, "flow", now=now)["triggers"][0]


def status(park, now=NOON):
    return graph_status(park, "flow", now=now)["triggers"][0]


def fire(park, now):
    fire_due(Store.of(park), now)
    return status(park, now)


def follow(park, count):
    times = []
    for _ in range(count):
        times.append(status(park)["next_local"][5:])
        fire(park, status(park)["next"])
    assert len(runs_of(park)) == count
    return times


@pytest.mark.parametrize(
    ("cron", "zone", "start", "times"),
    [
        ("30 2 * * *", "America/New_York", "2026-03-07 12:00Z", ["03-08 03:00:00-04:00", "03-09 02:30:00-04:00"]),
        ("30 1 * * *", "america/new_york", "2026-10-31 12:00Z", ["11-01 01:30:00-04:00", "11-02 01:30:00-05:00"]),
        ("30 1 * * *", "America/New_York", "2026-11-01 01:10-05:00", ["11-02 01:30:00-05:00"]),
        ("*/15 * * * *", "America/New_York", "2026-11-01 05:40Z", ["11-01 01:45:00-04:00", "11-01 01:00:00-05:00"]),
        ("15 2 * * *", "Australia/Lord_Howe", "2026-10-03 00:00Z", ["10-04 02:30:00+11:00", "10-05 02:15:00+11:00"]),
        ("45 1 * * *", "Australia/Lord_Howe", "2026-04-04 00:00Z", ["04-05 01:45:00+11:00", "04-06 01:45:00+10:30"]),
    ],
)
def test_cron_across_daylight_saving(park, cron, zone, start, times):
    arm(park, f"Clock(cron={cron!r}, timezone={zone!r}, overlap='allow')", at(start))
    assert follow(park, len(times)) == times


def test_an_interval_keeps_its_rhythm_across_daylight_saving(park):
    arm(park, "Clock(minutes=15, timezone='America/New_York', overlap='queue')", at("2026-03-08 01:30-05:00"))
    assert follow(park, 2) == ["03-08 01:45:00-05:00", "03-08 03:00:00-04:00"]


def test_cron_times_do_not_depend_on_where_one_starts():
    chance = random.Random(4)
    for _ in range(100):
        line = chance.choice(["30 1 * * *", "30 2 * * *", "*/15 * * * *", "0 * * * *"])
        start = at(chance.choice(["2026-03-08 05:00Z", "2026-11-01 04:00Z"]))
        later = start + chance.uniform(0, 4 * 3600)
        expected = next(moment for moment in cron_times(line, NEW_YORK, start) if moment > later)
        assert next(cron_times(line, NEW_YORK, later)) == expected


@pytest.mark.parametrize(
    ("policy", "runs"),
    [("", 1), ("missed='skip'", 0), ("missed='all'", 3), ("missed='all', max_lateness=30 * 3600", 2)],
)
def test_times_missed_during_sleep_are_recorded_and_follow_the_policy(park, policy, runs):
    arm(park, f"Clock(cron='0 4 * * *', timezone='UTC', {policy})")
    woken, revision = at("2026-06-04 07:00Z"), Store.of(park).revision()
    assert status(park, woken)["remaining"] == 0
    assert Store.of(park).revision() == revision
    after = fire(park, woken)
    assert (len(runs_of(park)), after["missed"], after["misses"][0]["made_up"]) == (runs, 3, runs)
    assert after["next"] == at("2026-06-05 04:00Z")


def test_a_year_of_missed_seconds_is_counted_and_a_bounded_part_made_up(park):
    configure(park, max_queued=20)
    arm(park, "Clock(seconds=1, missed='all')")
    after = fire(park, NOON + 365 * 86_400)
    assert (after["fired"], after["missed"]) == (20, 365 * 86_400)


@pytest.mark.parametrize(("overlap", "runs", "ready"), [("skip", 1, 1), ("queue", 3, 1), ("allow", 3, 3)])
def test_overlap(park, overlap, runs, ready):
    arm(park, f"Clock(overlap={overlap!r})")
    missed = [fire(park, NOON + 60 * minute)["missed"] for minute in (1, 2, 3)][-1]
    assert (len(runs_of(park)), missed, len(Store.of(park).queue.heads("flow", 9))) == (runs, 3 - runs, ready)


def test_a_count_ends_a_clock_and_it_can_be_stopped_and_started(park):
    assert arm(park, "Clock(seconds=10, count=2, missed='all')")["remaining"] == 10
    assert fire(park, NOON + 55)["state"] == "finished"
    assert start_trigger(park, "flow", "tick", now=NOON + 100)["next"] == NOON + 110
    assert stop_trigger(park, "flow", "tick")["state"] == "stopped"
    fire(park, NOON + 200)
    assert len(runs_of(park)) == 2


def test_a_timer_fires_once_even_if_its_graph_is_started_again(park):
    arm(park, "TimerTrigger('hi', at='2026-06-01 12:05', timezone='UTC')")
    assert fire(park, NOON + 299)["state"] == "armed"
    assert fire(park, NOON + 300)["state"] == "finished"
    stop_graph(park, "flow")
    start_graph(park, "flow", now=NOON + 301)
    fire(park, NOON + 302)
    assert [run.resume().wait()["tick"].text for run in runs_of(park)] == ["hi"]


def test_a_timer_in_the_past_says_so(park):
    assert "already past" in arm(park, "TimerTrigger(at='2020-01-01 09:00')")["misses"][0]["reason"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2026-07-04 17:30", "2026-07-04 17:30-04:00"),
        ("2026/7/4 5:30 PM", "2026-07-04 17:30-04:00"),
        ("2026年7月4日 17：30", "2026-07-04 17:30-04:00"),
        ("4 July 2026, 5pm", "2026-07-04 17:00-04:00"),
        ("25.12.2026 08:00", "2026-12-25 08:00-05:00"),
        ("2026-07-04T17:30:00Z", "2026-07-04 17:30Z"),
        ("2026-07-04 17:30 UTC+8", "2026-07-04 17:30+08:00"),
        ("Tomorrow at 9am", "2026-06-02 09:00-04:00"),
        ("07:00", "2026-06-02 07:00-04:00"),
        ("monday 7am", "2026-06-08 07:00-04:00"),
        ("March 5 noon", "2027-03-05 12:00-05:00"),
        ("in 1 hour and 30 min", "2026-06-01 13:30Z"),
    ],
)
def test_times_as_people_type_them(typed, meant):
    assert read_time(typed, NEW_YORK, NOON) == at(meant)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("TimerTrigger(at='03/04/2030 9:00')", "4 March or 3 April"),
        ("TimerTrigger(at='30-03-04')", "ambiguous"),
        ("TimerTrigger(at='2030-03-04 9:00 CST')", "several zones"),
        ("TimerTrigger(at='2026-11-01 01:30', timezone='America/New_York')", "comes twice"),
        ("TimerTrigger(at='2027-03-14 02:30', timezone='America/New_York')", "does not exist"),
        ("TimerTrigger(at='soonish')", "not a date"),
        ("Clock(cron='61 * * * *')", "not a cron line"),
        ("Clock(cron='* * * * *', hours=1)", "not both"),
        ("Clock(seconds=0)", "interval must be"),
        ("Clock(timezone='Paris')", "Europe/Paris"),
        ("Clock(minuts=5)", "minutes"),
        ("Webhook(secret_env='NOT_SET')", "is not set"),
    ],
)
def test_wrong_settings_are_named_and_start_nothing(park, call, said):
    with pytest.raises(UsageError, match=rf"flow.py:\d+: `tick` cannot be armed.*{said}"):
        arm(park, call)
    assert not graph_status(park, "flow")["started"]


def test_computed_settings_run_no_node(park):
    cells = ["saved = SaveFile('x', file_path='out')\nhalf = 30", "key = 'a' + 'b'", "heard = OnEvent(key)"]
    write_graph(*cells, "tick = Clock(seconds=half * 4)")
    assert start_graph(park, "flow", now=NOON)["triggers"][1]["remaining"] == 120
    assert Store.of(park).triggers.listening_to("ab")
    write_graph(*cells, "tick = Clock(seconds=len(saved.text))")
    with pytest.raises(UsageError, match="use a node's result"):
        start_graph(park, "flow")
    assert not (park.root / "out").exists() and not runs_of(park)


def test_a_broken_edit_leaves_the_last_good_version_running(park):
    def edit(source):
        file.write_text(source) if source else file.unlink()
        reload_graph(park, "flow", now=NOON + 5)
        return graph_status(park, "flow")["error"]

    arm(park, "Clock('old')")
    file = park.workspaces / "flow.py"
    assert edit(notebook_source("tick = Clock('good')")) is None
    assert status(park)["next"] == NOON + 60
    slips = [
        notebook_source("tick = Clock('bad')", cell) for cell in ("Echo(tic)", "Echo(tick, prefx='')", "import oss")
    ]
    for broken in ("def (", notebook_source("tick = Clock('bad', cron='?')"), *slips, None):
        assert "last good version" in edit(broken)
        assert submit(park, "flow").resume().wait()["tick"].text == "good"
    assert [graph["id"] for graph in list_graphs(park) if graph["started"]] == ["flow"]
    file.write_text(slips[2])
    start_graph(park, "flow", now=NOON)
    assert edit(notebook_source("tick = Clock(hours=1)", "import oss")) is None
    assert status(park)["next"] == NOON + 3605


@pytest.mark.parametrize("call", ["Clock('hi')", "TimerTrigger('hi', at='2099-01-01')", "Webhook('hi')"])
def test_a_trigger_run_by_hand_gives_its_text_or_the_input(call):
    graph = write_graph(f"tick = {call}")
    assert (graph.run()["tick"].text, graph.run("other")["tick"].text) == ("hi", "other")


def test_the_commands_start_list_and_stop(park, capsys):
    write_graph("tick = Clock(cron='0 0 1 1 *', count=3)", "hook = Webhook()")
    assert main(["start", "flow"]) == 0
    out, err = capsys.readouterr()
    assert "fired 0, POST /hooks/flow/hook/" in out and "is not running" in err
    assert main(["started"]) == 0
    out = capsys.readouterr().out
    assert "-01-01 00:00:00" in out and "fired 0 of 3" in out and "/hooks" not in out
    assert main(["start", "flow", "--stop"]) == 0
    assert not graph_status(park, "flow")["started"]


@pytest.mark.parametrize(("setting", "seen"), [("", 1), (", history=10", 3)])
def test_history_is_off_on_timed_runs_unless_it_is_set(park, setting, seen):
    with ScriptedModel() as model:
        model.install()
        write_graph("tick = Clock('news?')", f"reply = Agent(tick{setting})")
        start_graph(park, "flow", now=NOON)
        for minute in (1, 2):
            fire(park, NOON + 60 * minute)
            runs_of(park)[-1].resume().wait()
    assert [len(request.messages) for request in model.requests] == [1, seen]
