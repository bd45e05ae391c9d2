"""A user's message as the text and images that every chat model takes."""

from __future__ import annotations

import base64
from dataclasses import dataclass

from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.jsonio import dumps, quote
from agentpark.core.message import Data, Message, Resource, Text, ToolCall

MAX_DOCUMENT_MB = 5
MAX_IMAGE_MB = 20
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass(frozen=True, slots=True)
class Image:
    url: str


def texts_and_images(message: Message, *, answered: bool) -> list[str | Image]:
    """Refuses what cannot be sent, unless the model has `answered` already: a file that has since been deleted
    must not end the conversation."""
    pieces: list[str | Image] = []
    for part in message.parts:
        match part:
            case Text():
                pieces.append(part.text)
            case Data():
                text = Message(part).text or part.json
                # A joined message spells out its data in its text.
                if not (text.startswith(("{", "[")) and any(text in said for said in pieces if isinstance(said, str))):
                    pieces.append(text)
            case ToolCall():
                pieces.append(describe_call(part))
            case Resource():
                try:
                    pieces.append(_attach(part))
                except UsageError:
                    if not answered:
                        raise
                    pieces.append(f"[The attachment {quote(_name(part))} is no longer available.]")
    return pieces


def describe_call(call: ToolCall) -> str:
    return f"[Tool {call.name}({dumps(call.args)}), {call.status}: {call.result}]"


def _name(resource: Resource) -> str:
    return resource.name or resource.uri[:80]


def _attach(resource: Resource) -> str | Image:
    if resource.kind in ("audio", "video"):
        raise _refusal(resource, f"it is {resource.kind}. Pass a transcript or still images instead")
    if resource.is_local:
        is_picture = resource.kind == "image" and resource.mime != "image/svg+xml"
        try:
            return _image(resource) if is_picture else _document(resource)
        except OSError as error:
            raise _refusal(resource, f"{error.strerror}. Check the path {resource.uri}") from None
    if resource.kind == "image":
        return Image(resource.uri)
    if resource.kind == "url":
        return resource.uri
    raise _refusal(resource, "it is not a local file. Download it first")


def _image(resource: Resource) -> Image:
    mime = resource.mime or Resource.of(resource.uri).mime
    if mime not in _IMAGE_TYPES:
        raise _refusal(resource, "only PNG, JPEG, GIF and WebP images can be. Convert it first")
    _check_file(resource, MAX_IMAGE_MB)
    return Image(f"data:{mime};base64,{base64.b64encode(resource.path.read_bytes()).decode()}")


def _document(resource: Resource) -> str:
    if resource.mime.startswith(("application/pdf", "application/msword", "application/vnd.openxml")):
        raise _refusal(resource, "it is not plain text. Extract its text first")
    _check_file(resource, MAX_DOCUMENT_MB)
    text = read_text(resource.path)
    if "\0" in text:
        raise _refusal(resource, "it is not UTF-8 text. Convert it first")
    return f"<file name={quote(_name(resource))}>\n{text}\n</file>"


def _check_file(resource: Resource, limit_mb: int) -> None:
    if resource.path.stat().st_size > limit_mb * 2**20:
        raise _refusal(resource, f"it is over the limit of {limit_mb} MB. Split or shrink it")
    if not resource.path.is_file():
        raise _refusal(resource, "it is not a file. For a folder, pass the files in it")


def _refusal(resource: Resource, reason: str) -> UsageError:
    return UsageError(f"'{_name(resource)}' cannot be sent to the model: {reason}.")
