"""MCP servers as the usual `mcpServers` JSON describes them. Reading it starts nothing."""

from __future__ import annotations

import json
import os
import re
import shutil
import sysconfig
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from agentpark.core.contract import explain_invalid
from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.park import Park

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_SECRET_NAME = re.compile(r"(key|token|secret|passw(or)?d|authorization|cookie|_pat)$", re.IGNORECASE)


class ServerSettings(BaseModel):
    """Keys that only other programs know are ignored, so that their files can be used as they are."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    type: Literal["stdio", "http", "sse"]
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    description: str = ""
    disabled: bool = False
    approval: bool = False
    timeout: float = Field(300, gt=0)
    startup_timeout: float = Field(60, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _with_type(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError('Write it as {"command": "..."} or {"url": "..."}')
        given = {key: value for key, value in given.items() if value is not None}
        url = given.get("url") or given.get("serverUrl") or given.get("httpUrl") or ""
        implied = "stdio" if not url else "sse" if str(url).partition("?")[0].rstrip("/").endswith("/sse") else "http"
        return given | {"url": url, "type": given.get("type") or given.get("transport") or implied}

    @field_validator("type", mode="before")
    @classmethod
    def _one_spelling(cls, kind: object) -> str:
        return re.sub(r"^streamable[-_]?", "", str(kind).lower())

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.command if self.type == "stdio" else self.url):
            raise ValueError("It needs a `command`, for stdio, or a `url`, for http and sse")
        return self


@dataclass(frozen=True)
class Server:
    name: str
    file: Path
    settings: ServerSettings | None = None
    error: str = ""

    @property
    def is_disabled(self) -> bool:
        return bool(self.settings and self.settings.disabled)

    def resolved(self, park: Park) -> ServerSettings:
        """Its settings with variables filled in and the program found, or an error that says what is missing."""
        if self.settings is None:
            raise UsageError(self.error)
        given = self.settings

        def fill(text: str) -> str:
            return _VARIABLE.sub(lambda found: self._value(park, found[1], found[2]), text)

        filled: dict[str, Any] = {
            "args": [fill(word) for word in given.args],
            "env": {name: fill(value) for name, value in given.env.items()},
            "headers": {name: fill(value) for name, value in given.headers.items()},
            "url": fill(given.url),
            "cwd": str(self.file.parent / Path(fill(given.cwd)).expanduser()),
        }
        self.mask_keys(park)
        if given.type == "stdio":
            filled["command"] = self._program(fill(given.command), Path(filled["cwd"]), filled["env"].get("PATH"))
        elif not filled["url"].lower().startswith(("http://", "https://")):
            raise self._wrong("has a `url` that is not a full address. Begin it with https:// or http://")
        return given.model_copy(update=filled)

    def mask_keys(self, park: Park) -> None:
        """People paste keys straight into this file. From now on, those count among the park's secrets."""
        if given := self.settings:
            options = [*pairwise(given.args), *(word.partition("=")[::2] for word in given.args)]
            query = parse_qsl(given.url.partition("?")[2])
            for name, value in (*given.env.items(), *given.headers.items(), *query, *options):
                if _SECRET_NAME.search(name) and value and not _VARIABLE.search(value):
                    label = re.sub(r"[^\w.-]", "_", f"mcp.{self.name}.{name}")
                    park.secrets.declare(label, value.removeprefix("Bearer "))

    def _value(self, park: Park, name: str, default: str | None) -> str:
        if name == "PLUGIN_ROOT":
            return str(self.file.parent)
        # Asking `secrets` for an ordinary variable, such as HOME, would have it masked everywhere.
        ordinary = None if _SECRET_NAME.search(name) else os.environ.get(name)
        if (value := ordinary or park.secrets.get(name) or default) is None:
            raise self._wrong(f"needs {name}. Set it in the environment or in {park.root / '.env'}")
        return value

    def _program(self, command: str, folder: Path, path: str | None) -> str:
        if not folder.is_dir():
            raise self._wrong(f"starts in {folder}, which is not a folder. Mend its `cwd`")
        command = os.path.expanduser(command)
        # A server installed beside AgentPark is found even when that environment is not activated.
        places = os.pathsep.join([path or os.environ.get("PATH", ""), sysconfig.get_path("scripts")])
        if found := shutil.which(str(folder / command) if os.path.dirname(command) else command, path=places):
            return os.path.abspath(found)
        advice = "Put its arguments in `args`" if " " in command else "Install it, or give its full path"
        raise self._wrong(f"runs '{command.partition(' ')[0]}', which was not found as written. {advice}")

    def _wrong(self, what: str) -> UsageError:
        return UsageError(f"MCP server '{self.name}' ({self.file}) {what}.")


def servers_in(folder: Path) -> list[Server]:
    """Those of the folder's mcp.json. A file that cannot be read stands as one broken server."""
    file = folder / "mcp.json"
    if not file.exists():
        return []
    try:
        return [_server(name, given, file) for name, given in _entries(file).items()]
    except UsageError as error:
        return [Server(file.name, file, error=str(error))]


def _entries(file: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_text(file).strip() or "{}")
    except json.JSONDecodeError as error:
        raise UsageError(f"{file}:{error.lineno}: {error.msg}. JSON allows no comments or trailing commas.") from None
    entries = document.get("mcpServers", document.get("servers", document)) if isinstance(document, dict) else None
    if not isinstance(entries, dict):
        raise UsageError(f'{file} names no servers. Write it as {{"mcpServers": {{"NAME": {{"command": "..."}}}}}}.')
    return entries


def _server(name: str, given: object, file: Path) -> Server:
    try:
        return Server(name, file, ServerSettings.model_validate(given))
    except ValidationError as error:
        return Server(name, file, error=f"MCP server '{name}' ({file}) is not set up right. {explain_invalid(error)}")
