"""Reads an original workspace, in its earlier and its later format. Nothing here writes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from agentpark.core.errors import UsageError
from agentpark.core.files import read_text

Json = dict[str, Any]
LARGEST_CONFIG = 20_000_000  # bytes
MOST_NODES = 5000
MOST_PORTS = 1000
COMPANION = "companion"
_NOT_SETTINGS = re.compile(
    r"_.*|pending.*|inflight.*|runtime_.*|last_(message|run_at|runtime_event|completed_request)|node_event_seq"
    r"|completed_requests|goal|goal_state|state|schemaVersion|node_id|type_id|name|graph_id|ui|input_num|output_num"
)
_READ_OR_TRANSIENT = re.compile(r"config\.json|messages\.jsonl|memory\.md|archive|\..*|runtime.*|.*\.(lock|tmp)")


class Link(NamedTuple):
    source: str
    port: int
    target: str
    slot: int


@dataclass
class OldNode:
    id: str
    type_id: str
    label: str
    settings: Json
    folder: Path


@dataclass
class OldGraph:
    id: str
    title: str
    nodes: dict[str, OldNode] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)


class Source:
    """The workspace, and what there is to say about it: `notes` on what differs here, `damaged` on what is unread."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.notes: list[tuple[str, str]] = []
        self.damaged: list[tuple[str, str]] = []

    def note(self, where: str | Path, what: str) -> None:
        self.notes.append((self.place(where), what))

    def damage(self, path: Path, what: str) -> None:
        self.damaged.append((self.place(path), what))

    def place(self, where: str | Path) -> str:
        return where if isinstance(where, str) else where.relative_to(self.root).as_posix()

    def read(self, path: Path) -> Json | None:
        """A file's JSON object; None if the file is missing or damaged."""
        if not path.is_file():
            return None
        try:
            if path.stat().st_size > LARGEST_CONFIG:
                raise UsageError(f"It is over {LARGEST_CONFIG:,} bytes.")
            return parse_object(read_text(path))
        except UsageError as error:
            self.damage(path, str(error).replace(str(path), "It"))
            return None

    def graphs(self) -> Iterator[OldGraph]:
        for folder in folders_in(self.root / "memories"):
            if folder.name == "agents":
                self.note(folder, "It is no graph, and was not carried over.")
            elif folder.name.lower() != COMPANION and (graph := self._graph(folder)):
                yield graph

    def node(self, folder: Path, type_id: str = "") -> OldNode | None:
        if (config := self.read(folder / "config.json")) is None:
            if not (folder / "config.json").is_file():
                self.note(folder, "It has no config.json, so it is no node, and was not carried over.")
            return None
        if not isinstance(type_id := config.get("type_id") or type_id, str) or not type_id:
            self.damage(folder / "config.json", "It has no type_id.")
            return None
        if config.get("state") == "stop":
            self.note(folder, "It was stopped. Here it runs with the rest; disable its cell to keep it out.")
        self.note_other_files(folder, list(folder.iterdir()))
        settings = {key: value for key, value in config.items() if not _NOT_SETTINGS.fullmatch(key)}
        id = str(config.get("node_id") or "").strip() or folder.name
        return OldNode(id, type_id.strip(), str(config.get("name") or id), settings, folder)

    def note_other_files(self, folder: Path, paths: list[Path]) -> None:
        if names := sorted(path.name for path in paths if not _READ_OR_TRANSIENT.fullmatch(path.name)):
            self.note(folder, f"Not carried over, except as attachments of messages: {', '.join(names)}.")

    def _graph(self, folder: Path) -> OldGraph | None:
        file = folder / "config.json"
        config, inner = self.read(file), folders_in(folder)
        if config is None and not any((each / "config.json").is_file() for each in inner):
            if not file.is_file() and any(folder.iterdir()):
                self.note(folder, "It holds no graph, and was not carried over.")
            return None
        if len(inner) > MOST_NODES:
            self.damage(folder, f"It has over {MOST_NODES:,} nodes.")
            return None
        config = config or {}
        graph = OldGraph(folder.name, str(config.get("name") or folder.name))
        for node in filter(None, map(self.node, inner)):
            while node.id in graph.nodes:  # a copied folder
                node.id = f"{node.id} copy"
            graph.nodes[node.id] = node
        self.note_other_files(folder, [path for path in folder.iterdir() if path.is_file()])
        known = ("id", "name", "links", "output_routes", "nodes", "ui", "version", "updated_at", "schemaVersion")
        if others := [key for key, value in config.items() if key not in known and value]:
            self.note(file, f"These settings were not carried over: {', '.join(others)}.")
        try:
            links = list(dict.fromkeys(_links_in(config)))
        except (TypeError, KeyError, AttributeError, ValueError, OverflowError):
            self.damage(file, "Its links are not pairs of a node and a port's number.")
            return None
        by_folder = {node.folder.name: node.id for node in graph.nodes.values()} | {id: id for id in graph.nodes}
        for link in links:
            if link.source in by_folder and link.target in by_folder:
                graph.links.append(link._replace(source=by_folder[link.source], target=by_folder[link.target]))
            else:
                self.note(file, f"The link from '{link.source}' to '{link.target}' lacks a node, and was left out.")
        return graph


def parse_object(text: str) -> Json:
    try:
        value = json.loads(text)
        json.dumps(value, ensure_ascii=False).encode()  # half of a surrogate pair could not be written anywhere
    except json.JSONDecodeError as error:
        raise UsageError(f"It is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}.") from None
    except (ValueError, RecursionError):
        raise UsageError("It holds a broken character, a huge number or too deep a nesting.") from None
    if not isinstance(value, dict):
        raise UsageError("It is not a JSON object.")
    return value


def folders_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.is_dir() and path.name != "__pycache__")


def _links_in(config: Json) -> Iterator[Link]:
    for link in config.get("links") or ():
        yield Link(*_end(link["from"]), *_end(link["to"]))
    for source, routes in (config.get("output_routes") or {}).items():
        for route in routes:
            for to in route["targets"]:
                target = str(to["node_id"]).strip()
                yield Link(source.strip(), _port(route.get("output_index")), target, _port(to.get("input_index")))


def _end(end: Any) -> tuple[str, int]:
    return (str(end["node"]).strip(), _port(end.get("index"))) if isinstance(end, dict) else (end.strip(), 0)


def _port(given: Any) -> int:
    if not 0 <= (number := int(given or 0)) < MOST_PORTS:
        raise ValueError
    return number
