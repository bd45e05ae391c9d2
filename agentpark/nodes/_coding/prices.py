"""What the tokens of a CLI that reports no dollars would cost at its maker's list price."""

from __future__ import annotations

from agentpark.coding.drivers.turn import Spent
from agentpark.providers.abilities import BASE_URLS
from agentpark.providers.config import ProviderConfig
from agentpark.providers.prices import cost_of, tariff_of

_PROVIDER_TYPES = {"claude": "anthropic", "codex": "openai", "gemini": "gemini"}
_SHORT_PROMPT = 100_000  # tokens


def list_price(agent: str, spent: Spent) -> float | None:
    """None for a model that is not listed. This may load the price list, so call it off the event loop."""
    if not spent.model:
        return None
    # The sum of many calls must not be charged at the rate of one very long prompt.
    calls = spent.input_tokens // _SHORT_PROMPT + 1
    tokens = {name: getattr(spent, name) // calls for name in ("input_tokens", "output_tokens", "cache_read_tokens")}
    maker = _PROVIDER_TYPES[agent]
    each = cost_of(tokens, tariff_of(ProviderConfig(type=maker, base_url=BASE_URLS[maker], model=spent.model)))
    return each and each * calls
