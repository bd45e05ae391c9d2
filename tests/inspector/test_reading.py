import random
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from agentpark.core.errors import UsageError
from agentpark.core.usage import Usage
from agentpark.service.timeline import Timeline
from agentpark.service.trends import trends
from agentpark.store import Store
from agentpark.store.steps import StepRecord


def test_a_timeline_tells_tries_from_waits_and_sums_each_steps_cost(park, digest):
    run = digest.run()
    waiting = Timeline(park, run.id)
    assert {column["name"]: column["count"] for column in waiting.board()["columns"] if column["count"]} == {
        "queued": 1,
        "waiting": 1,
        "done": 7,
    }
    version = waiting.overview()["version"]
    assert set(waiting.overview(version)) == {"version", "now"}

    timeline = Timeline(park, run.answer("approve").wait().id)
    assert timeline.overview(version)["actions"] == ["fork", "open"]
    steps = {step["path"]: step for step in timeline.steps()["steps"]}
    courses = {name: ([span["kind"] for span in steps[name]["spans"]], steps[name]["tries"]) for name in steps}
    assert courses["notes"] == (["failed", "backoff", "done"], 2)
    assert courses["check"] == (["done", "waiting", "done"], 1)
    assert steps["draft"]["usage"]["cost"] == pytest.approx(0.045)
    assert (steps["titles"]["usage"]["cost"], steps["titles"]["usage"]["unpriced_calls"]) == (None, 2)
    assert [step["path"] for step in timeline.steps("titles")["steps"]] == ["titles/0/Agent", "titles/1/Agent"]

    draft = timeline.step("draft")
    assert draft["turns"] == ["draft/turn", "draft/turn[1]"]
    assert [(call["name"], call["args"], call["brief"]) for call in draft["tool_calls"]] == [
        ("forecast", {"city": "Oslo"}, "Sunny in Oslo")
    ]
    assert "The archive is busy" in timeline.step("notes")["notices"][0]["text"]


@pytest.mark.parametrize("seed", range(3))
def test_paging_through_any_tree_finds_each_step_once_under_its_nearest_holder(park, seed):
    chance, store = random.Random(seed), Store.of(park)
    run, parents = store.runs.create("tree", "main", "script"), {}
    for _ in range(80):
        parent = chance.choice(["", *parents])
        place = chance.choice(["", "100/", "until 2/"]) if parent else ""
        name = chance.choice(["a", "a0", "a.", "a[1]", "7", "%", "_", "é", "aa"])
        parents[f"{parent}/{place}{name}" if parent else name] = parent
    records = [StepRecord(store.payloads, run.key, path, n, "x", "done") for n, path in enumerate(parents, 1)]
    store.write(lambda: store.steps.save(records))
    timeline = Timeline(park, run.id)
    for parent in ["", *parents]:
        found, after = [], 0
        while after is not None:
            page = timeline.steps(parent, after=after, limit=chance.randint(1, 4))
            found, after = found + [step["path"] for step in page["steps"]], page["next"]
        assert found == [path for path in parents if parents[path] == parent]


def test_a_run_whose_owner_died_is_listed_and_shown_as_interrupted(park):
    store = Store.of(park)
    dead, alive = (store.runs.create("g", "main", "script") for _ in range(2))
    store.write(lambda: store.steps.save([StepRecord(store.payloads, dead.key, "send", 1, "x", "running", True)]))
    store.runs.disown(dead.key)
    assert [run.id for run in store.history.runs(status="interrupted", limit=1)] == [dead.id]
    assert [run.id for run in store.history.runs(status="running")] == [alive.id]
    timeline = Timeline(park, dead.id)
    assert [step["path"] for step in timeline.steps(status="unknown")["steps"]] == ["send"]
    assert [column["name"] for column in timeline.board()["columns"] if column["cards"]] == ["waiting"]


def test_an_unfinished_step_shows_its_streamed_text_as_last_corrected(park):
    store = Store.of(park)
    run = store.runs.create("g", "main", "script")
    pieces = [("answer", "Hello ", 0), ("stderr", "oops", 0), ("answer", "wrong", 6), ("answer", "p me", 3)]
    events = [(run.key, seq, 1.0, "text", "a", *piece) for seq, piece in enumerate(pieces, 1)]
    store.write(lambda: store.steps.save([StepRecord(store.payloads, run.key, "a", 1, "x", "running")]))
    store.write(lambda: store.events.add(events))
    assert Timeline(park, run.id).step("a")["streamed"] == {"answer": "Help me", "stderr": "oops"}


def test_trends_count_failures_and_never_take_an_unknown_price_for_zero(park, digest):
    digest.run("refuse")
    digest.run()
    found = trends(park, days=2)
    assert (found["total"]["runs"], found["total"]["failed"], found["total"]["cost"]) == (2, 1, None)
    assert [(graph["name"], graph["failed"], graph["unpriced_calls"]) for graph in found["graphs"]] == [
        ("digest", 1, 2)
    ]
    assert [(model["name"], model["cost"], model["failed"]) for model in found["models"]] == [
        ("priced/scripted", pytest.approx(0.045), 1),
        ("unpriced/scripted", None, 0),
    ]
    assert trends(park, graph="other")["total"]["calls"] == 0
    for wrong in ({"days": 0}, {"zone": "../x"}, {"zone": "Europe"}):
        with pytest.raises(UsageError):
            trends(park, **wrong)


def test_a_day_ends_at_midnight_in_the_viewers_zone(park):
    store, zone = Store.of(park), ZoneInfo("Asia/Kathmandu")
    day = (datetime.fromtimestamp(time.time(), zone) - timedelta(2)).replace(hour=0, minute=0, second=0)
    run = store.runs.create("g", "main", "script").key
    calls = [(run, "a", day.timestamp() + offset, "p", "m", Usage(1, 1, 1, cost)) for offset, cost in ((-3, 1), (3, 2))]
    store.write(lambda: store.steps.add_spending(calls))
    costs = {each["name"]: each["cost"] for each in trends(park, days=7, zone=zone.key)["days"] if each["calls"]}
    assert costs == {str(day.date() - timedelta(1)): 1, str(day.date()): 2}
