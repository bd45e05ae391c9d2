"""Stores each piece of content once, by its hash, with secrets masked. Large ones are files.

A reference is JSON: a small value as it is, or `{"#": hash}`.
"""

from __future__ import annotations

import time
import zlib
from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import Any

from agentpark.core.errors import StoreError
from agentpark.core.files import write_atomically
from agentpark.core.jsonio import dumps, encodable, loads
from agentpark.core.message import Message
from agentpark.core.secrets import Secrets
from agentpark.store.database import Database

LONGEST_INLINE = 120
LONGEST_IN_DATABASE = 256 * 1024
DEFLATED_SIZES = range(512, 16 * 1024)  # where most messages are, and deflating takes little time
REFERENCE_SECONDS = 1  # how long a message trusts its reference, since what nothing refers to may be pruned
SET_ASIDE = "old-"  # before the hash of a payload that is about to be pruned


class LargePayloads:
    """Those that are too large for the database, as files. `mark` is SET_ASIDE or empty."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def keep(self, digest: str, body: bytes) -> None:
        try:
            if not self.file(digest).exists():
                write_atomically(self.file(digest), body)
        except OSError as error:
            raise StoreError(f"{self.folder} cannot be written: {error.strerror}. Free some space.") from None

    def read(self, digest: str, mark: str) -> bytes | None:
        try:
            return self.file(digest, mark).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StoreError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from None

    def rename(self, digest: str, old: str, new: str) -> None:
        if (file := self.file(digest, old)).exists():
            file.replace(self.file(digest, new))

    def delete(self, digest: str, mark: str) -> None:
        self.file(digest, mark).unlink(missing_ok=True)

    def file(self, digest: str, mark: str = "") -> Path:
        return self.folder / digest[:2] / f"{mark}{digest}.json"


class Payloads:
    def __init__(self, database: Database, large: LargePayloads, secrets: Secrets) -> None:
        self._database = database
        self.large = large
        self._secrets = secrets
        self._encoded_parts: Callable[[Message], list[str]] = Message.encoded_parts
        self.bytes_put = 0

    def clean(self, text: str) -> str:
        """Text that is safe to store. A lone surrogate becomes its escape, which JSON reads back."""
        return encodable(self._secrets.mask(text))

    def put_json(self, json: str, longest_inline: int = LONGEST_INLINE) -> str:
        json = encodable(self._secrets.mask_json(json))
        if len(json) <= longest_inline and "‹" not in json:  # references nest, and must not be masked twice
            return json
        body = json.encode()
        self.bytes_put += len(body)
        digest = blake2b(body, digest_size=16).hexdigest()
        if len(body) > LONGEST_IN_DATABASE:
            self.large.keep(digest, body)
            self._database.new_payloads[digest] = None
        else:
            self._database.new_payloads[digest] = zlib.compress(body, 1) if len(body) in DEFLATED_SIZES else body
        return f'{{"#":"{digest}"}}'

    def put(self, value: object) -> str:
        return self.put_json(dumps(value))

    def put_message(self, message: Message) -> str:
        """Parts are stored one by one, so a text that gains a comment or a file is still stored once."""
        if message.ref and (message.ref[0] is self or message.ref[0] == self._era()):
            return message.ref[1]
        ref = f"[{','.join([self.put_json(part) for part in self._encoded_parts(message)])}]"
        if len(ref) > 4 * LONGEST_INLINE:
            ref = self.put_json(ref)
        message.ref = (self._era() if '"#"' in ref else self, ref)  # what is all inline cannot be pruned
        return ref

    def _era(self) -> object:
        return self, time.monotonic() // REFERENCE_SECONDS

    def put_messages(self, messages: list[Message]) -> str:
        return self.put_json(f"[{','.join([self.put_message(message) for message in messages])}]", 4 * LONGEST_INLINE)

    def get(self, ref: str, *, reveal: bool = False) -> Any:
        """The value behind a reference. Only what feeds a step, or goes to the user's own Python, is revealed."""
        return self.follow(loads(ref), reveal)

    def get_message(self, ref: str, *, reveal: bool = False) -> Message:
        return self.message_from(self.get(ref, reveal=reveal), reveal)

    def message_from(self, parsed_ref: Any, reveal: bool) -> Message:
        return Message.from_json([self.follow(part, reveal) for part in self.follow(parsed_ref, reveal)])

    def follow(self, value: Any, reveal: bool) -> Any:
        if not (isinstance(value, dict) and len(value) == 1 and "#" in value):
            return value
        json = json_in(self._body(value["#"]))
        return loads(self._secrets.unmask_json(json) if reveal else json)

    def _body(self, digest: str) -> bytes:
        if body := self._database.new_payloads.get(digest):
            return body
        for mark in ("", SET_ASIDE, ""):  # a prune may put it back between two looks
            row = self._database.row("SELECT body FROM payloads WHERE hash = ?", (mark + digest,))
            if body := (row and row[0]) or self.large.read(digest, mark):
                return bytes(body)
        raise StoreError(f"{self.large.file(digest)} is missing from the store. Restore it from a backup.")


def json_in(body: bytes) -> str:
    """No JSON begins with an x, and all that zlib makes does."""
    return (zlib.decompress(body) if body.startswith(b"x") else body).decode()
