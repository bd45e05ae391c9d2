"""Cost and failures by day, graph and model."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from agentpark.core.errors import UsageError
from agentpark.core.park import Park
from agentpark.store import Store
from agentpark.store.history import SLOT_SECONDS, Spend

MOST_DAYS = 366
SETTLED_SECONDS = 3600  # spending older than this is all in the store


class _Group:
    def __init__(self) -> None:
        self.spend = Spend()
        self.counts: Counter[str] = Counter()

    def to_json(self, name: str, *counted: str) -> dict[str, Any]:
        return {"name": name, **self.spend.to_json(), **{key: self.counts[key] for key in counted}}


def trends(park: Park, *, days: int = 30, graph: str | None = None, zone: str | None = None) -> dict[str, Any]:
    """`days` counts today, in the time `zone` or this machine's. Where a call had no price, `cost` is None."""
    if not 0 < days <= MOST_DAYS:
        raise UsageError(f"`days` is from 1 to {MOST_DAYS}. Choose a number in between.")
    store, place = Store.of(park), _zone(zone)
    today = datetime.now(place).date()
    dates = [today - timedelta(back) for back in range(days - 1, -2, -1)]
    midnights = [datetime.combine(day, datetime.min.time(), place).timestamp() for day in dates]
    since, settled = midnights[0], max(midnights[0], (time.time() // SETTLED_SECONDS - 1) * SETTLED_SECONDS)
    total, by_day, by_graph, by_model = _Group(), *(defaultdict[str, _Group](_Group) for _ in range(3))
    recent = _spending(store, settled, midnights[-1], place)
    for (day, name, model), spend in (*_settled_spending(store, since, settled, place).items(), *recent.items()):
        for group in (total, by_day[day], by_graph[name], by_model[model]) if graph in (None, name) else ():
            group.spend = group.spend.plus(spend)
    for slot, name, runs, failed in store.history.runs_by_slot(since):
        for group in (total, by_day[_day_of(slot, place)], by_graph[name]) if graph in (None, name) else ():
            group.counts["runs"] += runs
            group.counts["failed"] += failed
    for name, model, failed in store.history.failed_turns(since):
        if graph in (None, name):
            by_model[model].counts["failed"] += failed
    return {
        "total": total.to_json("", "runs", "failed"),
        "days": [by_day[str(day)].to_json(str(day), "runs", "failed") for day in dates[:-1]],
        "graphs": [group.to_json(name, "runs", "failed") for name, group in sorted(by_graph.items())],
        "models": [group.to_json(name, "failed") for name, group in sorted(by_model.items())],
    }


def _spending(store: Store, since: float, until: float, place: tzinfo | None) -> dict[tuple[str, str, str], Spend]:
    """By day, graph and model."""
    parts = defaultdict(list)
    for slot, graph, model, spend in store.history.spend_by_slot(since, until):
        parts[_day_of(slot, place), graph, model].append(spend)
    return {key: Spend._make(map(sum, zip(*spent, strict=True))) for key, spent in parts.items()}


_settled_spending = lru_cache(maxsize=8)(_spending)


@lru_cache(maxsize=4096)
def _day_of(slot: int, place: tzinfo | None) -> str:
    return datetime.fromtimestamp(slot * SLOT_SECONDS, place).date().isoformat()


def _zone(name: str | None) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise UsageError(f"'{name}' is not a time zone. Use a name such as Europe/Paris.") from None
