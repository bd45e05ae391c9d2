"""Writes the built-in node types' typed constructors, for editors and type checkers, from their settings models."""

from __future__ import annotations

import collections.abc
import inspect
from collections import defaultdict
from datetime import date, datetime, time, timedelta
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator

from agentpark.engine.node import Node
from agentpark.engine.port import Port
from agentpark.nodes._registry import BUILT_IN, built_in

COMMAND = "python -m agentpark.notebook.constructors"
FILE = Path(__file__).parents[1] / "_constructors.pyi"
# What pydantic converts to each of these.
_ALSO: dict[object, str] = {Path: "str", timedelta: "float | str", datetime: "str", date: "str", time: "str"}


class _Writer:
    def __init__(self) -> None:
        self.imports: dict[str, set[str]] = defaultdict(set)

    def _name(self, module: str, name: str) -> str:
        if module != "builtins":
            self.imports["pathlib" if module.startswith("pathlib") else module].add(name.partition(".")[0])
        return name

    def _or_port(self, annotation: Any) -> str:
        return " | ".join(dict.fromkeys([*self._choices(annotation), "Port"]))

    def _choices(self, annotation: Any) -> list[str]:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            lenient = any(isinstance(mark, BeforeValidator) for mark in arguments[1:])
            return ["Any"] if lenient else self._choices(arguments[0])
        if origin in (Union, UnionType):
            return [choice for argument in arguments for choice in self._choices(argument)]
        if origin is Literal:
            return [f"{self._name('typing', 'Literal')}[{', '.join(map(repr, arguments))}]"]
        if origin is collections.abc.Callable:
            return [f"{self._name('collections.abc', 'Callable')}[..., Any]"]
        if origin in (list, tuple, set, frozenset):
            return [f"Sequence[{self._or_port(arguments[0])}]"]
        if origin is dict:
            return [f"Mapping[str, {self._or_port(arguments[1])}]"]
        if origin is type:
            return [f"type[{self._choices(arguments[0])[0]}]"]
        if annotation is NoneType:
            return ["None"]
        if annotation is Any or not isinstance(annotation, type):
            return ["Any"]
        also = "Mapping[str, Any]" if issubclass(annotation, BaseModel) else _ALSO.get(annotation)
        return [self._name(annotation.__module__, annotation.__qualname__), *(also.split(" | ") if also else ())]

    def constructor(self, node_type: type[Node]) -> str:
        name, most, fields = node_type.__name__, node_type.inputs[1], node_type.settings_model().model_fields
        self.imports[BUILT_IN[name]].add(f"{name} as _{name}")
        inputs = ["*inputs: object"] if most is None else [f"input{n + 1}: object = ..." for n in range(most)]
        parameters = ["self", *inputs, *([] if most is None else ["/", "*"])]
        parameters += [f"{node_type.input_name}: object = ..."] * (node_type.input_name not in ("", *fields))
        own_first = sorted(fields.items(), key=lambda item: item[0] in Node.Settings.model_fields)
        for key, field in own_first:
            annotation = self._or_port(Annotated[field.annotation, None, *field.metadata])
            parameters.append(f"{key}: {annotation}{'' if field.is_required() else ' = ...'}")
        common = {"name": "str | None", "after": "Port | Sequence[Port] | None"}
        parameters += [f"{key}: {annotation} = ..." for key, annotation in common.items() if key not in fields]
        about = [*inspect.cleandoc(node_type.__doc__ or "").splitlines(), "", "Args:"]
        about += [f"    {key}: {field.description}" for key, field in own_first if field.description]
        docstring = "\n".join(f"    {line}".rstrip() for line in about).strip().replace("\\", "\\\\")
        signature = "".join(f"        {parameter},\n" for parameter in parameters)
        return (
            f'class {name}(_{name}):\n    """{docstring}\n    """\n\n    def __init__(\n{signature}    ) -> None: ...\n'
        )


def render() -> str:
    writer = _Writer()
    writer.imports |= {"collections.abc": {"Mapping", "Sequence"}, "typing": {"Any"}, Port.__module__: {"Port"}}
    classes = [writer.constructor(built_in(name)) for name in sorted(BUILT_IN)]
    imports = [f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(writer.imports.items())]
    header = [f"# Generated from the settings models. To bring it up to date: {COMMAND}", "# ruff: noqa", "# fmt: off"]
    return "\n".join([*header, *imports, "", f"__all__ = {sorted(BUILT_IN)!r}", "", *classes])


if __name__ == "__main__":
    FILE.write_text(render(), encoding="utf-8", newline="\n")
