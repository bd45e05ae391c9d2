"""When timers and clocks fire, and what becomes of the times that they miss."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from agentpark.core.errors import AgentParkError, StoreError
from agentpark.nodes._times import cron_times, zone_named
from agentpark.nodes._triggers import Clock, ClockSettings, TimedSettings, TimerSettings, TimerTrigger
from agentpark.notebook.queueing import enqueue, firing_id, plan_for
from agentpark.store import Store
from agentpark.store.queue import Cause
from agentpark.store.triggers import ArmedTrigger

ON_TIME_SECONDS = 60
MOST_MADE_UP = 1000
MISSES_KEPT = 20
TIMED: dict[str, type[TimedSettings]] = {Clock.type_id: ClockSettings, TimerTrigger.type_id: TimerSettings}


@dataclass
class Passed:
    """The times that have come since a trigger last fired."""

    count: int
    latest: list[float]  # at most MOST_MADE_UP of them
    next: float | None


def wind(trigger: ArmedTrigger, now: float) -> None:
    """Set a trigger's first time."""
    settings = TIMED[trigger.type](**trigger.settings) if trigger.type in TIMED else None
    if isinstance(settings, ClockSettings):
        zone = zone_named(settings.timezone)
        trigger.next = next(cron_times(settings.cron, zone, now), None) if settings.cron else now + settings.interval
    elif isinstance(settings, TimerSettings):
        trigger.next = moment = settings.moment(now)
        if moment < now - ON_TIME_SECONDS:
            trigger.next = None
            _record_miss(trigger, moment, moment, 1, "It was already past when it was armed.")


def rewind(store: Store, now: float) -> None:
    """After the machine's clock was set back, no Clock waits for a date that only the wrong time brought near."""
    for trigger in store.triggers.armed_of_type(Clock.type_id):
        anew = replace(trigger)
        with suppress(AgentParkError, ValueError):  # it is reported when its time comes
            wind(anew, now + ON_TIME_SECONDS)
        if trigger.next and anew.next and anew.next < trigger.next:
            wind(anew, now)
            store.write(partial(_save_unless_changed, store, trigger, anew))


def _save_unless_changed(store: Store, old: ArmedTrigger, new: ArmedTrigger) -> None:
    if store.triggers.of(old.graph).get(old.node) == old:
        store.triggers.save(new)


def local_time(trigger: ArmedTrigger, moment: float) -> str:
    return datetime.fromtimestamp(moment, zone_named(trigger.settings.get("timezone"))).isoformat(" ", "seconds")


def fire_due(store: Store, now: float) -> None:
    """Queue a run for each time that has come. Any number of processes may do this at once."""
    for trigger in store.triggers.due(now):
        try:
            _fire(store, trigger, now)
        except StoreError:
            raise
        except (AgentParkError, ValueError) as error:  # one trigger's fault must not hold up the others
            if not trigger.misses or trigger.misses[-1]["reason"] != str(error):
                _record_miss(trigger, trigger.next or now, now, 1, str(error))
            trigger.next = now + ON_TIME_SECONDS
            store.triggers.save(trigger)


def _fire(store: Store, trigger: ArmedTrigger, now: float) -> None:
    settings, first = TIMED[trigger.type](**trigger.settings), trigger.next or now
    passed, plan = _passed(settings, first, now), plan_for(store, trigger)
    overlap, count = (settings.overlap, settings.count) if isinstance(settings, ClockSettings) else ("allow", 1)
    cause = Cause(None if overlap == "allow" else f"clock {trigger.node}", no_history=True)
    times = _to_run(settings, passed, now)[: count and max(count - trigger.fired, 0)]

    def record() -> None:
        if not plan or store.triggers.of(trigger.graph).get(trigger.node) != trigger:
            return  # another process fired, stopped or changed it
        busy = overlap == "skip" and store.queue.is_busy(trigger.graph, cause.lane or "")
        refusal, made = "The last run was still going." if busy and times else "", 0
        for moment in () if busy else times:
            try:
                made += enqueue(store, plan, id=firing_id("tick", trigger, round(moment, 3)), cause=cause)[1]
            except StoreError:
                raise
            except AgentParkError as error:
                refusal = str(error)
                break
        if late := passed.count - (now - passed.latest[-1] <= ON_TIME_SECONDS):
            made_up = max(made - (passed.count - late), 0)
            _record_miss(trigger, first, passed.latest[-1], late, "Nothing was running at the time.", made_up)
        if refusal and late < passed.count:
            _record_miss(trigger, times[-1], times[-1], 1, refusal)
        trigger.fired += made
        trigger.next = None if count and trigger.fired >= count else passed.next
        store.triggers.save(trigger)

    store.write(record, sync=True)


def _passed(settings: TimedSettings, first: float, now: float) -> Passed:
    if not isinstance(settings, ClockSettings):
        return Passed(1, [first], None)
    if not settings.cron:
        count = int((now - first) // settings.interval) + 1
        latest = [first + n * settings.interval for n in range(max(count - MOST_MADE_UP, 0), count)]
        return Passed(count, latest, first + count * settings.interval)
    count, kept = 1, deque([first], MOST_MADE_UP)
    for moment in cron_times(settings.cron, zone_named(settings.timezone), first):
        if moment > now:
            return Passed(count, list(kept), moment)
        count += 1
        kept.append(moment)
    return Passed(count, list(kept), None)


def _to_run(settings: TimedSettings, passed: Passed, now: float) -> list[float]:
    lateness = ON_TIME_SECONDS if settings.missed == "skip" else max(settings.max_lateness or now, ON_TIME_SECONDS)
    times = [moment for moment in passed.latest if now - moment <= lateness]
    return times if settings.missed == "all" else times[-1:]


def _record_miss(trigger: ArmedTrigger, first: float, last: float, count: int, reason: str, made_up: int = 0) -> None:
    miss = {"first": first, "last": last, "count": count, "made_up": made_up, "reason": reason}
    trigger.missed += count
    trigger.misses = [*trigger.misses, miss][-MISSES_KEPT:]
