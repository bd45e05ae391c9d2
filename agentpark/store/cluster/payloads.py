"""Payloads that every machine can read: large ones are on the shelf, and so are the park's files that messages name."""

from __future__ import annotations

import io
import os
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b, file_digest
from pathlib import Path
from typing import Any

from agentpark.core.errors import StoreError
from agentpark.core.files import written_whole
from agentpark.core.jsonio import dumps
from agentpark.core.message import Message, Part, Resource
from agentpark.core.park import Park
from agentpark.store.cluster.shelves import Shelf
from agentpark.store.database import Database
from agentpark.store.payloads import SET_ASIDE, LargePayloads, Payloads

# The folders of memories/ that hold results. The rest is the park's own, with its token.
_RESULTS = ("generated", "uploads", "carried", "output", "tool-results", "tasks")


class ShelvedPayloads(LargePayloads):
    """On the shelf they have the names that they would have in memories/."""

    def __init__(self, database: Database, shelf: Shelf) -> None:
        super().__init__(Path("payloads"))
        self._database = database
        self._shelf = shelf

    def keep(self, digest: str, body: bytes) -> None:
        if not self._shelf.has(name := self._name(digest, "")):
            self._shelf.put(name, io.BytesIO(body))

    def read(self, digest: str, mark: str) -> bytes | None:
        if not self._shelf.has(name := self._name(digest, mark)):
            return None
        self._shelf.get(name, body := io.BytesIO())
        return body.getvalue()

    def rename(self, digest: str, old: str, new: str) -> None:
        if self._is_large(digest) and (body := self.read(digest, old)):
            self._shelf.put(self._name(digest, new), io.BytesIO(body))
            self._shelf.delete(self._name(digest, old))

    def delete(self, digest: str, mark: str) -> None:
        if self._is_large(digest):
            self._shelf.delete(self._name(digest, mark))

    def _is_large(self, digest: str) -> bool:
        sql = "SELECT 1 FROM payloads WHERE hash IN (?, ?) AND body IS NULL"
        return self._database.row(sql, (digest, SET_ASIDE + digest)) is not None

    def _name(self, digest: str, mark: str) -> str:
        return self.file(digest, mark).as_posix()


class SharedPayloads(Payloads):
    """A message with such files ends in one more part: `{"shelved": [[index, path in the park, digest], ...]}`."""

    def __init__(self, database: Database, park: Park, shelf: Shelf) -> None:
        super().__init__(database, ShelvedPayloads(database, shelf), park.secrets)
        self._park = park
        self._shelf = shelf
        self._encoded_parts = self._with_files_shelved

    def _with_files_shelved(self, message: Message) -> list[str]:
        shelved = [[index, *found] for index, part in enumerate(message.parts) if (found := self._shelve(part))]
        return [*message.encoded_parts(), *([dumps({"shelved": shelved})] if shelved else [])]

    def _shelve(self, part: Part) -> tuple[str, str] | None:
        if not (isinstance(part, Resource) and part.is_local and os.path.isfile(part.uri)):
            return None
        file = part.path.resolve()
        if not (self._is_shareable(file) and (digest := _digest(file))):
            return None
        if not self._shelf.has(name := f"files/{digest}"):
            with file.open("rb") as source:
                self._shelf.put(name, source)
        return file.relative_to(self._park.root).as_posix(), digest

    def _is_shareable(self, file: Path) -> bool:
        if not file.is_relative_to(self._park.root):
            return False
        names = file.relative_to(self._park.root).parts
        return not any(name.startswith(".") for name in names) and (names[0] != "memories" or names[1] in _RESULTS)

    def message_from(self, parsed_ref: Any, reveal: bool) -> Message:
        parts = [self.follow(part, reveal) for part in self.follow(parsed_ref, reveal)]
        has_files = parts and isinstance(parts[-1], dict) and parts[-1].keys() == {"shelved"}
        shelved = parts.pop()["shelved"] if has_files else []
        read: list[Any] = list(Message.from_json(parts).parts)
        for index, path, digest in shelved:
            read[index] = replace(read[index], uri=str(self._here(path, digest)))
        return Message(*read)

    def _here(self, path: str, digest: str) -> Path:
        """The file at its place in this machine's park if it has that content, else a copy from the shelf."""
        if _digest(file := self._park.root / path) == digest:
            return file
        copy = self._park.memories / "generated" / "shared" / digest / file.name
        if _digest(copy) != digest:
            try:
                with written_whole(copy) as target:
                    self._shelf.get(f"files/{digest}", target)
            except OSError as error:
                raise StoreError(f"{copy} cannot be written: {error.strerror}. Free some space.") from None
        return copy


def _digest(file: Path) -> str | None:
    try:
        status = file.stat()
        return _digest_at(file, (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))
    except OSError:
        return None


@lru_cache(maxsize=4096)
def _digest_at(file: Path, stamp: object) -> str:
    with file.open("rb") as source:
        return file_digest(source, lambda: blake2b(digest_size=16)).hexdigest()
