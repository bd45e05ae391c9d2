"""An MCP server's tools, as an agent's."""

from __future__ import annotations

import asyncio
import base64
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentpark.capabilities.approval import Gate
from agentpark.capabilities.mcp.config import Server
from agentpark.capabilities.mcp.connection import Connection, McpError, connection_to
from agentpark.capabilities.tools import Tool
from agentpark.core.files import write_atomically
from agentpark.core.message import Data, Message, Part, Resource, Text
from agentpark.core.park import Park
from agentpark.engine.context import Context

if TYPE_CHECKING:
    from mcp import types

LONGEST_NAME = 64


def alias_of(server: str, tool: str) -> str:
    """A name that every provider takes. It depends on nothing else, so it stays the same as servers come and go."""
    joined = f"{server}__{tool}"
    safe = re.sub(r"^(?=[0-9-])|[^a-zA-Z0-9_-]", "_", joined)
    if safe == joined and len(safe) <= LONGEST_NAME and joined.index("__") == len(server):
        return safe
    tag = blake2b(repr((server, tool)).encode(), digest_size=4).hexdigest()
    return f"{safe[: LONGEST_NAME - len(tag) - 1]}_{tag}"


class McpTool(Tool):
    def __init__(self, connection: Connection, listed: types.Tool) -> None:
        self._connection = connection
        self._own_name = listed.name
        self.name = alias_of(connection.server.name, listed.name)
        self.description = listed.description or listed.title or listed.name
        self.parameters = {"type": "object", "properties": {}} | listed.input_schema
        self.effect = "pure" if listed.annotations and listed.annotations.read_only_hint else "external"
        self.idempotent = False
        asks = self.effect == "external" and connection.server.settings and connection.server.settings.approval
        self.gate = Gate() if asks else None

    async def call(self, arguments: Any, ctx: Context[Any]) -> Message:
        result = await self._connection.call(self._own_name, arguments)
        message = await asyncio.to_thread(_message_of, result, ctx.park.memories / "tool-results")
        if result.is_error:
            raise McpError(message.text or f"{self._own_name} failed, and gave no reason.")
        return message


async def tools_of(server: Server, park: Park) -> list[Tool]:
    connection = connection_to(server, park)
    return [McpTool(connection, listed) for listed in await connection.tools()]


def _message_of(result: types.CallToolResult, folder: Path) -> Message:
    parts = [part for block in result.content for part in _parts_of(block, folder)]
    if result.structured_content is not None:
        data = Data.of(result.structured_content)
        # Some servers repeat a file here, where it would reach the model as a page of base64.
        if not any(block.type in ("image", "audio") and block.data in data.json for block in result.content):
            parts.append(data)
    return Message(*parts)


def _parts_of(block: Any, folder: Path) -> Iterator[Part]:
    if block.type == "text":
        yield Text(block.text)
    elif block.type in ("image", "audio"):
        yield _saved(block.data, block.mime_type, folder)
    elif block.type == "resource_link":
        # As text: a Resource would have this machine open an address that the server chose.
        yield Text(f"{block.name}: {block.uri} {block.description or ''}".rstrip())
    elif hasattr(block.resource, "text"):
        yield Text(f"{block.resource.uri}:\n{block.resource.text}")
    else:
        yield _saved(block.resource.blob, block.resource.mime_type or "", folder)


def _saved(encoded: str, mime: str, folder: Path) -> Resource:
    content = base64.b64decode(encoded)
    file = folder / f"{blake2b(content, digest_size=8).hexdigest()}{mimetypes.guess_extension(mime) or '.bin'}"
    write_atomically(file, content)
    resource = Resource.of(file)
    return replace(resource, mime=mime or resource.mime)
