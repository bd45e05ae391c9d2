"""What was spent, for every surface."""

from __future__ import annotations

from datetime import date, datetime, time, timedelta
from typing import Any

from agentpark.core.errors import UsageError, not_found
from agentpark.core.park import Park
from agentpark.store import Store
from agentpark.store.spending import GROUPS


def spending(
    park: Park, by: str = "day", *, days: int | None = None, graph: str | None = None, run: str | None = None
) -> list[dict[str, Any]]:
    """Tokens and cost for each day, graph, provider, model, conversation, run or step. `days` counts today.

    Where a call had no price, `cost` is None, and `known_cost` is that of the other calls.
    """
    if by not in GROUPS:
        raise not_found("grouping", by, GROUPS)
    if days is not None and not 0 < days <= 10_000:
        raise UsageError("`days` is from 1 to 10,000. Leave it out for all time.")
    store = Store.of(park)
    since = datetime.combine(date.today() - timedelta(days - 1), time()).timestamp() if days else None
    totals = store.spending.totals(by, since=since, graph=graph, run=store.runs.get(run).key if run else None)
    return [
        {
            by: total.name,
            **total.usage.to_json(),
            "known_cost": total.known_cost,
            "unpriced_calls": total.unpriced_calls,
        }
        for total in totals
    ]
