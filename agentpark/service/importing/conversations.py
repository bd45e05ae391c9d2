"""A node's messages.jsonl and its archives, as the turns that an agent remembers."""

from __future__ import annotations

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from agentpark.core.errors import UsageError
from agentpark.core.filenames import safe_stem
from agentpark.core.jsonio import dumps
from agentpark.core.message import Message, Part, Resource, Text, ToolCall
from agentpark.core.park import Park
from agentpark.service.file_changes import digest
from agentpark.service.importing.source import Json, Source, parse_object

Row = tuple[str, str, Message, float]  # id, role, message and time
_MOST_NAMED = 20


class Conversation:
    def __init__(self, source: Source, park: Park, folder: Path) -> None:
        self._source, self._park, self._folder = source, park, folder
        self._copies: dict[Path, Path] = {}
        self._missing: set[str] = set()
        self._other_roles: set[str] = set()
        self._seen: Counter[str] = Counter()
        files = [*sorted(folder.glob("archive/*/messages.jsonl")), folder / "messages.jsonl"]
        self.rows = [row for file in files if file.is_file() for row in self._rows(file)]
        if self._missing:
            source.note(folder, f"These attachments are gone, and stand as text: {', '.join(sorted(self._missing))}.")
        if self._other_roles:
            source.note(
                folder, f"Messages with these roles stand as the user's: {', '.join(sorted(self._other_roles))}."
            )

    def copy_attachments(self) -> None:
        for copy, original in self._copies.items():
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(original, draft := copy.with_name(f".{copy.name}"))
                draft.replace(copy)

    def _rows(self, file: Path) -> Iterator[Row]:
        unread, undated, created = [], [], file.stat().st_mtime
        with file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if text := line.decode("utf-8-sig").strip():
                        record = parse_object(text)
                        if (written := _time_of(record)) is None:
                            undated.append(number)
                        created = written or created
                        turns, id = self._turns(record), self._id_of(record)
                        yield from ((f"{id}/{n}", *turn, created) for n, turn in enumerate(turns) if id)
                except (ValueError, KeyError, TypeError, AttributeError, OSError):
                    unread.append(number)
        if unread:
            self._source.note(file, f"These lines are not messages in UTF-8 JSON, and were left out: {_some(unread)}.")
        if undated:
            self._source.note(file, f"These lines have no ISO time, so they take the nearest known: {_some(undated)}.")

    def _id_of(self, record: Json) -> str:
        """The same in every import, wherever the line has been moved. Empty for a copy that archiving left behind."""
        id = digest(dumps([record.get(key) for key in ("id", "role", "created_at", "parts")]).encode())[:24]
        self._seen[id] += 1
        return "" if record.get("id") and self._seen[id] > 1 else f"imported/{id}/{self._seen[id]}"

    def _turns(self, record: Json) -> list[tuple[str, Message]]:
        """A call and its result were one part. A model is shown them as two turns."""
        role, given = str(record["role"]).strip().lower(), record["parts"]
        if not isinstance(given, list):
            raise UsageError("The parts are no list.")
        calls = [part for part in given if part["type"] == "tool_call"]
        parts = [self._part(part) for part in given if part["type"] != "tool_call"]
        turns = []
        if calls:
            asked = [_call(part, number) for number, part in enumerate(calls)]
            results = [piece for call, part in zip(asked, calls, strict=True) for piece in _result(call, part)]
            turns = [("assistant", Message(*asked)), ("tool", Message(*results))]
            role = "user" if role == "user" else "assistant"
        if parts and role not in ("user", "assistant"):
            self._other_roles.add(role)
            role, parts = "user", [Text(f"[{role}]"), *parts]
        return [*turns, (role, Message(*parts))] if parts else turns

    def _part(self, given: Json) -> Part:
        part = Message.from_json([given | {"text": given.get("text") or ""}]).parts[0]
        if not isinstance(part, Resource) or not part.is_local:
            return part
        uri = given["resource"]["uri"]
        # The workspace may have been moved, even from another system, since the path was written.
        memories, tail = self._source.root / "memories", re.split(r"(?:^|/)memories/", uri.replace("\\", "/"))[-1]
        original = (memories / tail).resolve()
        if original.is_relative_to(memories.resolve()) and original.is_file():
            place = self._park.memories / "uploads" / "imported" / digest(bytes(original))[:16]
            self._copies[copy := place / safe_stem(original.name)] = original
            return Resource(str(copy), part.kind, part.mime, part.name)
        if (self._source.root / uri).is_file():
            return Resource(str(self._source.root / uri), part.kind, part.mime, part.name)
        self._missing.add(uri)
        return Text(f"[A file that is gone: {uri}]")


def _some(lines: list[int]) -> str:
    more = f" and {len(lines) - _MOST_NAMED:,} more" if len(lines) > _MOST_NAMED else ""
    return ", ".join(map(str, lines[:_MOST_NAMED])) + more


def _time_of(record: Json) -> float | None:
    try:
        return datetime.fromisoformat(str(record.get("created_at")).strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def _call(part: Json, number: int) -> ToolCall:
    args: Any = part.get("args") or {}
    name = re.sub(r"[^\w-]", "_", str(part.get("name") or "tool"), flags=re.ASCII)[:64]
    id = str(part.get("call_id") or f"call_{digest(dumps(part).encode())[:16]}{number}")
    return ToolCall(id, name, args if isinstance(args, dict) else {"arguments": args})


def _result(call: ToolCall, part: Json) -> tuple[Part, Part]:
    failed = bool(part.get("error")) or part.get("status") in ("error", "failed", "timeout")
    said = part.get("error") or part.get("result_preview") or ""
    ended = ToolCall(call.call_id, call.name, {}, "failed" if failed else "done")
    return ended, Text(said if isinstance(said, str) else dumps(said))
