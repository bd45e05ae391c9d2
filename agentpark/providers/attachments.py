"""A user's message as the text and media that a model takes. Each part is sent, converted or refused by name."""

from __future__ import annotations

import base64
import io
from collections.abc import Collection
from dataclasses import dataclass

from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.jsonio import dumps, quote
from agentpark.core.message import Data, Message, Meta, Resource, Text, ToolCall

MAX_DOCUMENT_MB = 5
MAX_MEDIA_MB = 20
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_PDF = "application/pdf"


@dataclass(frozen=True, slots=True)
class Media:
    kind: str  # image, audio, video or pdf
    mime: str
    name: str
    data: str = ""  # base64; empty for a link
    link: str = ""

    @property
    def url(self) -> str:
        return self.link or f"data:{self.mime};base64,{self.data}"


class CannotTake(UsageError):
    """The model lacks the `feature` that an attachment needs."""

    feature = ""


def texts_and_media(message: Message, features: Collection[str], *, answered: bool) -> list[str | Media]:
    """Refuses what cannot be sent, unless a model has `answered` already: a file that has since been deleted, or a
    change of provider, must not end the conversation."""
    pieces: list[str | Media] = []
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
            case Meta(private=False) if part.meta:
                pieces.append(f"<meta>{dumps(part.meta)}</meta>")
            case Resource():
                try:
                    pieces.append(attach(part, features))
                except UsageError:
                    if not answered:
                        raise
                    pieces.append(f"[The attachment {quote(_name(part))} is no longer available.]")
    return [piece for piece in pieces if isinstance(piece, Media) or piece.strip()]


def describe_call(call: ToolCall) -> str:
    return f"[Tool {call.name}({dumps(call.args)}), {call.status}: {call.result}]"


def attach(resource: Resource, features: Collection[str]) -> str | Media:
    if resource.kind == "url":
        return resource.uri
    kind, mime = str(resource.kind), resource.mime or Resource.of(resource.uri).mime
    is_media = kind in ("image", "audio", "video") and not (mime == "image/svg+xml" and resource.is_local)
    if is_media and kind not in features:
        error = CannotTake(f"'{_name(resource)}' cannot be sent to the model: it takes no {kind} input.")
        error.feature = kind
        raise error
    if not resource.is_local:
        return _remote(resource, mime, is_media)
    try:
        if not is_media and mime != _PDF:
            return _as_file(resource, _plain_text(resource, mime))
        _check_file(resource, MAX_MEDIA_MB)
        content = resource.path.read_bytes()
    except OSError as error:
        raise _refusal(resource, f"{error.strerror}. Check the path {resource.uri}") from None
    if mime == _PDF and "pdf" not in features:
        return _as_file(resource, _pdf_text(resource, content))
    if kind == "image" and mime not in _IMAGE_TYPES:
        mime, content = "image/png", _as_png(resource, content)
    mime = mime.replace("audio/x-", "audio/")
    return Media("pdf" if mime == _PDF else kind, mime, _name(resource), base64.b64encode(content).decode())


def _remote(resource: Resource, mime: str, is_media: bool) -> Media:
    heading, inline, data = resource.uri.partition(";base64,")
    if is_media and inline and heading.startswith("data:"):
        return Media(resource.kind, heading[5:], _name(resource), data)
    if is_media and resource.uri.startswith(("http://", "https://")):
        return Media(resource.kind, mime, _name(resource), link=resource.uri)
    raise _refusal(resource, "it is not a local file. Download it first")


def _name(resource: Resource) -> str:
    return resource.name or resource.uri[:80]


def _as_file(resource: Resource, text: str) -> str:
    return f"<file name={quote(_name(resource))}>\n{text}\n</file>"


def _as_png(resource: Resource, content: bytes) -> bytes:
    from PIL import Image

    png = io.BytesIO()
    try:
        with Image.open(io.BytesIO(content)) as image:
            if getattr(image, "n_frames", 1) > 1:
                raise _refusal(resource, "it has several pages or frames. Pass each as an image")
            image.convert("RGBA").save(png, "PNG")
    except (OSError, Image.DecompressionBombError):
        raise _refusal(resource, "it cannot be read as an image. Convert it to PNG or JPEG first") from None
    return png.getvalue()


def _pdf_text(resource: Resource, content: bytes) -> str:
    from pypdf import PdfReader

    try:
        pages = [(page.extract_text().strip(), len(page.images)) for page in PdfReader(io.BytesIO(content)).pages]
    except Exception as error:  # a damaged file can raise nearly anything
        raise _refusal(resource, f"it is damaged or needs a password ({error}). Save a plain copy") from None
    if not any(text for text, _ in pages):
        raise _refusal(resource, "it has no text, as in a scan. Use a provider that has the feature 'pdf'")
    return "\n\n".join(
        f"[Page {number}]\n{text}" + (f"\n[Pictures on this page that you cannot see: {pictures}]" if pictures else "")
        for number, (text, pictures) in enumerate(pages, 1)
    )


def _plain_text(resource: Resource, mime: str) -> str:
    if mime.startswith(("application/msword", "application/vnd.openxml")):
        raise _refusal(resource, "it is not plain text. Save it as a PDF or as text first")
    _check_file(resource, MAX_DOCUMENT_MB)
    text = read_text(resource.path)
    if "\0" in text:
        raise _refusal(resource, "it is not UTF-8 text. Convert it first")
    return text


def _check_file(resource: Resource, limit_mb: int) -> None:
    if resource.path.stat().st_size > limit_mb * 2**20:
        raise _refusal(resource, f"it is over the limit of {limit_mb} MB. Split or shrink it")
    if not resource.path.is_file():
        raise _refusal(resource, "it is not a file. For a folder, pass the files in it")


def _refusal(resource: Resource, reason: str) -> UsageError:
    return UsageError(f"'{_name(resource)}' cannot be sent to the model: {reason}.")
