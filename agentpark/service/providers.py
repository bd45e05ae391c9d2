"""Operations on a park's providers. A key can be given to them, and none ever comes back."""

from __future__ import annotations

import asyncio
import os
import re
from codecs import BOM_UTF8
from collections.abc import Container, Mapping
from datetime import UTC, datetime
from hashlib import blake2b
from pathlib import Path
from typing import Any

from agentpark.core.errors import Conflict, UsageError, not_found
from agentpark.core.files import read_text, write_atomically
from agentpark.core.jsonio import dumps, loads
from agentpark.core.park import Park
from agentpark.providers.choice import known_providers, lacks_key, provider_named
from agentpark.providers.config import READY, ProviderConfig, parsed, provider_files
from agentpark.providers.trial import Trial

_ID = re.compile(r"\w[\w.-]{0,63}")


def list_providers(park: Park) -> list[dict[str, Any]]:
    """Each provider, with a `status` of ready, needs_key or broken, and its last `test` if that still applies."""
    return [_described(park, id, config) for id, config in known_providers(park).items()]


def describe_provider(park: Park, id: str) -> dict[str, Any]:
    known = known_providers(park)
    if id not in known:
        raise not_found("provider", id, known)
    return _described(park, id, known[id])


def add_provider(park: Park, id: str, settings: Mapping[str, Any], *, key: str | None = None) -> dict[str, Any]:
    """Write a new provider file. `key` goes into `.env`, under `api_key_env` or else a name made from the id."""
    if not _ID.fullmatch(id) or id.startswith("_"):
        raise UsageError(f"'{id[:70]}' cannot name a provider. Use up to 64 letters, digits, dots, - and _.")
    if taken := next((name for name in provider_files(park) if name.lower() == id.lower()), None):
        raise Conflict(f"There is a provider '{taken}' already. Edit providers/{taken}.toml, or choose another name.")
    # A ready provider's key must not follow its name to another server.
    is_ready = id in READY and not settings.get("base_url") and settings.get("type") in (None, READY[id].type)
    return _save(park, id, _ready_text(id) if is_ready else "", settings, key)


def change_provider(park: Park, id: str, changes: Mapping[str, Any], *, key: str | None = None) -> dict[str, Any]:
    """Change some settings, or remove those given as None. The file keeps its comments."""
    describe_provider(park, id)
    path = _path(park, id)
    return _save(park, id, read_text(path) if path.exists() else _ready_text(id), changes, key)


def remove_provider(park: Park, id: str) -> None:
    """Delete its file. Its key stays in `.env`, where another provider may use it."""
    if id not in (files := provider_files(park)):
        raise not_found("provider file", id, files)
    _path(park, id).unlink()
    _findings(park, id).unlink(missing_ok=True)


def test_provider(park: Park, id: str) -> dict[str, Any]:
    """Make up to ten small, paid calls, and store what they show. It blocks, so keep it off an event loop."""
    provider = provider_named(park, id)
    found = {"id": id, "model": provider.model, "at": datetime.now(UTC).isoformat(timespec="seconds")}
    report = found | asyncio.run(Trial(provider).run())
    stored = park.secrets.mask_json(dumps({"settings": _digest(provider.config), "report": report}))
    write_atomically(_findings(park, id), stored.encode())
    return dict(loads(stored)["report"])


def _described(park: Park, id: str, config: ProviderConfig | str) -> dict[str, Any]:
    if isinstance(config, str):
        empty: dict[str, Any] = {"type": None, "model": None, "modes": [], "features": [], "settings": {}, "test": None}
        return {"id": id, "status": "broken", "problem": park.secrets.mask(config), **empty}
    needs_key = lacks_key(park, config)
    return {
        "id": id,
        "status": "needs_key" if needs_key else "ready",
        "problem": f"Set {config.api_key_env}." if needs_key else None,
        "type": config.type,
        "model": config.model,
        "modes": list(config.abilities.modes),
        "features": list(config.abilities.features),
        "settings": loads(park.secrets.mask_json(config.model_dump_json(exclude_defaults=True))),
        "test": _last_test(park, id, config),
    }


def _last_test(park: Park, id: str, config: ProviderConfig) -> Any:
    try:
        stored = loads(read_text(_findings(park, id)))
        return stored["report"] if stored["settings"] == _digest(config) else None
    except (ValueError, LookupError, TypeError):  # it was never tested, or the record is damaged
        return None


def _save(park: Park, id: str, text: str, changes: Mapping[str, Any], key: str | None) -> dict[str, Any]:
    import tomlkit

    try:
        document = tomlkit.parse(text)
        for name, value in changes.items():
            if value is None:
                document.pop(name, None)
            else:
                document[name] = value
    except tomlkit.exceptions.TOMLKitError as error:
        raise UsageError(f"providers/{id}.toml cannot be written: {error}. Mend the file or the setting.") from None
    if key is not None and "api_key_env" not in document:
        document["api_key_env"] = unused_variable(park, id)
    config = parsed(document.unwrap())
    if isinstance(config, str):
        raise UsageError(config)
    if "‹secret " in (text := tomlkit.dumps(document)):
        raise UsageError(f"A setting holds a masked secret. Leave it out, or edit providers/{id}.toml.")
    if key is not None:
        store_key(park, str(config.api_key_env), key.strip())
    write_atomically(_path(park, id), text.encode())
    return describe_provider(park, id)


def unused_variable(park: Park, id: str, reserved: Container[str] = ()) -> str:
    """A name that holds no key yet, and that no other provider would send to its own server."""
    stem = re.sub(r"^(?=\d)", "_", "_".join(re.findall(r"[A-Z0-9]+", id.upper()))) or "PROVIDER"
    others = [*READY.values(), *provider_files(park).values()]
    taken = {config.api_key_env for config in others if isinstance(config, ProviderConfig)}
    number, name = 1, f"{stem}_API_KEY"
    while name in taken or name in reserved or park.secrets.get(name):
        number += 1
        name = f"{stem}_{number}_API_KEY"
    return name


def is_key(text: str) -> bool:
    return bool(re.fullmatch(r"[!-~]{1,4096}", text)) and not re.search(r"['\"\\]", text)


def store_key(park: Park, variable: str, key: str) -> None:
    from dotenv import set_key
    from filelock import FileLock

    if not is_key(key):
        raise UsageError("The key is empty or holds characters that no key has. Paste it again, without quotes.")
    if os.environ.get(variable, key) not in (key, ""):
        raise UsageError(f"{variable} is set in the environment, which wins over .env. Change or unset it there.")
    file = (park.root / ".env").resolve()
    park.memories.mkdir(parents=True, exist_ok=True)
    with FileLock(park.memories / "env.lock"):
        file.touch(0o600)
        file.chmod(0o600)
        set_key(file, variable, key, encoding="utf-8-sig" if file.read_bytes().startswith(BOM_UTF8) else "utf-8")


def _ready_text(id: str) -> str:
    import tomlkit

    return tomlkit.dumps({"type": READY[id].type} | READY[id].model_dump(exclude_defaults=True))


def _path(park: Park, id: str) -> Path:
    return park.providers / f"{id}.toml"


def _findings(park: Park, id: str) -> Path:
    return park.memories / "provider-tests" / f"{id}.json"


def _digest(config: ProviderConfig) -> str:
    return blake2b(config.model_dump_json().encode(), digest_size=8).hexdigest()
