"""Which provider an agent uses, and why."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import NamedTuple

from agentpark.core.errors import UsageError, not_found
from agentpark.core.park import Park
from agentpark.providers.chat import Provider
from agentpark.providers.completions.provider import ChatCompletions
from agentpark.providers.config import READY, ProviderConfig, api_root, provider_files, version_of

_providers: dict[tuple[Park, str], ChatCompletions] = {}


class Choice(NamedTuple):
    provider: Provider
    reason: str  # a sentence for the user


def choose_provider(park: Park, name: str | None = None) -> Choice:
    """The named provider, else the park's default, else the first that can be used, else `local`."""
    files = provider_files(park)
    if name:
        return _named(park, files, name, "it was asked for")
    if default := _default_provider(park, version_of(f"{park.root}/agentpark.toml")):
        return _named(park, files, default, "it is the default_provider in agentpark.toml")
    return _first_usable(park, files)


@lru_cache(maxsize=64)
def _default_provider(park: Park, version: object) -> str:
    return str(park.settings.get("default_provider", ""))


def _named(park: Park, files: dict[str, ProviderConfig | str], name: str, why: str) -> Choice:
    known = READY | files
    if name not in known:
        raise not_found("provider", name, known, f"Providers are files in {park.providers}.")
    config = known[name]
    if isinstance(config, str):
        raise UsageError(config)
    config = _with_environment(park, config)
    if _lacks_key(park, config):
        raise UsageError(
            f"Provider '{name}' needs a key. Set {config.api_key_env} in the environment or in {park.root / '.env'}."
        )
    return _choice(park, name, config, why)


def _first_usable(park: Park, files: dict[str, ProviderConfig | str]) -> Choice:
    # The user's own files come first, then ready files that were edited, then the ready providers as they ship.
    own = [name for name in sorted(files) if name not in READY]
    own += [name for name in READY if name in files and files[name] != READY[name]]
    passed_over = ""
    for name in own + [name for name in READY if name not in own]:
        config = files.get(name) or READY[name]
        if isinstance(config, str):
            passed_over += f" Passed over '{name}': {config}"
            continue
        if not config.auto:
            continue
        config = _with_environment(park, config)
        if not _lacks_key(park, config):
            return _choice(park, name, config, _why(name, config, name in own), passed_over)
        if name in own:
            passed_over += f" Passed over '{name}': {config.api_key_env} is not set."
    raise UsageError(f"No provider can be used. Set a key such as OPENAI_API_KEY, or name a provider.{passed_over}")


def _why(name: str, config: ProviderConfig, own: bool) -> str:
    if own:
        return f"providers/{name}.toml sets it up"
    if config.type == "local":
        return "no other provider is set up"
    return f"{config.api_key_env or 'OPENAI_BASE_URL'} is set"


def _lacks_key(park: Park, config: ProviderConfig) -> bool:
    return bool(config.api_key_env and not park.secrets.get(config.api_key_env))


def _with_environment(park: Park, config: ProviderConfig) -> ProviderConfig:
    """OPENAI_BASE_URL moves only a provider that would send OPENAI_API_KEY to OpenAI."""
    if config.type != "openai" or config.base_url or config.api_key_env != "OPENAI_API_KEY":
        return config
    if not (url := _variable(park, "OPENAI_BASE_URL")):
        return config
    try:
        changes: dict[str, str | None] = {"base_url": api_root(url.strip())}
    except ValueError as error:
        raise UsageError(f"OPENAI_BASE_URL cannot be used. {error}") from None
    if config.model == READY["openai"].model:
        changes["model"] = _variable(park, "OPENAI_MODEL") or config.model
    if _lacks_key(park, config):
        changes["api_key_env"] = None
    return config.model_copy(update=changes)


def _variable(park: Park, name: str) -> str | None:
    # Asking `secrets` first would have an ordinary setting masked.
    return os.environ.get(name) or park.secrets.get(name)


def _choice(park: Park, name: str, config: ProviderConfig, why: str, more: str = "") -> Choice:
    provider = _providers.get((park, name))
    if provider is None or provider.config != config:
        provider = _providers[park, name] = ChatCompletions(name, config, park)
    return Choice(provider, f"Using provider '{name}' ({provider.model}) because {why}.{more}")
