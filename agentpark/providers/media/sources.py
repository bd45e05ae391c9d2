"""The media that a job is given: where they are, what they hold, and whether the vendor takes them."""

from __future__ import annotations

import asyncio
import base64
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import BeforeValidator

from agentpark.core.contract import WHOLE_MESSAGES
from agentpark.core.errors import UsageError
from agentpark.core.jsonio import loads
from agentpark.core.message import Message, Resource, Text
from agentpark.providers.media.http import download

MB = 2**20
MODEL_FORMATS = ("glb", "gltf", "obj", "stl", "fbx", "usdz")
_UNBOUNDED = (0, float("inf"))


def kind_of(file: Resource) -> str:
    name = file.uri if file.is_local else urlsplit(file.uri).path  # a signed link ends in a query
    if PurePath(name).suffix[1:].lower() in MODEL_FORMATS:
        return "model"
    return Resource.of(name).kind if file.kind == "url" else file.kind


def _locations(kind: str, value: object) -> list[str]:
    """From a path, a URL, a node's result, a list of those, or text with a JSON list or one on each line."""
    if isinstance(value, Message) and value.files:
        if found := [file.uri for file in value.files if kind_of(file) == kind]:
            return found
        raise ValueError(f"The node gave no {kind}")
    if isinstance(value, Message):
        return _locations(kind, value.value)
    if isinstance(value, list | tuple):
        return [location for item in value for location in _locations(kind, item)]
    if isinstance(value, PurePath | Resource):
        return [str(value)]
    if not isinstance(value, str | None):
        raise ValueError("Give a path, a URL or a node")
    text = (value or "").strip("\ufeff \t\r\n")
    if text.startswith("[") and text.endswith("]"):
        return _locations(kind, loads(text))
    return [line.strip().strip("\"'") for line in text.splitlines() if line.strip()]


def _location(kind: str, value: object) -> str | None:
    found = _locations(kind, value)
    if len(found) > 1:
        raise ValueError(f"It takes one {kind}, and got {len(found)}. Pick one, as in `node.files[0]`")
    return found[0] if found else None


Images = Annotated[list[str], BeforeValidator(partial(_locations, "image")), WHOLE_MESSAGES]
Videos = Annotated[list[str], BeforeValidator(partial(_locations, "video")), WHOLE_MESSAGES]
Audios = Annotated[list[str], BeforeValidator(partial(_locations, "audio")), WHOLE_MESSAGES]
Image = Annotated[str | None, BeforeValidator(partial(_location, "image")), WHOLE_MESSAGES]
Video = Annotated[str | None, BeforeValidator(partial(_location, "video")), WHOLE_MESSAGES]
Model = Annotated[str | None, BeforeValidator(partial(_location, "model")), WHOLE_MESSAGES]


def prompt_from(prompt: str, inputs: Iterable[Message]) -> str:
    """Data counts as text only without files: beside them, as from a Map, it just lists them."""
    texts = [m.text for m in inputs if not m.files or any(type(part) is Text for part in m.parts)]
    return "\n\n".join(text.strip() for text in (prompt, *texts) if text.strip())


def media_in(inputs: Iterable[Message], *kinds: str) -> list[list[str]]:
    """The inputs' files, a list for each kind. A 3D model's previews and textures are not media of their own."""
    found: dict[str, list[str]] = {kind: [] for kind in kinds}
    for message in inputs:
        models = [file for file in message.files if kind_of(file) == "model"]
        for file in models or message.files:
            if kind_of(file) not in found:
                raise UsageError(
                    f"This node takes {' and '.join(kinds)} files, and cannot tell that {file.name} is one. "
                    "Leave it out, or pass it by the setting that it is meant for."
                )
            found[kind_of(file)].append(file.uri)
    return list(found.values())


class Limits(NamedTuple):
    kind: str
    formats: tuple[str, ...]
    megabytes: int
    sides: tuple[float, float] = _UNBOUNDED
    ratio: tuple[float, float] = _UNBOUNDED
    megapixels: tuple[float, float] = _UNBOUNDED
    seconds: tuple[float, float] = _UNBOUNDED
    fps: tuple[float, float] = _UNBOUNDED


@dataclass
class Source:
    """A checked local file, or a URL that the vendor will fetch and check."""

    url: str = ""
    path: Path = Path()
    format: str = ""
    mime: str = ""
    size: int = 0
    seconds: float = 0

    def base64(self) -> str:
        return base64.b64encode(self.path.read_bytes()).decode()

    def inline(self) -> str:
        return self.url or f"data:{self.mime};base64,{self.base64()}"

    def part(self, stem: str) -> tuple[str, bytes, str]:
        """For a multipart form, under a name that tells its true format and nothing of this machine."""
        return f"{stem}.{self.format}", self.path.read_bytes(), self.mime


