"""Provider files: providers/<id>.toml."""

from __future__ import annotations

import os
import re
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from agentpark.core.errors import UsageError, not_found
from agentpark.core.files import stamp_of
from agentpark.core.park import Park, read_toml
from agentpark.providers.abilities import BASE_URLS, CHAT_MODES, FEATURES, MODES, Abilities, abilities_of, mode_named

TYPES = (*BASE_URLS, "local")
_KEY_SETTING = re.compile(r"(api[_-]?)?(key|token|secret)|authorization|password", re.IGNORECASE)
_KEY_ADVICE = 'Put the key in the park\'s .env as MY_API_KEY=..., and write api_key_env = "MY_API_KEY" here.'


class Price(BaseModel):
    """Dollars for a million tokens, and for one search."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)
    search: float | None = Field(default=None, ge=0)


class ProviderConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    type: str = "openai"
    api: Literal["chat", "responses"] | None = None
    base_url: str | None = None
    model: str | None = None
    api_key_env: str | None = None
    auto: bool = True
    timeout: float = Field(default=600, gt=0)
    extra_body: dict[str, JsonValue] = {}
    web_search: dict[str, JsonValue] = {}
    modes: tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None
    concurrency: int | None = Field(default=None, ge=1)
    fallback: tuple[str, ...] = ()
    price: Price | None = None
    image_model: str | None = None
    video_model: str | None = None
    job_price: dict[str, NonNegativeFloat] = {}  # dollars, by mode
    poll_interval: float | None = Field(default=None, gt=0)
    public_base_url: str | None = None

    @cached_property
    def abilities(self) -> Abilities:
        return abilities_of(self)

    @property
    def url(self) -> str:
        """The API's root."""
        compatible_route = "/openai" if (self.type, self.api) == ("gemini", "chat") else ""
        return self.base_url or BASE_URLS.get(self.type, "") + compatible_route

    def changed(self, **changes: object) -> ProviderConfig:
        return ProviderConfig.model_validate(self.model_dump(exclude_none=True) | changes)

    @field_validator("modes", "features", "fallback", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("modes")
    @classmethod
    def _known_modes(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(known_mode, names))

    @field_validator("features")
    @classmethod
    def _known_features(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in names if name.lower() not in FEATURES]:
            raise not_found("feature", unknown[0], FEATURES)
        return tuple(name.lower() for name in names)

    @field_validator("type")
    @classmethod
    def _known_type(cls, value: str) -> str:
        if value.lower() not in TYPES:
            raise not_found("provider type", value, TYPES, 'Any compatible server is "openai" with a base_url.')
        return value.lower()

    @field_validator("job_price")
    @classmethod
    def _prices_by_mode(cls, prices: dict[str, float]) -> dict[str, float]:
        return {known_mode(name): price for name, price in prices.items()}

    @field_validator("base_url", "public_base_url")
    @classmethod
    def _plain_url(cls, value: str) -> str:
        return api_root(value)

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", value):
            raise ValueError(f"This takes a variable's name in capitals, not the key itself. {_KEY_ADVICE}")
        return value

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.type == "local":
            if self.base_url or self.api_key_env:
                raise ValueError('"local" starts its own server. For one that you run, write type = "openai".')
        elif not self.model and set(self.abilities.modes) & set(CHAT_MODES):
            raise ValueError('It names no model. Add model = "...".')
        elif not self.base_url and not self.api_key_env:
            raise ValueError(f"It needs a base_url or a key. {_KEY_ADVICE}")
        return self


def known_mode(name: str) -> str:
    if mode := mode_named(name):
        return mode
    raise not_found("mode", name, MODES)


def api_root(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise UsageError("Write a full address, such as http://127.0.0.1:8080/v1.")
    if parts.username or parts.password or parts.query:
        raise UsageError(f"The address may hold no password or query. {_KEY_ADVICE}")
    return url.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")


# What a park has even without files, in order of preference. The files in providers/ say the same.
READY = {
    "openai": ProviderConfig(model="gpt-5.4-mini", api_key_env="OPENAI_API_KEY"),
    "anthropic": ProviderConfig(type="anthropic", model="claude-sonnet-5", api_key_env="ANTHROPIC_API_KEY"),
    "gemini": ProviderConfig(type="gemini", model="gemini-3.8-flash", api_key_env="GEMINI_API_KEY"),
    "deepseek": ProviderConfig(
        base_url="https://api.deepseek.com", model="deepseek-v4-flash", api_key_env="DEEPSEEK_API_KEY"
    ),
    "openrouter": ProviderConfig(
        base_url="https://openrouter.ai/api/v1", model="openrouter/auto", api_key_env="OPENROUTER_API_KEY"
    ),
    "doubao": ProviderConfig(type="doubao", model="doubao-seed-2-0-lite-260428", api_key_env="ARK_API_KEY"),
    "zhipu": ProviderConfig(type="zhipu", model="glm-5.2", api_key_env="ZHIPUAI_API_KEY"),
    "dashscope": ProviderConfig(type="dashscope", model="wan2.2-animate-mix", api_key_env="DASHSCOPE_API_KEY"),
    "hyper3d": ProviderConfig(type="hyper3d", api_key_env="HYPER3D_API_KEY"),
    "ollama": ProviderConfig(
        base_url="http://127.0.0.1:11434/v1", model="qwen3", auto=False, price=Price(input=0, output=0)
    ),
    "local": ProviderConfig(type="local"),
}


def provider_files(park: Park) -> dict[str, ProviderConfig | str]:
    """Each provider file by id: its settings, or what is wrong with it. Only changed files are read again."""
    try:
        entries = list(os.scandir(park.providers))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return {
        entry.name[:-5]: _read(entry.path, stamp_of(entry.path))
        for entry in entries
        if entry.name.lower().endswith(".toml") and not entry.name.startswith((".", "_"))
    }


@lru_cache(maxsize=1024)
def _read(path: str, version: object) -> ProviderConfig | str:
    try:
        settings = read_toml(Path(path))
    except UsageError as error:
        return str(error)
    config = parsed(settings)
    return f"{path}: {config}" if isinstance(config, str) else config


def parsed(settings: dict[str, Any]) -> ProviderConfig | str:
    """A provider's settings, or what is wrong with them."""
    try:
        return ProviderConfig.model_validate(settings)
    except ValidationError as error:
        return " ".join(map(_explain, error.errors()))


_PRICES = [f"price.{name}" for name in Price.model_fields]


def _explain(problem: Any) -> str:
    """Pydantic's own text is not used, because it quotes the value, which may be a key."""
    setting = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        if _KEY_SETTING.fullmatch(setting):
            return f"A key may not stand in a provider file, so remove '{setting}'. {_KEY_ADVICE}"
        names = [*ProviderConfig.model_fields, *_PRICES]
        return str(not_found("setting", setting, [name for name in names if sorted(name) == sorted(setting)] or names))
    reason = str(problem["msg"]).removeprefix("Value error, ").rstrip(".")
    return f"{setting}: {reason}." if setting else f"{reason}."
