"""JSON schemas, adapted to what each service accepts."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from agentpark.core.errors import UsageError
from agentpark.providers.chat import OnDelta, ToolSpec

MOST_SCHEMAS = 20_000  # in one tool, with its references written out
_NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_ANNOTATIONS = ("$schema", "$id", "$comment")
_NAMED = ("properties", "patternProperties", "$defs", "definitions")
_NESTED = ("items", "additionalProperties", "not", "anyOf", "oneOf", "allOf", "prefixItems", "if", "then", "else")
_WITHOUT_REFERENCES = ("gemini", "doubao", "zhipu", "deepseek", "openrouter")
_CLOSED_KEYWORDS = ("type", "properties", "required", "items", "anyOf", "enum", "const", "description", "title")


class _Unfit(Exception):
    pass


def sendable_name(name: str) -> str:
    return _NOT_IN_A_NAME.sub("_", name)[:64] or "unnamed"


def adapted_tools(tools: Sequence[ToolSpec], vendor: str, on_delta: OnDelta | None) -> list[dict[str, Any]]:
    """Each tool's name, description and parameters. One that cannot be adapted is named once, and left out."""
    for tool in tools:
        if vendor in tool.adapted:
            continue
        if tool.name != sendable_name(tool.name):
            raise UsageError(f"Models cannot call a tool named '{tool.name}'. Use up to 64 of a-z, A-Z, 0-9, _ and -.")
        try:
            parameters = _parameters(tool.parameters, inline=vendor in _WITHOUT_REFERENCES)
        except (_Unfit, RecursionError) as error:
            tool.adapted[vendor] = None
            if on_delta:
                why = error if isinstance(error, _Unfit) else "is nested too deeply"
                on_delta(f"The tool '{tool.name}' is left out, because its schema {why}.", "notice")
        else:
            described = tool.description or tool.name
            tool.adapted[vendor] = {"name": tool.name, "description": described, "parameters": parameters}
    return [adapted for tool in tools if (adapted := tool.adapted[vendor])]


def closed_schema(schema: Mapping[str, Any]) -> dict[str, Any] | None:
    """The schema with no reference, limit or open object, or None if closing it would rule out a valid answer."""
    try:
        return _closed(_Walk(schema, inline=True).copy(schema))
    except (_Unfit, RecursionError):
        return None


def _closed(schema: Any) -> dict[str, Any]:
    if not isinstance(schema, dict) or not schema.keys() & {"type", "anyOf", "enum", "const"}:
        raise _Unfit
    closed = {keyword: schema[keyword] for keyword in _CLOSED_KEYWORDS if keyword in schema}
    if schema.get("type") == "object":
        if not schema.get("properties") or schema.get("additionalProperties"):
            raise _Unfit
        closed["properties"] = {name: _closed(value) for name, value in schema["properties"].items()}
        closed["additionalProperties"] = False
    if "items" in schema:
        closed["items"] = _closed(schema["items"])
    if "anyOf" in schema:
        closed["anyOf"] = [_closed(option) for option in schema["anyOf"]]
    return closed


def _parameters(schema: Mapping[str, Any], *, inline: bool) -> dict[str, Any]:
    walk = _Walk(schema, inline=inline)
    top = walk.copy(schema)
    if "$ref" in top:
        top = walk.copy(walk.target(top.pop("$ref"))) | top
    if top.get("type", "object") != "object":
        raise _Unfit("does not describe an object")
    for keyword in ("anyOf", "oneOf", "allOf", "not", "enum"):
        if keyword in top and not top.get("properties"):
            raise _Unfit(f"has '{keyword}' at its top in place of properties")
        top.pop(keyword, None)  # services refuse these at the top; the tool still checks its own arguments
    return {**top, "type": "object", "properties": top.get("properties") or {}}


class _Walk:
    def __init__(self, root: Mapping[str, Any], *, inline: bool) -> None:
        self._root, self._inline, self._count = root, inline, 0

    def target(self, reference: Any) -> Mapping[str, Any]:
        address, _, pointer = str(reference).partition("#")
        found: Any = None if address else self._root
        try:
            for step in unquote(pointer).split("/")[1:]:
                found = found[int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            found = None
        if not isinstance(found, Mapping) or pointer[:1] not in ("", "/"):
            raise _Unfit(f"refers to '{reference!s:.100}', which is not in it")
        return found

    def copy(self, schema: Any, within: tuple[str, ...] = ()) -> Any:
        if isinstance(schema, list):
            return [self.copy(item, within) for item in schema]
        if not isinstance(schema, Mapping):
            return schema
        self._count += 1
        if self._count > MOST_SCHEMAS:
            raise _Unfit(f"has over {MOST_SCHEMAS:,} parts")
        result: dict[str, Any] = {}
        for keyword, value in schema.items():
            if keyword in _ANNOTATIONS or (self._inline and keyword in ("$defs", "definitions")):
                continue
            if keyword in _NAMED and isinstance(value, Mapping):
                value = {name: self.copy(item, within) for name, item in value.items()}
            result[keyword] = self.copy(value, within) if keyword in _NESTED else value
        if "$ref" in result:
            target = self.target(result["$ref"])
            if self._inline:
                result = self._written_out(result.pop("$ref"), target, within) | result
        if result.get("type") == "array":
            result.setdefault("items", {})
        return result

    def _written_out(self, reference: str, target: Mapping[str, Any], within: tuple[str, ...]) -> dict[str, Any]:
        if reference not in within:
            return dict(self.copy(target, (*within, reference)))
        note = {"description": f"Shaped like the enclosing {target.get('title') or reference.rpartition('/')[2]}."}
        return note | ({"type": "object"} if target.get("type") == "object" else {})
