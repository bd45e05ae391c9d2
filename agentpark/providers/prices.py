"""What a call cost, in dollars: by the provider file, else by the data that ships with genai-prices."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from agentpark.providers.clients import on_this_machine
from agentpark.providers.config import Price, ProviderConfig

Tariff = Callable[[Mapping[str, int]], float | None]
_LISTED_AS = {"anthropic": "anthropic", "gemini": "google", "zhipu": "zhipuai"}
# Nobody can run these themselves, so whatever serves one passes on its maker's bill.
_SOLD_ONLY = re.compile(r"gpt-\d|chatgpt|o\d\b|claude-|gemini-|grok-", re.IGNORECASE)


def tariff_of(config: ProviderConfig) -> Tariff | None:
    """None if the price is unknown. This may load the price list, so call it off the event loop."""
    if config.price:
        return partial(_by_the_file, config.price)
    model, url = config.model or "", config.url
    ways: list[dict[str, Any]] = [] if on_this_machine(url) else [{"provider_api_url": url}]
    if config.type in _LISTED_AS:
        ways.append({"provider_id": _LISTED_AS[config.type]})
    elif _SOLD_ONLY.match(model):
        ways.append({})
    for way in ways:
        if _by_the_list(model, way, {"input_tokens": 1000, "output_tokens": 1000}):  # an entry may hold no price
            return partial(_by_the_list, model, way)
    return None


def cost_of(tokens: Mapping[str, int], tariff: Tariff | None) -> float | None:
    if tariff is None or "output_tokens" not in tokens or not tokens.get("input_tokens") or tokens.get("unpriced"):
        return None
    return tariff(tokens)


def _by_the_file(price: Price, tokens: Mapping[str, int]) -> float | None:
    read, written = tokens.get("cache_read_tokens", 0), tokens.get("cache_write_tokens", 0)
    searches = tokens.get("web_searches", 0)
    if searches and price.search is None:
        return None
    per_million = (
        max(tokens["input_tokens"] - read - written, 0) * price.input
        + read * (price.input if price.cached_input is None else price.cached_input)
        + written * (price.input if price.cache_write is None else price.cache_write)
        + tokens["output_tokens"] * price.output
    )
    return per_million / 1e6 + searches * (price.search or 0)


def _by_the_list(model: str, way: dict[str, Any], tokens: Mapping[str, int]) -> float | None:
    from genai_prices import Usage, calc_price

    try:
        return float(calc_price(Usage(**{k: n for k, n in tokens.items() if n}), model, **way).total_price)
    except (LookupError, ValueError):
        return None
