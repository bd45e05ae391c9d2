"""Turns a message into the type that a parameter or a setting asks for."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError

from agentpark.core.contract import explain_invalid
from agentpark.core.errors import UsageError
from agentpark.core.message import Message, Resource

Converter = Callable[[Message], Any]


def _file(message: Message) -> Resource:
    files = message.files
    if len(files) > 1:
        raise UsageError(f"One file was expected, but {len(files)} came. Annotate the parameter as a list.")
    return files[0] if files else Resource.of(message.text.strip())


def _path(message: Message) -> Path:
    return _file(message).path if message.files else Path(message.text.strip())


_DIRECT: dict[Any, Converter] = {
    str: attrgetter("text"),
    Message: attrgetter("message"),
    Path: _path,
    Resource: _file,
    list[Resource]: attrgetter("files"),
    **dict.fromkeys((Any, object, inspect.Parameter.empty), attrgetter("value")),
}


def converter_for(annotation: Any) -> Converter:
    try:
        return _DIRECT.get(annotation) or _remembered(annotation)
    except TypeError:  # an annotation that cannot be hashed
        return _validating(annotation)


def _validating(annotation: Any) -> Converter:
    name = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    try:
        adapter = TypeAdapter(annotation)
    except PydanticSchemaGenerationError:
        raise UsageError(f"A message cannot become a {name}. Take a str, a Path, JSON or a pydantic model.") from None

    def as_data(message: Any) -> Any:
        return adapter.validate_json(message.data_part.json, by_name=True)

    def as_text(message: Message) -> Any:
        return adapter.validate_python(message.text)

    def as_json_text(message: Message) -> Any:
        return adapter.validate_json(message.text)

    def as_files(message: Message) -> Any:
        return adapter.validate_python([file.uri for file in message.files])

    def convert(message: Message) -> Any:
        data = message.data_part
        complaints = []
        for read in (as_data, as_text) if data else (as_text, as_json_text, as_files)[: 3 if message.files else 2]:
            try:
                return read(message)
            except ValidationError as error:
                complaints.append(error)
        # Text that parses as JSON is best explained by what is wrong inside it.
        as_json = not data and complaints[1].errors()[0]["type"] != "json_invalid"
        reason = explain_invalid(complaints[1 if as_json else 0])
        raise UsageError(f"{message.text[:60]!r} is not a valid {name}. {reason}")

    return convert


_remembered = lru_cache(maxsize=256)(_validating)
