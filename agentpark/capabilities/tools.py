"""Tools: typed Python functions, described to a model and called with its arguments."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from agentpark.capabilities import builtin
from agentpark.capabilities.approval import Gate
from agentpark.capabilities.plugins import plugin_folders
from agentpark.core.contract import RESULT, Effect, Ports, explain_invalid
from agentpark.core.dropins import load_folder
from agentpark.core.errors import UsageError, not_found
from agentpark.core.failure import MANGLED, Failure
from agentpark.core.files import read_text
from agentpark.core.jsonio import dumps
from agentpark.core.message import Message
from agentpark.core.park import Park
from agentpark.engine.context import Context
from agentpark.engine.function import FunctionNode, FunctionSignature
from agentpark.engine.port import message_of
from agentpark.engine.threads import in_thread

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class _LeanSchema(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Tool:
    """A function or a `@node` type. A model's arguments reach its parameters, and nothing else."""

    gate: Gate | None = None  # if it has one, its calls may need approval
    delegates = False  # it only starts an agent or a graph

    def __init__(self, source: Any) -> None:
        is_node = _is_function_node(source)
        self.effect: Effect = source.effect if is_node else "external"
        self.delegates = hasattr(source, "made_from")
        self.idempotent: bool = is_node and source.idempotent
        self._function = function = source.function if is_node else source
        written, fixed = (function.func, function.keywords) if isinstance(function, partial) else (function, {})
        self.gate = getattr(source, "gate", None) or getattr(written, "gate", None)
        self.name = MANGLED.sub("", getattr(written, "__name__", ""))
        if isinstance(written, type) or not _NAME.fullmatch(self.name):
            raise UsageError(
                f"{self.name or type(source).__name__} cannot be a tool. Wrap it in a `def` whose name has "
                "up to 64 of a-z, A-Z, 0-9 and _."
            )
        self._signature = FunctionSignature(function)
        # Fields are numbered, since a parameter may have a name that pydantic keeps for itself.
        self._fields = {f"p{n}": p for n, p in enumerate(self._signature.parameters.values()) if p.name not in fixed}
        self.description, notes = _documentation(written)
        try:
            self._arguments = self._model(FunctionSignature(written).annotations, notes)
            self.parameters = self._arguments.model_json_schema(schema_generator=_LeanSchema)
        except PydanticUserError:
            raise UsageError(
                f"A model cannot supply the parameters of {self.name}. Give them JSON types or pydantic models."
            ) from None
        del self.parameters["title"]

    def _model(self, annotations: dict[str, Any], notes: dict[str, str]) -> type[BaseModel]:
        fields: dict[str, Any] = {}
        for field, parameter in self._fields.items():
            name = parameter.name
            about = Field(alias=name, description=notes[name]) if name in notes else Field(alias=name)
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[field] = (Annotated[annotations.get(name, Any), about], default)
        return create_model("Arguments", __config__=ConfigDict(extra="forbid", coerce_numbers_to_str=True), **fields)

    async def call(self, arguments: Any, ctx: Context[Any]) -> Message:
        function = self._bound(arguments, ctx)
        result = function() if self._signature.is_async else await in_thread(function)
        if inspect.iscoroutine(result):
            result = await result
        if isinstance(result, Ports):
            return result.fired.get(RESULT) or Message.join(result.fired.values(), "\n")
        return await message_of(result)

    def _bound(self, arguments: Any, ctx: Context[Any]) -> Callable[[], Any]:
        try:
            checked = self._arguments.model_validate_json(dumps(arguments))
        except ValidationError as error:
            raise UsageError(f"{self.name} was not run, as its arguments are wrong. {explain_invalid(error)}") from None
        values = {
            parameter.name: getattr(checked, field)
            if field in checked.model_fields_set or isinstance(parameter.default, FieldInfo)
            else parameter.default  # itself, not pydantic's copy
            for field, parameter in self._fields.items()
        }
        if self._signature.context:
            values[self._signature.context] = ctx
        positional = [values.pop(p.name) for p in self._fields.values() if p.kind is p.POSITIONAL_ONLY]
        return partial(self._function, *positional, **values)


def _is_function_node(source: object) -> bool:
    return isinstance(source, type) and issubclass(source, FunctionNode)


def _documentation(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """What the docstring says of the function, and of each parameter."""
    from docstring_parser import parse

    doc = parse(inspect.getdoc(function) or "")
    returns = f"Returns: {doc.returns.description}" if doc.returns and doc.returns.description else ""
    description = "\n\n".join(filter(None, [doc.short_description, doc.long_description, returns]))
    return description, {note.arg_name: note.description for note in doc.params if note.description}


_recent_tool = lru_cache(maxsize=32)(Tool)


def tool_of(source: Any) -> Tool:
    """A function keeps its own. Each run of a notebook defines it anew, and a cache would keep those runs' globals."""
    if not (inspect.isfunction(source) or _is_function_node(source)):
        return _recent_tool(source)
    kept: tuple[object, Tool] | None = vars(source).get("_as_tool")
    if kept is None or kept[0] is not source:  # `functools.wraps` copies attributes
        kept = source._as_tool = source, Tool(source)
    return kept[1]


def find_tools(wanted: Iterable[str | Callable[..., Any]], park: Park) -> dict[str, Tool]:
    """The tools by name. A string names a function in the park's functions/, else a built-in or a plugin's."""
    tools: dict[str, Tool] = {}
    for source in wanted:
        tool = tool_of(_named(source, park) if isinstance(source, str) else source)
        if tools.setdefault(tool.name, tool) is not tool:
            raise UsageError(f"Two tools are named {tool.name}. Rename one.")
    return tools


def code_of_tools(wanted: Sequence[object], park: Park) -> list[Any]:
    """The text of each file that defines one of the named tools, and what each nested agent or graph is made from."""
    names = {source for source in wanted if isinstance(source, str)}
    files = [drop_in for drop_in in load_folder(park.functions) if names & drop_in.members.keys()] if names else []
    nested = [source.made_from for source in wanted if hasattr(source, "made_from")]
    return [*(read_text(drop_in.file) for drop_in in files), *nested]


def tools_in(folders: Iterable[Path]) -> tuple[list[tuple[str, Any, Path]], list[Failure]]:
    """The name, function and file of each tool in these folders, and what is wrong with the files that gave none."""
    drop_ins = [drop_in for folder in folders for drop_in in load_folder(folder)]
    offered = [
        (key, member, drop_in.file)
        for drop_in in drop_ins
        for key, member in drop_in.members.items()
        if _is_function_node(member) or not isinstance(member, type)
    ]
    return offered, [drop_in.error for drop_in in drop_ins if drop_in.error]


def _named(name: str, park: Park) -> Any:
    offered, failures = tools_in([park.functions])
    if name not in builtin.MODULES and all(key != name for key, _, _ in offered):
        offered, failures = tools_in([park.functions, *plugin_folders(park, "functions")])
    matches = [(member, file) for key, member, file in offered if key == name]
    if len(matches) > 1:
        raise UsageError(f"Both {matches[0][1]} and {matches[1][1]} define a tool named {name}. Rename one.")
    if matches:
        return matches[0][0]
    if name in builtin.MODULES:
        return builtin.built_in_tool(name)
    broken = [f"It may be in a file that is broken: {failure}" for failure in failures]
    hint = " ".join(broken) or f"Tools are the functions in {park.functions}."
    raise not_found("tool", name, {*builtin.MODULES, *(key for key, _, _ in offered)}, hint)
