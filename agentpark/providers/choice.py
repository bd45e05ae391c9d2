"""Which provider an agent uses, and why."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from agentpark.core.errors import UsageError, not_found
from agentpark.core.files import stamp_of
from agentpark.core.park import Park
from agentpark.providers.config import READY, ProviderConfig, api_root, known_mode, provider_files
from agentpark.providers.provider import Service

_providers: dict[tuple[Park, str], Service] = {}


class Choice(NamedTuple):
    provider: Service
    reason: str  # a sentence for the user


def choose_provider(park: Park, name: str | None = None, *, mode: str = "chat", features: Sequence[str] = ()) -> Choice:
    """The named provider, else the park's default, else the first that can be used: one with the mode and features."""
    files, needs = provider_files(park), (known_mode(mode), *features)
    if name:
        choice = _named(park, files, name, "it was asked for")
        choice.provider.require(needs)
        return choice
    if default := _default_provider(park, stamp_of(f"{park.root}/agentpark.toml")):
        config = files.get(default) or READY.get(default)
        # A default that cannot do this kind of work at all is passed over; one that lacks a feature is not.
        if not isinstance(config, ProviderConfig) or needs[0] in config.abilities.modes:
            choice = _named(park, files, default, "it is the default_provider in agentpark.toml")
            choice.provider.require(needs)
            return choice
    choice = _first_usable(park, files, needs[0])
    choice.provider.require(needs)
    return choice


def provider_named(park: Park, name: str) -> Service:
    """A provider, whatever its modes."""
    return _named(park, provider_files(park), name, "it was asked for").provider


def known_providers(park: Park) -> dict[str, ProviderConfig | str]:
    """The ready providers and the park's own, each with its settings or what is wrong with it."""
    known: dict[str, ProviderConfig | str] = READY | provider_files(park)
    for name, config in known.items():
        try:
            known[name] = config if isinstance(config, str) else _with_environment(park, config)
        except UsageError as error:
            known[name] = str(error)
    return known


class _Peers(NamedTuple):
    park: Park

    def named(self, name: str) -> Service:
        return provider_named(self.park, name)

    def offer(self, needs: Sequence[str]) -> str:
        able = [
            f"{name} (set {config.api_key_env})" if lacks_key(self.park, config) else name
            for name, config in known_providers(self.park).items()
            if isinstance(config, ProviderConfig) and not config.abilities.lacking(tuple(needs))
        ]
        own = "If the model does have it, list it under modes or features in its provider file."
        return f"Use one that has: {', '.join(able)}. {own}" if able else f"No provider has all that is needed. {own}"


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
    if lacks_key(park, config):
        raise UsageError(
            f"Provider '{name}' needs a key. Set {config.api_key_env} in the environment or in {park.root / '.env'}."
        )
    return _choice(park, name, config, why)


def _first_usable(park: Park, files: dict[str, ProviderConfig | str], mode: str) -> Choice:
    # The user's own files come first, then ready files that were edited, then the ready providers as they ship.
    own = [name for name in sorted(files) if name not in READY]
    own += [name for name in READY if name in files and files[name] != READY[name]]
    passed_over = ""
    for name in own + [name for name in READY if name not in own]:
        config = files.get(name) or READY[name]
        if isinstance(config, str):
            passed_over += f" Passed over '{name}': {config}"
            continue
        config = _with_environment(park, config) if config.auto else config
        if not config.auto or mode not in config.abilities.modes:
            continue
        if not lacks_key(park, config):
            return _choice(park, name, config, _why(name, config, name in own), passed_over)
        if name in own:
            passed_over += f" Passed over '{name}': {config.api_key_env} is not set."
    raise UsageError(f"No provider that is set up has the mode {mode}. {_Peers(park).offer([mode])}{passed_over}")


def _why(name: str, config: ProviderConfig, own: bool) -> str:
    if own:
        return f"providers/{name}.toml sets it up"
    if config.type == "local":
        return "no other provider is set up"
    return f"{config.api_key_env or 'OPENAI_BASE_URL'} is set"


def lacks_key(park: Park, config: ProviderConfig) -> bool:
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
    if lacks_key(park, config):
        changes["api_key_env"] = None
    return config.changed(**changes)


def _variable(park: Park, name: str) -> str | None:
    # Asking `secrets` first would have an ordinary setting masked.
    return os.environ.get(name) or park.secrets.get(name)


def _choice(park: Park, name: str, config: ProviderConfig, why: str, more: str = "") -> Choice:
    provider = _providers.get((park, name))
    if provider is None or (provider.config is not config and provider.config != config):
        provider = _providers[park, name] = Service(name, config, park, _Peers(park))
    return Choice(provider, f"Using provider '{name}' ({provider.model}) because {why}.{more}")