class Sources:
    """Leaving it as a context removes the files that it fetched."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._fetched: tempfile.TemporaryDirectory[str] | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._fetched:
            self._fetched.cleanup()

    async def open(self, location: str, limits: Limits, *, fetch: bool = False) -> Source:
        """With `fetch`, a URL is downloaded, for a vendor that takes only bytes."""
        scheme = urlsplit(location[:20]).scheme
        if scheme in ("http", "https", "asset", "oss") and not fetch:
            return Source(url=location)
        if scheme in ("http", "https"):
            name = PurePath(urlsplit(location).path).name
            await download(location, path := self._scratch(name), limits.megabytes * MB)
        elif scheme == "data":
            name, path = "The data URL", self._scratch("")
            path.write_bytes(base64.b64decode(location.partition(",")[2]))
        else:
            path = self.folder / Path(location).expanduser()
            name = path.name
        return await asyncio.to_thread(_checked, path, name, limits)

    def _scratch(self, name: str) -> Path:
        self._fetched = self._fetched or tempfile.TemporaryDirectory(prefix="agentpark-media-")
        suffix = PurePath(name).suffix
        return Path(tempfile.mkdtemp(dir=self._fetched.name), f"file{suffix if suffix[1:].isalnum() else ''}")


def _checked(path: Path, name: str, limits: Limits) -> Source:
    try:
        size = path.stat().st_size if path.is_file() else None
    except (OSError, ValueError):
        size = None
    if size is None:
        raise UsageError(f"There is no {limits.kind} file at {str(path)[:300]}. Check the path, or `working_path`.")
    if size > limits.megabytes * MB:
        raise UsageError(f"{name} has {size / MB:.1f} MB, and the provider takes {limits.megabytes}. Make it smaller.")
    facts = {"image": _image_facts, "model": _model_facts}.get(limits.kind, _track_facts)(path, limits.kind)
    format = facts.get("format")
    if format not in limits.formats or not size:
        formats = ", ".join(limits.formats)
        raise UsageError(f"{name} is no {limits.kind} that the provider takes. Convert it to one of: {formats}.")
    width, height = facts.get("width") or 0, facts.get("height") or 0
    for what, value, (least, most) in (
        ("width in pixels", width, limits.sides),
        ("height in pixels", height, limits.sides),
        ("ratio of width to height", height and width / height, limits.ratio),
        ("size in megapixels", width * height / 1e6, limits.megapixels),
        ("length in seconds", round(facts.get("seconds", 0), 1), limits.seconds),
        ("frame rate", round(facts.get("fps", 0)), limits.fps),
    ):
        if value and not least <= value <= most:
            raise UsageError(
                f"The {what} of {name} is {value:.5g}, and the provider takes {least:.4g} to {most:.4g}. "
                "Resize or trim it."
            )
    return Source("", path, format, f"{limits.kind}/{format}", size, facts.get("seconds", 0))


def _model_facts(path: Path, kind: str) -> dict[str, Any]:
    return {"format": path.suffix[1:].lower()}


def _image_facts(path: Path, kind: str) -> dict[str, Any]:
    from PIL import Image as Pillow

    try:
        with Pillow.open(path) as image:
            format = (image.format or "").lower().replace("mpo", "jpeg")  # as phones write a JPEG
            return {"format": format, "width": image.width, "height": image.height}
    except (OSError, Pillow.DecompressionBombError):
        return {}


def _track_facts(path: Path, kind: str) -> dict[str, Any]:
    from pymediainfo import MediaInfo

    with path.open("rb") as file:
        info = MediaInfo.parse(file)
    general, tracks = info.general_tracks[0], info.video_tracks if kind == "video" else info.audio_tracks
    if not tracks:
        return {}
    formats = {"MPEG-4": "mp4", "QuickTime": "mov", "AVI": "avi", "Wave": "wav", "MPEG Audio": "mp3"}
    return {
        "format": "mov" if general.format_profile == "QuickTime" else formats.get(general.format),
        "width": tracks[0].width,
        "height": tracks[0].height,
        "seconds": float(tracks[0].duration or general.duration or 0) / 1000,
        "fps": float(tracks[0].frame_rate or 0) if kind == "video" else 0,
    }
