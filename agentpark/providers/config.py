"""Provider files: providers/<id>.toml."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, field_validator, model_validator

from agentpark.core.errors import UsageError, not_found
from agentpark.core.park import Park, read_toml

# Each type's Chat Completions route.
BASE_URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "doubao": "https://ark.cn-beijing.volces.com/api/v3",
    "zhipu": "https://open.bigmodel.cn/api/paas/v4",
}
TYPES = (*BASE_URLS, "local")
_KEY_SETTING = re.compile(r"(api[_-]?)?(key|token|secret)|authorization|password", re.IGNORECASE)
_KEY_ADVICE = 'Put the key in the park\'s .env as MY_API_KEY=..., and write api_key_env = "MY_API_KEY" here.'


class ProviderConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    type: str = "openai"
    api: Literal["chat"] = "chat"
    base_url: str | None = None
    model: str | None = None
    api_key_env: str | None = None
    auto: bool = True
    timeout: float = Field(default=600, gt=0)
    extra_body: dict[str, JsonValue] = {}

    @field_validator("type")
    @classmethod
    def _known_type(cls, value: str) -> str:
        if value.lower() not in TYPES:
            raise not_found("provider type", value, TYPES, 'Any compatible server is "openai" with a base_url.')
        return value.lower()

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, value: str) -> str:
        return api_root(value)

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, value: str) -> str:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", value):
            raise ValueError(f"This takes a variable's name in capitals, not the key itself. {_KEY_ADVICE}")
        return value

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.type == "local":
            if self.base_url or self.api_key_env:
                raise ValueError('"local" starts its own server. For one that you run, write type = "openai".')
        elif not self.model:
            raise ValueError('It names no model. Add model = "...".')
        elif not self.base_url and not self.api_key_env:
            raise ValueError(f"It needs a base_url or a key. {_KEY_ADVICE}")
        return self


def api_root(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise UsageError("Write a full address, such as http://127.0.0.1:8080/v1.")
    if parts.username or parts.password or parts.query:
        raise UsageError(f"The address may hold no password or query. {_KEY_ADVICE}")
    return url.rstrip("/").removesuffix("/chat/completions")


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
    "ollama": ProviderConfig(base_url="http://127.0.0.1:11434/v1", model="qwen3", auto=False),
    "local": ProviderConfig(type="local"),
}


def provider_files(park: Park) -> dict[str, ProviderConfig | str]:
    """Each provider file by id: its settings, or what is wrong with it. Only changed files are read again."""
    try:
        entries = list(os.scandir(park.providers))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return {
        entry.name[:-5]: _read(entry.path, version_of(entry.path))
        for entry in entries
        if entry.name.lower().endswith(".toml") and not entry.name.startswith((".", "_"))
    }


def version_of(path: str) -> tuple[int, int, int] | None:
    """Something that changes whenever the file does; None if there is no file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


@lru_cache(maxsize=1024)
def _read(path: str, version: object) -> ProviderConfig | str:
    try:
        settings = read_toml(Path(path))
    except UsageError as error:
        return str(error)
    try:
        return ProviderConfig.model_validate(settings)
    except ValidationError as error:
        return f"{path}: {' '.join(map(_explain, error.errors()))}"


def _explain(problem: Any) -> str:
    """Pydantic's own text is not used, because it quotes the value, which may be a key."""
    setting = str(problem["loc"][0]) if problem["loc"] else ""
    if problem["type"] == "extra_forbidden":
        if _KEY_SETTING.fullmatch(setting):
            return f"A key may not stand in a provider file, so remove '{setting}'. {_KEY_ADVICE}"
        return str(not_found("setting", setting, ProviderConfig.model_fields))
    reason = str(problem["msg"]).removeprefix("Value error, ").rstrip(".")
    return f"{setting}: {reason}." if setting else f"{reason}."
