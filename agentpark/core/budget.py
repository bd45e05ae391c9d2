"""Budgets as people write them, and a park's defaults."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from pydantic import Field, field_validator

from agentpark.core import contract
from agentpark.core.errors import UsageError, not_found
from agentpark.core.files import stamp_of
from agentpark.core.park import Park

DEFAULTS = {
    "node": "$5 or 10M tokens",
    "run": "$10 or 20M tokens",
    "day": "$25 or 100M tokens",
    "visitor": "$1 or 1M tokens",
}
_LARGEST_BARE = 1000  # a larger number without a unit was probably meant as tokens
_AMOUNT = re.compile(r"(\$)?\s*((?:[1-9]\d{0,2}(?:,\d{3})+|[\d_]*)\.?\d*)\s*([km])?\s*(tokens?|dollars?|usd|\$)?")


class Budget(NamedTuple):
    """It is reached when either amount is. None is no limit."""

    dollars: float | None = None
    tokens: int | None = None

    def __str__(self) -> str:
        dollars = [] if self.dollars is None else [f"${self.dollars:g}"]
        tokens = [] if self.tokens is None else [f"{self.tokens:,} tokens"]
        return " or ".join(dollars + tokens) or "unlimited"


@lru_cache(maxsize=256)
def read_budget(written: str) -> Budget:
    """From "0.5" or "$0.50", "200k tokens", both joined by "or", or "unlimited"."""
    text, amounts = written.strip().lower(), {}
    if text == "unlimited":
        return Budget()
    wrong = UsageError(f"'{written}' is not a clear budget. Write '$0.50', '200k tokens', or both joined by 'or'.")
    for part in re.split(r"\s+or\s+", text):
        if not (found := _AMOUNT.fullmatch(part)) or not re.search(r"\d", found[2]):
            raise wrong
        sign, digits, scale, unit = found.groups("")
        amount = float(re.sub("[,_]", "", digits)) * {"": 1, "k": 1e3, "m": 1e6}[scale]
        kind = "tokens" if unit.startswith("token") else "dollars"
        if kind in amounts or (sign and kind == "tokens") or (not (sign or unit) and amount >= _LARGEST_BARE):
            raise wrong
        amounts[kind] = amount
    return Budget(amounts.get("dollars"), int(amounts["tokens"]) if "tokens" in amounts else None)


def checked(budget: float | str | None) -> str | None:
    """A budget as the text that `read_budget` takes. A wrong one raises."""
    if budget is None:
        return None
    text = f"{budget:f}" if isinstance(budget, float) else str(budget)
    read_budget(text)
    return text


class PaidSettings(contract.Settings):
    """The settings of a node type that calls `check_budgets`."""

    budget: float | str | None = Field(
        None, description="What it may spend before it asks you: dollars, or text such as '200k tokens'."
    )

    @field_validator("budget")
    @classmethod
    def _is_readable(cls, budget: float | str | None) -> float | str | None:
        checked(budget)
        return budget


def park_budgets(park: Park) -> dict[str, Budget]:
    """The defaults, under the [budget] table of agentpark.toml."""
    return _park_budgets(park, stamp_of(f"{park.root}/agentpark.toml"))


@lru_cache(maxsize=64)
def _park_budgets(park: Park, version: object) -> dict[str, Budget]:
    given = park.settings.get("budget", {})
    if not isinstance(given, dict):
        raise UsageError('`budget` in agentpark.toml is a table. Write [budget], and below it day = "$25".')
    for name in given.keys() - DEFAULTS.keys():
        raise not_found("budget in agentpark.toml", name, DEFAULTS)
    return {name: read_budget(checked(written) or "") for name, written in (DEFAULTS | given).items()}
