"""Messages: the immutable values that flow between nodes."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePath
from typing import Any, Literal

from agentpark.core.errors import UsageError
from agentpark.core.jsonio import dumps, loads, quote

ResourceKind = Literal["image", "video", "audio", "document", "file", "url"]
PART_KINDS = ("text", "data", "image", "video", "audio", "document", "file", "url", "tool_call", "meta")
_DOCUMENT_TYPES = ("text/", "application/pdf", "application/json", "application/msword", "application/vnd.openxml")
_UNREAD: Any = object()


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Data:
    """A JSON value, held as its encoding so that no reader can change what another sees."""

    json: str
    model: str = ""  # the name of the pydantic class that it came from
    model_class: Any = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, value: object) -> Data:
        if hasattr(type(value), "model_validate_json"):
            return cls(dumps(value), type(value).__qualname__, type(value))
        return cls(dumps(value))

    def value(self) -> Any:
        """A fresh copy: an instance of its pydantic class if this process defines that, else plain JSON values."""
        for model in [self.model_class] if self.model_class else _models_named(self.model):
            try:
                return model.model_validate_json(self.json, by_name=True)
            except ValueError:
                continue  # a namesake, or the class has changed since
        return loads(self.json)


def _models_named(name: str) -> list[Any]:
    if not name or "pydantic" not in sys.modules:
        return []
    classes = [sys.modules["pydantic"].BaseModel]
    for parent in classes:
        classes.extend(parent.__subclasses__())
    return [model for model in reversed(classes) if model.__qualname__ == name]


@dataclass(frozen=True, slots=True)
class Resource:
    """A file on disk or a URL. Only the reference is journaled."""

    uri: str
    kind: ResourceKind = "file"
    mime: str = ""
    name: str = ""

    @classmethod
    def of(cls, location: str | os.PathLike[str]) -> Resource:
        """The resource at a path or an http(s) URL, with its kind told from its extension."""
        import mimetypes

        uri = os.fspath(location)
        remote = uri.startswith(("http://", "https://"))
        mime = mimetypes.guess_type(uri)[0] or ("text/markdown" if uri.lower().endswith(".md") else "")
        kind: Any = mime.partition("/")[0]
        if kind not in ("image", "video", "audio"):
            kind = "url" if remote else "document" if mime.startswith(_DOCUMENT_TYPES) else "file"
        return cls(uri if remote else os.path.abspath(uri), kind, mime, PurePath(uri).name)

    @property
    def is_local(self) -> bool:
        return "://" not in self.uri and not self.uri.startswith("data:")

    @property
    def path(self) -> Path:
        if not self.is_local:
            raise UsageError(f"{self.uri[:80]} is not a local file. Download it first, or use `.uri`.")
        return Path(self.uri)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.uri


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's call of a tool and, once it has ended, what came of it."""

    call_id: str
    name: str
    args: Any = field(default_factory=dict)
    status: Literal["requested", "done", "failed", "cancelled", "skipped"] = "requested"
    result: str = ""


@dataclass(frozen=True, slots=True)
class Meta:
    """Facts about a message. A model that is given the message is told them, unless they are `private`."""

    meta: dict[str, Any]
    private: bool = False


Part = Text | Data | Resource | ToolCall | Meta


