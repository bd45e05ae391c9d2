"""Which capabilities are turned off for a whole park: `disabled = ["skill:NAME"]` under [capabilities]."""

from __future__ import annotations

from typing import Literal

from agentpark.core.errors import UsageError
from agentpark.core.files import read_text, write_atomically
from agentpark.core.park import Park

Kind = Literal["tool", "mcp", "skill", "plugin"]
KINDS: tuple[Kind, ...] = ("tool", "mcp", "skill", "plugin")


def disabled_in(park: Park) -> set[tuple[str, str]]:
    section = park.settings.get("capabilities", {})
    listed = section.get("disabled", []) if isinstance(section, dict) else None
    if not isinstance(listed, list) or any(str(entry).partition(":")[0] not in KINDS for entry in listed):
        raise UsageError(
            f'{park.root / "agentpark.toml"}: under [capabilities], write disabled = ["KIND:NAME"], '
            f"where KIND is one of {', '.join(KINDS)}."
        )
    return {entry.partition(":")[::2] for entry in listed}


def switch(park: Park, kind: Kind, name: str, *, on: bool) -> bool:
    """Say whether that changed anything. The file's comments and layout are kept."""
    import tomlkit
    from filelock import FileLock

    file = park.root / "agentpark.toml"
    park.memories.mkdir(parents=True, exist_ok=True)
    with FileLock(park.memories / "settings.lock"):
        if ((kind, name) not in disabled_in(park)) == on:
            return False
        document = tomlkit.parse(read_text(file) if file.exists() else "")
        listed = document.setdefault("capabilities", {}).setdefault("disabled", [])
        while f"{kind}:{name}" in listed:
            listed.remove(f"{kind}:{name}")
        if not on:
            listed.append(f"{kind}:{name}")
        write_atomically(file, tomlkit.dumps(document).encode())
        return True
