"""Holds paid work to the budgets of its nodes, its run, the day and its visitor."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import Any

from agentpark.core.budget import Budget, PaidSettings, checked, park_budgets, read_budget
from agentpark.core.errors import AgentParkError
from agentpark.engine.context import Context
from agentpark.engine.loop import engine, resolve
from agentpark.engine.scope import Scope
from agentpark.store.spending import Account

UNPRICED_TOKENS = 200_000  # what a yes allows when a budget in dollars meets calls with no price
# The steps that queue behind the one that is asking, for each execution and request.
_queues: dict[tuple[object, str], list[asyncio.Future[None]]] = {}


class BudgetReached(AgentParkError):
    """A limit was reached, and the owner said not to go on."""

    retryable = False


async def check_budgets(ctx: Context[Any]) -> None:
    """Await this before each paid call, and report the call with `ctx.spend`. At a limit it asks the owner."""
    # A request from before a restart is seen through, even if the budget has room again.
    while reached := ctx.state.get("budget") or _first_reached(ctx):
        ctx.remember(budget=reached)
        approved = await _ask_once(ctx, reached["key"], f"{reached['reason']} {reached['offer']}")
        if approved:
            ctx.store.spending.renew(Account(*reached["account"]), reached["number"])
        ctx.remember(budget=None)
        if not approved:
            raise BudgetReached(f"{reached['reason']} You chose to stop. Resume the run to be asked again.")


def _budgets(ctx: Context[Any]) -> Iterator[tuple[str, Account, Budget]]:
    defaults, run = park_budgets(ctx.park), ctx.run
    scope: Scope | None = ctx
    while scope:
        if isinstance(scope, Context) and isinstance(scope.settings, PaidSettings):
            own = checked(scope.settings.budget)
            yield scope.path, Account(run.key, scope.path), read_budget(own) if own else defaults["node"]
        scope = scope.parent
    own = ctx.store.spending.run_budget(run.key)
    yield "This run", Account(run.key), read_budget(own) if own else defaults["run"]
    midnight = datetime.combine(date.today(), time()).timestamp()
    if run.conversation.startswith("visitor-"):
        yield f"Today, {run.conversation}", Account(since=midnight, conversation=run.conversation), defaults["visitor"]
    yield "Today, this park", Account(since=midnight), defaults["day"]


def _first_reached(ctx: Context[Any]) -> dict[str, Any] | None:
    spending = ctx.store.spending
    for who, account, budget in _budgets(ctx):
        spent = spending.spent(account)
        is_blind = budget.dollars is not None and budget.tokens is None and spent.unpriced_tokens > 0
        if not (is_blind or _covers(budget, spent.dollars, spent.tokens)):
            continue
        number, before = spending.renewal(account.id)
        if _covers(budget, spent.dollars - before.dollars, spent.tokens - before.tokens) and (
            any(budget) or not number
        ):
            dollars = f"{'at least ' * bool(spent.unpriced_tokens)}${spent.dollars:.4f}"
            cost = "an unknown cost" if spent.unpriced_tokens and not spent.dollars else dollars
            reason = f"{who} has used {spent.tokens:,.0f} tokens for {cost}, on a budget of {budget}."
            offer = "Allow that budget again?" if any(budget) else "Go on without this limit?"
        elif is_blind and (not number or spent.unpriced_tokens - before.unpriced_tokens >= UNPRICED_TOKENS):
            reason = (
                f"{who} has a budget of {budget}, but has made calls whose price is unknown. "
                "Give the provider a price, or the budget a limit in tokens."
            )
            offer = f"Allow {UNPRICED_TOKENS:,} more unpriced tokens?"
        else:
            continue
        key = f"budget {account.id} {number} {ctx.run.retry_before}"
        return {"key": key, "account": account, "number": number + 1, "reason": reason, "offer": offer}
    return None


def _covers(budget: Budget, dollars: float, tokens: float) -> bool:
    return (budget.dollars is not None and round(dollars, 9) >= budget.dollars) or (
        budget.tokens is not None and tokens >= budget.tokens
    )


async def _ask_once(ctx: Context[Any], key: str, question: str) -> bool:
    """One request serves all the steps of a run that reach the same limit."""
    place = (ctx.execution, key)
    while place in _queues:
        _queues[place].append(turn := engine.loop.create_future())
        await ctx.wait_for(turn)
    _queues[place] = []
    try:
        first = ctx.store.requests.asker(ctx.run.key, key)
        answer = await ctx.ask(question, kind="budget", choices=("approve", "reject"), key=key, path=first)
    finally:
        for turn in _queues.pop(place):
            resolve(turn)
    return answer is not None and answer.choice == "approve"