class Message:
    """Parts of text, data, resources, tool calls and meta."""

    __slots__ = ("_data", "parts", "ref")

    def __init__(self, *parts: Part) -> None:
        self.parts = parts
        self.ref: tuple[object, str] | None = None  # a store, and its reference to this message
        self._data = _UNREAD

    @classmethod
    def of(cls, value: object) -> Message:
        """A str is text, a Path is a file, a part or a list of parts is itself, and anything else is data."""
        if isinstance(value, str):
            return cls(Text(value))
        if isinstance(value, Message):
            return value
        if type(value) in (int, float, dict):
            return cls(Data(dumps(value)))
        if isinstance(value, PurePath):
            return cls(Resource.of(value))
        if isinstance(value, Part):
            return cls(value)
        if isinstance(value, list | tuple) and value and all(isinstance(item, Part | PurePath) for item in value):
            return cls(*(cls.of(item).parts[0] for item in value))
        return cls(Data.of(value))

    @classmethod
    def join(cls, messages: Iterable[Message], separator: str = "") -> Message:
        """One message with the texts joined, and the data and resources of all."""
        messages = list(messages)
        texts = [message.text for message in messages if any(isinstance(p, Text | Data) for p in message.parts)]
        rest = [part for message in messages for part in message.parts if isinstance(part, Data | Resource)]
        return cls(Text(separator.join(texts)), *rest)

    @property
    def text(self) -> str:
        """The text parts; without any, the data as JSON; without that, the resources' locations."""
        parts = self.parts
        if len(parts) == 1 and type(parts[0]) is Text:
            return parts[0].text
        if texts := [part.text for part in parts if type(part) is Text]:
            return "\n".join(texts)
        if data := self.data_part:
            value = loads(data.json)
            return value if isinstance(value, str) else "" if value is None else dumps(value, spaced=True)
        return "\n".join(file.uri for file in self.files)

    @property
    def data_part(self) -> Data | None:
        """The data part, or several as one list."""
        parts = self.parts
        if len(parts) == 1 and type(parts[0]) is Data:
            return parts[0]
        found = [part for part in parts if type(part) is Data]
        if len(found) > 1:
            return Data(f"[{','.join(part.json for part in found)}]")
        return found[0] if found else None

    @property
    def data(self) -> Any:
        """The structured value, or None."""
        if self._data is _UNREAD:
            part = self.data_part
            self._data = part.value() if part else None
        return self._data

    @property
    def value(self) -> Any:
        """A fresh copy of the data if there is any, else the text."""
        part = self.data_part
        return part.value() if part else self.text

    @property
    def files(self) -> list[Resource]:
        return [part for part in self.parts if type(part) is Resource]

    @property
    def only_lists_files(self) -> bool:
        """Whether its data says no more than where its files are, as that of a Map of images does."""
        if not ((places := {file.uri for file in self.files}) and isinstance(self.data, list)):
            return False
        return all(isinstance(item, str) and places.issuperset(item.splitlines()) for item in self.data)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [part for part in self.parts if type(part) is ToolCall]

    @property
    def meta(self) -> dict[str, Any]:
        return {key: value for part in self.parts if type(part) is Meta for key, value in part.meta.items()}

    @property
    def message(self) -> Message:
        return self

    def with_text(self, text: str) -> Message:
        """New text with the same resources. Data is left behind, since it would contradict the text."""
        return Message(Text(text), *self.files)

    def encoded_parts(self) -> list[str]:
        """Each part as compact JSON, in which text is a bare string. `from_json` reads it."""
        return list(map(_encode_part, self.parts))

    def to_json(self) -> list[dict[str, Any]]:
        """The parts, each an object with a `type`."""
        return [_part_to_json(part) for part in self.parts]

    @classmethod
    def from_json(cls, value: str | list[Any] | Mapping[str, Any]) -> Message:
        """Read a string, a list of parts, or an object with `parts`."""
        try:
            parts = [value] if isinstance(value, str) else value["parts"] if isinstance(value, Mapping) else value
            return cls(*map(_part_from_json, parts))
        except (KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"That is not a message ({error!r}). Send text, or a list of typed parts.") from None

    def __str__(self) -> str:
        return self.text

    def __contains__(self, text: str) -> bool:
        return text in self.text

    def __format__(self, spec: str) -> str:
        return format(self.text, spec)

    def __repr__(self) -> str:
        return f"Message({', '.join(map(repr, self.parts))})"

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return self.text == other
        if isinstance(other, int | float):
            raise UsageError(f"A message cannot be compared with {other!r}. Compare its `.data`.")
        return isinstance(other, Message) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash(self.text)


def _encode_part(part: Part) -> str:
    if type(part) is Text:
        return quote(part.text)
    if type(part) is Data:
        return f'{{"data":{part.json},"model":{quote(part.model)}}}' if part.model else f'{{"data":{part.json}}}'
    return dumps(_part_to_json(part))


def _part_to_json(part: Part) -> dict[str, Any]:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case Data():
            return {"type": "structured", "data": loads(part.json)}
        case Resource():
            return {"type": "resource", "resource": asdict(part)}
        case ToolCall():
            return {"type": "tool_call"} | {key: getattr(part, key) for key in ToolCall.__slots__}
        case Meta():
            return {"type": "meta", "meta": part.meta} | ({"private": True} if part.private else {})
    raise UsageError(f"A {type(part).__name__} is not a part of a message. Write `Message.of(value)`.")


def _part_from_json(part: Any) -> Part:
    if isinstance(part, str):
        return Text(part)
    match part.get("type", "structured"):
        case "text":
            return Text(str(part["text"]))
        case "structured":
            return Data(dumps(part["data"]), part.get("model", ""))
        case "resource":
            given = part["resource"]
            guess = Resource.of(given["uri"]) if "kind" not in given else Resource(given["uri"], given["kind"])
            kind: Any = {"doc": "document"}.get(guess.kind, guess.kind)
            return Resource(guess.uri, kind, given.get("mime") or guess.mime, given.get("name") or guess.name)
        case "tool_call":
            return ToolCall(**{key: part[key] for key in ToolCall.__slots__ if key in part})
        case "meta":
            return Meta(dict(part["meta"]), bool(part.get("private")))
    raise KeyError(part["type"])
