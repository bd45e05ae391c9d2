"""Operations on what agents remember and are allowed, the same for every surface. Results are JSON values."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from agentpark.core.contract import OWNER
from agentpark.core.errors import UsageError, not_found
from agentpark.core.files import write_atomically
from agentpark.core.jsonio import dumps
from agentpark.core.message import Message, Resource, Text, ToolCall
from agentpark.core.park import Park
from agentpark.store import Store
from agentpark.store.memory import MemoryKey, Remembered

KEPT_ON_TOP = 200  # messages of an export; older ones go to archive/
Json = dict[str, Any]


def list_memories(park: Park, *, graph: str | None = None, conversation: str | None = None) -> list[Json]:
    shelves = Store.of(park).recall.shelves(graph, conversation)
    return [shelf.key._asdict() | {"messages": shelf.messages, "last": shelf.last} for shelf in shelves]


def read_memory(
    park: Park, graph: str, node: str, *, conversation: str = OWNER, limit: int = 50, before: int | None = None
) -> list[Json]:
    """The last `limit` messages, oldest first. For the page before, pass the first one's id as `before`."""
    key = MemoryKey(graph, conversation, node)
    rows = Store.of(park).memory.newest(key, limit, up_to=None if before is None else before - 1)
    return [_described(key, row) for row in rows]


def search_memory(
    park: Park,
    query: str,
    *,
    graph: str | None = None,
    node: str | None = None,
    conversation: str | None = None,
    limit: int = 20,
) -> list[Json]:
    recall = Store.of(park).recall
    keys = [shelf.key for shelf in recall.shelves(graph, conversation, node)]
    return [_described(key, row) for key, row in recall.search(query, keys, limit)]


def delete_message(park: Park, id: int) -> list[int]:
    """Gives the ids that went: tool calls and their results go together."""
    return Store.of(park).recall.delete(id)


def clear_memory(park: Park, graph: str, node: str, *, conversation: str = OWNER) -> int:
    """Gives the number of messages that went."""
    return Store.of(park).recall.clear(MemoryKey(graph, conversation, node))


def require_memory(park: Park, graph: str, node: str, *, conversation: str = OWNER) -> None:
    """Raise, with the nearest name, if this node remembers nothing."""
    known = [f"{key.graph} {key.node}" for key, _, _ in Store.of(park).recall.shelves(conversation=conversation)]
    if f"{graph} {node}" not in known:
        raise not_found(f"memory in conversation {conversation}", f"{graph} {node}", known)


def export_memory(
    park: Park, graph: str, node: str, folder: Path, *, conversation: str = OWNER, keep: int = KEPT_ON_TOP
) -> list[str]:
    """Write memory.md and messages.jsonl. All but the last `keep` messages go under archive/YYYY-MM-DD/."""
    require_memory(park, graph, node, conversation=conversation)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder. Export into a new one.")
    rows = Store.of(park).memory.newest(MemoryKey(graph, conversation, node), -1)
    places: dict[Path, list[Remembered]] = defaultdict(list, {folder: []})
    for number, row in enumerate(rows):
        places[folder / "archive" / _when(row)[:10] if number < len(rows) - keep else folder].append(row)
    written = []
    for place, messages in places.items():
        for name, render in (("memory.md", _as_markdown), ("messages.jsonl", _as_line)):
            text = park.secrets.mask("".join(map(render, messages)))
            write_atomically(place / name, text.encode(errors="backslashreplace"))
            written.append(str(place / name))
    return written


def list_allowed(park: Park) -> list[Json]:
    """The calls that were answered with "always"."""
    return [key._asdict() | {"call": call} for key, call in Store.of(park).allowances.all()]


def revoke_allowed(park: Park, graph: str, node: str) -> int:
    """Have a node ask again, in every conversation. Gives the number of calls that it had been allowed."""
    allowances = Store.of(park).allowances
    found = [(key, call) for key, call in allowances.all() if (key.graph, key.node) == (graph, node)]
    for key, call in found:
        allowances.remove(key, call)
    return len(found)


def _message(row: Remembered) -> Message:
    from agentpark.nodes._agent.conversation import restored

    return restored(row.role, row.message).message


def _text(message: Message) -> str:
    calls = [
        f"{call.name} {dumps(call.args)}"
        if call.status == "requested"
        else f"{call.name} ({call.status}): {call.result}"
        for call in message.tool_calls
    ]
    files = [file.uri for file in message.files if file.uri not in message.text]
    return "\n\n".join(filter(None, [message.text, *files, *calls]))


def _described(key: MemoryKey, row: Remembered) -> Json:
    message = _message(row)
    about = {"id": row.id, **key._asdict(), "role": row.role, "created": row.created}
    return about | {"text": _text(message), "parts": message.to_json()}


def _when(row: Remembered) -> str:
    return f"{datetime.fromtimestamp(row.created):%Y-%m-%d %H:%M:%S.%f}"


def _as_markdown(row: Remembered) -> str:
    """Quoted, so that no message can pose as the heading of another."""
    quoted = "".join(f"> {line}\n" for line in _text(_message(row)).splitlines())
    return f"## {row.role}, {_when(row)[:19]}\n\n{quoted}\n"


def _as_line(row: Remembered) -> str:
    parts = [_exported(part) for part in _message(row).parts if part != Text("")]
    line = dumps({"id": str(row.id), "role": row.role, "parts": parts, "created_at": _when(row)})
    return line.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}) + "\n"  # line ends, to some


def _exported(part: Any) -> Json:
    if isinstance(part, ToolCall):
        call = {"type": "tool_call", "call_id": part.call_id, "name": part.name, "args": part.args}
        return call | {"status": part.status, "error" if part.status == "failed" else "result_preview": part.result}
    if isinstance(part, Resource):
        return {"type": "resource", "resource": asdict(part) | {"kind": part.kind.replace("document", "doc")}}
    return Message(part).to_json()[0]
