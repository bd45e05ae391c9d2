"""The park's settings as sections of JSON. They are saved as TOML, comments kept, and no secret is ever given back."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from agentpark.core.contract import validated
from agentpark.core.errors import UsageError, not_found
from agentpark.core.files import read_text, write_atomically
from agentpark.core.limits import Limits
from agentpark.core.park import Park, read_toml
from agentpark.providers.config import READY, provider_files
from agentpark.service.providers import add_provider, change_provider, remove_provider
from agentpark.service.telemetry import Telemetry
from agentpark.service.trash import keep_in_trash

Json = dict[str, Any]
HIDDEN = "‹hidden›"
_LABELS = {"module-provider": "Providers", "defaults": "Defaults", "companion": "Companion"}
_SECRET_SETTING = re.compile(r"(^|[_-])(api[_-]?key|key|token|secret|password|authorization)$", re.IGNORECASE)
_PROVIDER_SPELLINGS = {"apiKey": "api_key", "baseUrl": "base_url", "supportmode": "modes"}
_saving = threading.Lock()


def list_sections(park: Park) -> list[Json]:
    return [
        {"id": id, "label": label, "path": str(_path(park, id)), "filename": _path(park, id).name}
        for id, label in _LABELS.items()
    ]


def read_section(park: Park, id: str) -> Json:
    park.secrets.refresh()
    data = _redacted(park, _data(park, id))
    content = json.dumps(data, indent=2, ensure_ascii=False, default=str)
    about = {"section": id, "label": _LABELS[id], "path": str(_path(park, id))}
    return about | {"content": content, "data": json.loads(content)}


def write_section(park: Park, id: str, content: str) -> Json:
    """Replace a section. A provider's `api_key` goes to .env; a value that was read as hidden stays as it is."""
    try:
        given = json.loads(content.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"That is not JSON: {error}. Mend it and save again.") from None
    with _saving:
        before = _data(park, id)
        if not isinstance(given, dict):
            raise UsageError("A section is a JSON object. Write it between { and }.")
        data = _restored(given, before, _redacted(park, before))
        if id == "module-provider":
            _save_providers(park, data.get("providers"), before["providers"])
        else:
            _save_settings(park, id, data)
    return read_section(park, id)


def allowed_hosts(settings: Json) -> list[str]:
    hosts = settings.get("allowed_hosts", [])
    if not (isinstance(hosts, list) and all(isinstance(host, str) for host in hosts)):
        raise UsageError('allowed_hosts is a list of names. Write allowed_hosts = ["pc.example"].')
    return hosts


def _path(park: Park, id: str) -> Path:
    return park.providers if id == "module-provider" else park.root / "agentpark.toml"


def _data(park: Park, id: str) -> Json:
    if id not in _LABELS:
        raise not_found("section", id, _LABELS)
    if id == "module-provider":  # a broken file is left alone; the list of providers says what is wrong with it
        sound = [name for name, config in sorted(provider_files(park).items()) if not isinstance(config, str)]
        return {"providers": {name: read_toml(park.providers / f"{name}.toml") for name in sound}}
    settings = park.settings
    companion = settings.pop("companion", {})
    return companion if id == "companion" else settings


def _redacted(park: Park, value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _redacted(park, item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_redacted(park, item, key) for item in value]
    if isinstance(value, str):
        return HIDDEN if value and _SECRET_SETTING.search(key) else park.secrets.mask(value)
    return value


def _restored(given: Any, before: Any, shown: Any) -> Any:
    """What was left as it was shown is what it was. TOML has no null, so a null unsets."""
    if given == shown:
        return before
    if isinstance(given, dict):
        old, seen = (before, shown) if isinstance(before, dict) else ({}, {})
        return {key: _restored(item, old.get(key), seen.get(key)) for key, item in given.items() if item is not None}
    if isinstance(given, list):
        items, as_shown = (before, shown) if isinstance(before, list) else ([], [])
        pairs = [*zip(items, as_shown, strict=True), *[(None, None)] * len(given)]
        return [
            items[as_shown.index(item)] if item in as_shown else _restored(item, *pair)
            for item, pair in zip(given, pairs, strict=False)
        ]
    if isinstance(given, str) and (given == HIDDEN or "‹secret " in given):
        raise UsageError("A hidden value was moved or changed. Type the value itself, or put it back as it was.")
    return given


def _save_settings(park: Park, id: str, data: Json) -> None:
    companion = data if id == "companion" else _data(park, "companion")
    settings = (_data(park, "defaults") if id == "companion" else data) | (
        {"companion": companion} if companion else {}
    )
    allowed_hosts(settings)
    default, known = settings.get("default_provider"), list(READY | provider_files(park))
    if id == "defaults" and default and default not in known:
        raise UsageError(str(not_found("provider", str(default), known)))
    for table, model in (("service", Limits), ("telemetry", Telemetry)):
        validated(model, settings.get(table, {}), f"`{table}`")
    write_atomically(_path(park, id), _as_toml(_path(park, id), settings))


def _save_providers(park: Park, given: object, before: Json) -> None:
    if not isinstance(given, dict) or not all(isinstance(entry, dict) for entry in given.values()):
        raise UsageError('Write it as {"providers": {"ID": {"model": "..."}}}.')
    for id, written in given.items():
        entry = {_PROVIDER_SPELLINGS.get(name, name): value for name, value in written.items()}
        key = str(entry.pop("api_key", "")) or None
        if id not in before:
            add_provider(park, id, entry, key=key)
        elif key or entry != before[id]:
            changes = {name: entry.get(name) for name in before[id] | entry if entry.get(name) != before[id].get(name)}
            change_provider(park, id, changes, key=key)
    for id in before.keys() - given.keys():
        keep_in_trash(park, park.providers / f"{id}.toml")
        remove_provider(park, id)


def _as_toml(file: Path, data: Json) -> bytes:
    try:
        document = tomlkit.parse(read_text(file) if file.exists() else "")
        _merge(document, data)
    except (TOMLKitError, TypeError, ValueError) as error:
        raise UsageError(f"{file.name} cannot hold that: {error}. Change that value.") from None
    return tomlkit.dumps(document).encode()


def _merge(table: MutableMapping[str, Any], data: Json) -> None:
    for key in [key for key in table if key not in data]:
        del table[key]
    for key, value in data.items():
        if isinstance(value, dict) and isinstance(table.get(key), dict):
            _merge(table[key], value)
        elif key not in table or table[key] != value:
            table[key] = value
