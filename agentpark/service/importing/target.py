"""What an import will write into the park. It replaces only what an earlier import wrote and nobody has edited."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from itertools import count

from agentpark.core.files import read_text
from agentpark.core.park import Park
from agentpark.service.file_changes import change_files, digest, digest_at
from agentpark.service.importing.source import Source
from agentpark.service.providers import is_key, store_key, unused_variable


class Target:
    def __init__(self, park: Park, source: Source) -> None:
        self.park, self._source = park, source
        self.files: dict[str, bytes] = {}
        self.executable: set[str] = set()
        self.outcomes: dict[str, str] = {}  # by path: added, updated, unchanged or kept
        self._keys: dict[str, str] = {}
        self._taken: set[str] = set()
        self._ledger = f"memories/.imports/{digest(bytes(source.root))[:16]}.json"
        earlier = json.loads(read_text(park.root / self._ledger)) if (park.root / self._ledger).exists() else {}
        self._names: dict[str, str] = earlier.get("names", {})
        self._written: dict[str, str] = earlier.get("written", {})

    def place(self, pattern: str, id: str, wanted: str, files: Callable[[str], Mapping[str, bytes]]) -> str:
        """Plan one thing's files, given by their paths for a name. Gives that name: `wanted`, if it is free."""
        item = pattern.format(id)

        def is_free(name: str) -> bool:
            path = pattern.format(name)
            if path.casefold() in self._taken or (path in self._names.values() and self._names.get(item) != path):
                return False
            place = self.park.root / path
            is_vacant = not any(other.name.casefold() == place.name.casefold() for other in place.parent.glob("*"))
            return is_vacant or all(digest_at(self.park.root / at) == digest(new) for at, new in files(name).items())

        if item in self._names:
            before, _, after = pattern.partition("{}")
            name = self._names[item].removeprefix(before).removesuffix(after)
        else:
            others = (f"{wanted}_imported{number if number > 1 else ''}" for number in count(1))
            name = wanted if is_free(wanted) else next(filter(is_free, others))
        path = self._names[item] = pattern.format(name)
        self._taken.add(path.casefold())
        if name != id:
            self._source.note(path, f"It was '{id}'. That name is taken, or cannot name a file.")
        outcomes = {self._plan(at, content) for at, content in files(name).items()}
        self.outcomes[path] = next(each for each in ("kept", "updated", "added", "unchanged") if each in outcomes)
        return name

    def _plan(self, path: str, content: bytes) -> str:
        now, new = digest_at(self.park.root / path), digest(content)
        if now not in (None, new, self._written.get(path)):
            self._source.note(path, "It was edited here, and is kept. Delete it to have it imported anew.")
            return "kept"
        self._written[path] = new
        if now == new:
            return "unchanged"
        self.files[path] = content
        return "added" if now is None else "updated"

    def merge_into(self, path: str, content: str) -> None:
        """For a file of settings, whose own entries `content` keeps."""
        self.outcomes[path] = "updated" if (self.park.root / path).exists() else "added"
        self.files[path] = content.encode()

    def keep_key(self, id: str, key: str, where: str) -> str:
        """Plan a key for .env, and give its variable."""
        variable = self._names.get(f".env {id}") or unused_variable(self.park, id, set(self._names.values()))
        self._names[f".env {id}"] = variable
        if not is_key(key):
            self._source.note(where, f"Its key is missing, or is not one that can be used. Set {variable} in .env.")
        elif (now := self.park.secrets.get(variable)) is None:
            self._keys[variable] = key
        elif now != key:
            self._source.note(where, f"{variable} has another value here, which is kept.")
        self.park.secrets.declare(f"imported.{variable}", key)
        return variable

    def write(self) -> None:
        ledger = json.dumps({"names": self._names, "written": self._written}, indent=1).encode()
        change_files(self.park, self.files | {self._ledger: ledger}, self.executable)
        for variable, key in self._keys.items():
            store_key(self.park, variable, key)
        self.park.secrets.refresh()
