"""What a notebook's run begins with. It is journaled, so that any process can carry the run on."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentpark.core.errors import UsageError
from agentpark.core.jsonio import loads
from agentpark.core.message import Message
from agentpark.notebook.cells import Notebook
from agentpark.store import Store


@dataclass
class Plan:
    notebook: Notebook
    start: str | None = None
    input: Message | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # `mo.ui` values as a person gives them
    page_values: dict[str, Any] = field(default_factory=dict)  # `mo.ui` values as the page sent them
    passwords: dict[str, str | None] = field(default_factory=dict)  # only their names are journaled
    reuse: dict[str, int] = field(default_factory=dict)  # nodes that give their result from the run with that key
    only: bool = False  # nothing downstream of the start runs
    replaces: bool = False  # a re-run, whose agents replace their last turn
    base: int | None = None  # the run that this one retries or forks, whose results stand in for the last ones

    def save(self, store: Store) -> str:
        put, path, root = store.payloads.put_message, self.notebook.path, store.park.root
        optional = {
            "start": self.start,
            "input": self.input and [loads(put(self.input))],
            "settings": self.settings and loads(store.payloads.put(self.settings)),
            "page_values": self.page_values and loads(store.payloads.put(self.page_values)),
            "passwords": list(self.passwords),
            "reuse": self.reuse,
            "only": self.only,
            "replaces": self.replaces,
            "base": self.base,
        }
        return store.payloads.put(
            {
                # Relative, so that a park can be moved with its waiting runs.
                "path": (path.relative_to(root) if path.is_relative_to(root) else path).as_posix(),
                "source": loads(put(self.notebook.snapshot)),
                **{key: value for key, value in optional.items() if value},
            }
        )

    @classmethod
    def load(cls, store: Store, ref: str) -> Plan:
        payloads = store.payloads
        saved = payloads.get(ref, reveal=True)
        source = payloads.message_from(saved["source"], reveal=True).text
        return cls(
            Notebook.of(store.park.root / Path(saved["path"]), source),
            saved.get("start"),
            payloads.message_from(saved["input"][0], reveal=True) if "input" in saved else None,
            payloads.follow(saved.get("settings", {}), reveal=True),
            payloads.follow(saved.get("page_values", {}), reveal=True),
            dict.fromkeys(saved.get("passwords", ())),
            saved.get("reuse", {}),
            saved.get("only", False),
            saved.get("replaces", False),
            saved.get("base"),
        )

    def require_passwords(self) -> None:
        if missing := [name for name, value in self.passwords.items() if value is None]:
            raise UsageError(f"Passwords are never stored. Give it again to resume: --set {missing[0]}=...")
