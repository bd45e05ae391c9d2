"""A graph's file as a server gives it to pages. No drop-in runs in the server's own process."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from agentpark.core.park import Park
from agentpark.notebook.diagram import NeedsDropIns
from agentpark.service import editing
from agentpark.service.apart import apart

Json = dict[str, Any]


def drawn(park: Park, graph: str, opened: Collection[str] = ()) -> Json:
    try:
        return editing.read_graph(park, graph).to_json(opened, may_import=False)
    except NeedsDropIns:
        return edited(park, "read_graph", graph, opened=opened)


def edited(park: Park, operation: str, *args: Any, opened: Collection[str] = (), **kwargs: Any) -> Json:
    """The file after one of `editing`'s operations."""
    return apart(_edited, park, operation, opened, args, kwargs)


def _edited(park: Park, operation: str, opened: Collection[str], args: tuple[Any, ...], kwargs: Json) -> Json:
    file: editing.GraphFile = getattr(editing, operation)(park, *args, **kwargs)
    return file.to_json(opened)


def version_of(park: Park, graph: str) -> str | None:
    """None while the file is gone or cannot be read."""
    try:
        path = editing.path_of(park, graph)
        return editing.GraphFile(park, path, path.read_bytes().decode()).version
    except (OSError, UnicodeError):
        return None
