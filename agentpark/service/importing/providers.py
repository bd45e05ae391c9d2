"""Original providers as provider files, with their keys in .env."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

import tomlkit

from agentpark.providers.abilities import mode_named
from agentpark.providers.config import parsed
from agentpark.service.importing.source import Json, Source
from agentpark.service.importing.target import Target

_FILES = ("modelProvider.json", "moduleProvider.json")  # the later format first
_PLAIN = {
    "base_url": "base_url",
    "model": "model",
    "image_model": "image_model",
    "video_model": "video_model",
    "public_base_url": "public_base_url",
    **{
        f"{who}poll_interval_sec": "poll_interval" for who in ("", "video_", "wan_animate_mix_", "video_change_person_")
    },
}
_BODY = ("do_sample", "tool_stream", "response_format", "request_id", "user_id")
_SEARCH = {
    "web_search_max_keyword": "max_keyword",
    "web_search_limit": "limit",
    "web_search_sources": "sources",
    "web_search_tool_type": "type",
    "web_search_context_size": "search_context_size",
    "web_search_user_location": "user_location",
}
_VIDEO = (
    "resolution ratio duration seed camera_fixed generate_audio watermark return_last_frame callback_url "
    "service_tier execution_expires_after safety_identifier"
)
# Defaults of a provider that are settings of a node here, by the node's type.
_OF_NODES = {
    "Agent": {
        "reasoning_effort": "reasoning_effort",
        "thinking": "thinking",
        "max_tokens": "max_tokens",
        "max_retries": "retries",
        "tool_result_submission_max_chars": "max_result_chars",
    },
    "ImageGeneration": {"image_size": "image_size"},
    "VideoGeneration": {prefix + name: name for name in _VIDEO.split() for prefix in ("", "video_")},
    "VideoChangePerson": {
        prefix + name: name
        for name in ("mode", "check_image")
        for prefix in ("wan_animate_mix_", "video_change_person_")
    },
    "ModelGeneration": {"tier": "tier"},
}


@dataclass
class Provider:
    name: str
    defaults: dict[str, Json] = field(default_factory=dict)  # by node type


def import_providers(source: Source, target: Target) -> dict[str, Provider]:
    """By their original ids."""
    found: dict[str, Provider] = {}
    for name in _FILES:
        file = source.root / "config" / name
        config = source.read(file) or {}
        entries = config.pop("providers", {})
        if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
            source.damage(file, '"providers" is not an object of objects.')
            continue
        keys = (source.read(source.root / ".env" / "apiKey.json") or {}) if entries and name == _FILES[0] else None
        shared = {key: config.pop(key) for key in list(config) if snake_case(key) == "public_base_url"}
        if config:
            source.note(file, f"These settings were not carried over: {', '.join(config)}.")
        named = {str(entry.get("apiKey") or entry.get("api_key")).strip() for entry in entries.values()}
        if unused := [key for key in keys or () if key not in named]:
            source.note(".env/apiKey.json", f"No provider names these, so they were left: {', '.join(unused)}.")
        for id, entry in entries.items():
            if id in found:
                source.note(file, f"Provider '{id}' was taken from {_FILES[0]} instead.")
            elif provider := _import(source, target, id, shared | entry, keys):
                found[id] = provider
    return found


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _import(source: Source, target: Target, id: str, entry: Json, keys: Json | None) -> Provider | None:
    where, spelled = f"provider {id}", {snake_case(key): key for key in entry}
    given = {snake_case(key): value for key, value in entry.items() if value not in (None, "", [], {})}
    name = re.sub(r"[^\w.-]+", "_", id).strip("._-")[:50] or "provider"
    key = str(given.pop("api_key", "")).strip()
    settings = _protocol(source, where, given)
    if key:
        settings["api_key_env"] = target.keep_key(id, key if keys is None else str(keys.get(key, "")).strip(), where)
    settings |= {new: given.pop(old) for old, new in _PLAIN.items() if old in given}
    if re.fullmatch(r"[1-9]\d{0,9}(\.\d+)?", str(given.get("timeout_ms"))):
        settings["timeout"] = float(given.pop("timeout_ms")) / 1000
    settings["extra_body"] = {old: _as_meant(given.pop(old)) for old in _BODY if old in given}
    settings["web_search"] = {new: _as_meant(given.pop(old)) for old, new in _SEARCH.items() if old in given}
    defaults = {kind: {new: given[old] for old, new in row.items() if old in given} for kind, row in _OF_NODES.items()}
    moved = [old for old in given if any(old in row for row in _OF_NODES.values())]
    if moved:
        source.note(where, f"Now set on each imported node that uses it: {', '.join(spelled[old] for old in moved)}.")
    if left := [spelled[old] for old in given if old not in moved]:
        source.note(where, f"These settings have no counterpart, and were not carried over: {', '.join(left)}.")
    settings = {key: value for key, value in settings.items() if value not in ({}, [])}
    try:
        problem, text = parsed(settings), target.park.secrets.mask(tomlkit.dumps(settings))
    except (tomlkit.exceptions.TOMLKitError, RecursionError):
        problem, text = "A setting holds a value, such as null, that a provider file cannot.", ""
    if isinstance(problem, str):
        source.note(where, f"It was not carried over. {problem}")
        return None
    pattern = "providers/{}.toml"
    return Provider(target.place(pattern, id, name, lambda name: {pattern.format(name): text.encode()}), defaults)


def _protocol(source: Source, where: str, given: Json) -> Json:
    """The type, API and modes. "doubao" stood for any Chat Completions server, and for Wan."""
    kind, url = str(given.pop("type", "")).strip().lower(), str(given.get("base_url", "")).lower()
    listed = given.pop("supportmode", None) or given.pop("support_mode", [])
    names = [str(name) for name in (listed if isinstance(listed, list) else [listed])]
    modes = list(dict.fromkeys(filter(None, map(mode_named, names))))
    if unknown := [name for name in names if not mode_named(name)]:
        source.note(where, f"These modes are unknown here: {', '.join(unknown)}.")
    responses = _as_meant(given.pop("responses_api", False)) is True
    if kind == "doubao":
        needs_ark = {"image_generation", "video_generation"} & set(modes) or given.keys() & {*_SEARCH, "video_model"}
        if modes == ["video_change_person"] or "/services/aigc/" in url:
            kind = "dashscope"
            if url:
                given["base_url"] = str(given["base_url"]).partition("/services/")[0]
        elif url and not ("volces.com" in url or "bytepluses.com" in url or needs_ark or responses):
            return {"type": "openai", "api": "chat", "modes": modes}
    api = {"api": "responses"} if kind == "openai" or (kind == "doubao" and responses) else {}
    return {"type": "anthropic" if kind == "claude" else kind, **api, "modes": modes}


def _as_meant(value: Any) -> Any:
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value
