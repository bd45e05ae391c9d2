"""Images from OpenAI, Gemini and Doubao's Seedream. Each answers in the one paid call."""

from __future__ import annotations

import asyncio
import base64
import io
import math
import os
import re
from pathlib import Path
from typing import Any, ClassVar, Literal
from urllib.parse import quote

from pydantic import Field, field_validator

from agentpark.core.files import write_atomically
from agentpark.providers.media.http import Api
from agentpark.providers.media.job import Job, JobSettings, Output, Status, Task, TaskFailed, given, require
from agentpark.providers.media.sources import MB, Images, Limits, Source, media_in, prompt_from

Ratio = Literal["1:1", "2:3", "3:2", "3:4", "4:3", "4:5", "5:4", "9:16", "16:9", "21:9", "1:4", "4:1", "1:8", "8:1"]
_SEEDREAM_2K = {(4, 3): (2304, 1728), (16, 9): (2848, 1600), (3, 2): (2496, 1664), (21, 9): (3136, 1344)}
_SEEDREAM_2K |= {ratio[::-1]: size[::-1] for ratio, size in _SEEDREAM_2K.items()}
# Presets, and the fewest and most pixels.
_SEEDREAM_SIZES = {
    "seedream-4-0": (("1K", "2K", "4K"), 921_600, 16_777_216),
    "seedream-4-5": (("2K", "4K"), 3_686_400, 16_777_216),
    "seedream-5-0-lite": (("2K", "3K"), 3_686_400, 10_404_496),
}
_OPENAI_SIZES = {
    "gpt-image-1": {"1:1": "1024x1024", "3:2": "1536x1024", "2:3": "1024x1536"},
    "dall-e-3": {"1:1": "1024x1024", "16:9": "1792x1024", "9:16": "1024x1792"},
}


class ImageSettings(JobSettings):
    prompt: str = Field("", description="What to draw. The inputs' text is added to it.")
    reference_images: Images = Field([], description="Images to edit or follow, besides those in the inputs.")
    model: str | None = Field(None, description="The provider's image model if unset.")
    aspect_ratio: Ratio | None = Field(None, description="Width to height; the model's choice if unset.")
    image_size: str | None = Field(None, description="1K, 2K, 4K, or pixels such as 1536x1024.")
    response_format: Literal["url", "b64_json"] = Field("url", description="How it travels, where there is a choice.")
    watermark: bool = Field(False, description="Whether Doubao marks the image as generated.")
    filename_prefix: str = Field("generated_image", description="How the files' names begin.")

    @field_validator("image_size")
    @classmethod
    def _is_a_size(cls, size: str | None) -> str | None:
        size = size and re.sub(r"\s*[X×*]\s*", "x", size.strip().upper())
        if size and not re.fullmatch(r"512|[12348]K|[1-9]\d{1,4}x[1-9]\d{1,4}", size):
            raise ValueError("Write 1K, 2K, 4K, or pixels such as 1536x1024")
        return size


class _ImageJob(Job[ImageSettings]):
    mode = "image_generation"
    answers_at_once = True
    default_model: ClassVar[str]
    limits: ClassVar[Limits]
    most_references = 14
    takes_links = False
    request: dict[str, Any]  # the arguments of the API call

    async def prepare(self) -> None:
        settings, inputs = self.settings, self.order.inputs
        self.model = self.model_from(settings.model or self.provider.config.image_model, self.default_model, "seedance")
        prompt = prompt_from(settings.prompt, inputs)
        require(prompt, "There is no prompt. Pass text or a node as the input, or set `prompt`.")
        locations = [*settings.reference_images, *media_in(inputs, "image")[0]]
        most = self.most_references
        require(len(locations) <= most, f"{self.model} takes {most} reference images, not {len(locations)}. Use fewer.")
        require(not settings.watermark or self.takes_links, "Only Doubao has a `watermark` setting. Leave it out.")
        if settings.aspect_ratio and "x" in (size := settings.image_size or ""):
            (width, height), (across, down) = _numbers(size), _numbers(settings.aspect_ratio)
            agree = math.isclose(width / height, across / down, rel_tol=0.03)
            require(agree, f"image_size {size} is not {settings.aspect_ratio}. Leave one of the two out.")
        references = [await self.sources.open(at, self.limits, fetch=not self.takes_links) for at in locations]
        self.request = await asyncio.to_thread(self.write, prompt, references)

    def write(self, prompt: str, references: list[Source]) -> dict[str, Any]:
        raise NotImplementedError

    def read(self, reply: dict[str, Any]) -> tuple[list[dict[str, Any]], tuple[int, int]]:
        """Items with a `url`, a `b64_json` or an `error`; and the tokens in and out."""
        usage = reply.get("usage") or {}
        return reply["data"], (usage.get("input_tokens", 0), usage.get("output_tokens", 0))

    async def create(self, folder: Path) -> Task:
        reply = await self.api.call("POST", paid=True, **self.request)
        items, tokens = self.read(reply)
        errors = [
            ": ".join(str(words) for key in ("code", "message") if (words := item["error"].get(key)))[:600]
            for item in items
            if item.get("error")
        ]
        made = [item for item in items if item.get("url") or item.get("b64_json")]
        if not made:
            reason = "; ".join(errors) or "no reason given"
            raise TaskFailed(f"Provider '{self.provider.id}' made no image ({reason}). Change the prompt or the media.")
        for error in errors:
            self.order.notice(f"One image was not made: {error}")
        files = [await asyncio.to_thread(_kept, folder, item) for item in made]
        meta = given(size=made[0].get("size"), revised_prompt=made[0].get("revised_prompt"), errors=errors or None)
        return {"id": reply.get("responseId") or os.urandom(6).hex(), "files": files, "tokens": tokens, "meta": meta}

    async def poll(self, task: Task) -> Status:
        files = task["files"]
        outputs = [
            Output(kind="image", label=str(n) if len(files) > 1 else "", **file) for n, file in enumerate(files, 1)
        ]
        return Status("done", outputs, task["meta"], tuple(task["tokens"]))


def _kept(folder: Path, item: dict[str, Any]) -> dict[str, Any]:
    from PIL import Image, UnidentifiedImageError

    encoded = item.get("b64_json") or item["url"]
    if encoded.startswith(("http://", "https://")):
        return {"url": encoded}
    content = base64.urlsafe_b64decode(encoded.rpartition(",")[2] + "==")  # this reads both alphabets
    try:
        format = Image.open(io.BytesIO(content)).format or ""
    except UnidentifiedImageError:
        raise ValueError("it holds no image") from None
    name = f".{os.urandom(8).hex()}.{format.lower().replace('jpeg', 'jpg')}"
    write_atomically(folder / name, content)
    return {"url": name, "inline": True}


def _numbers(text: str) -> tuple[int, int]:
    first, second = re.split("[x:]", text)
    return int(first), int(second)


def _pixels(ratio: str, area: int) -> str:
    across, down = _numbers(ratio)
    unit = math.sqrt(area / (across * down))
    return f"{int(across * unit) // 16 * 16}x{int(down * unit) // 16 * 16}"


def _area(preset: str) -> int:
    return (int(preset[0]) * 1024 if preset.endswith("K") else int(preset)) ** 2


class Seedream(_ImageJob):
    default_model = "doubao-seedream-4-5-251128"
    limits = Limits("image", ("jpeg", "png", "webp", "bmp", "tiff", "gif"), 10, megapixels=(0, 36))
    takes_links = True

    def write(self, prompt: str, references: list[Source]) -> dict[str, Any]:
        settings, images = self.settings, [source.inline() for source in references]
        body = given(model=self.model, prompt=prompt, size=self._size(), watermark=settings.watermark)
        body |= given(response_format=settings.response_format, image=images[0] if len(images) == 1 else images or None)
        return {"path": "/images/generations", "json": body}

    def _size(self) -> str | None:
        """Seedream has no ratio, so one is turned into pixels."""
        size, ratio = self.settings.image_size, self.settings.aspect_ratio
        known = next((row for name, row in _SEEDREAM_SIZES.items() if name in self.model.replace(".", "-")), None)
        if size and known:
            presets, fewest, most = known
            fits = fewest <= math.prod(_numbers(size)) <= most if "x" in size else size in presets
            advice = f"Use {', '.join(presets)}, or {fewest:,} to {most:,} pixels."
            require(fits, f"{self.model} cannot make the size {size}. {advice}")
        if not ratio or "x" in (size or ""):
            return size
        if size in (None, "2K") and _numbers(ratio) in _SEEDREAM_2K:
            return "{}x{}".format(*_SEEDREAM_2K[_numbers(ratio)])
        return _pixels(ratio, _area(size or "2K"))


class OpenAiImage(_ImageJob):
    default_model = "gpt-image-2"
    limits = Limits("image", ("png", "jpeg", "webp"), 50)
    most_references = 16

    def write(self, prompt: str, references: list[Source]) -> dict[str, Any]:
        format = None if "gpt-image" in self.model else self.settings.response_format  # those refuse the field
        fields = given(model=self.model, prompt=prompt, size=self._size(), response_format=format)
        if not references:
            return {"path": "/images/generations", "json": fields}
        field = "image[]" if len(references) > 1 else "image"
        files = [(field, source.part(f"image{n}")) for n, source in enumerate(references)]
        return {"path": "/images/edits", "data": fields, "files": files}

    def _size(self) -> str | None:
        size, ratio = self.settings.image_size, self.settings.aspect_ratio
        if not (size or ratio) or "x" in (size or ""):
            return size
        if fixed := next((sizes for name, sizes in _OPENAI_SIZES.items() if self.model.startswith(name)), None):
            fits = size in (None, "1K") and (ratio or "1:1") in fixed
            require(fits, f"{self.model} makes only 1K images of {', '.join(fixed)}. Choose one, or another model.")
            return fixed[ratio or "1:1"]
        if size == "4K" and ratio in ("16:9", "9:16"):
            return "3840x2160" if ratio == "16:9" else "2160x3840"
        require(size in (None, "1K", "2K"), f"{self.model} makes 1K and 2K, and 4K at 16:9 or 9:16. Choose one.")
        return _pixels(ratio or "1:1", _area(size or "1K"))


class GeminiImage(_ImageJob):
    default_model = "gemini-3.1-flash-image"
    limits = Limits("image", ("png", "jpeg", "webp"), 15)

    def write(self, prompt: str, references: list[Source]) -> dict[str, Any]:
        root = self.provider.config.url.removesuffix("/openai")
        self.api = Api(self.provider, root if re.search(r"/v\d\w*$", root) else f"{root}/v1beta", "x-goog-api-key")
        fits = sum(source.size for source in references) <= 15 * MB  # which is 20 in base64
        require(fits, "Gemini takes 15 MB of reference images in all. Use fewer or smaller ones.")
        images = [{"inlineData": {"mimeType": source.mime, "data": source.base64()}} for source in references]
        shape = given(aspectRatio=self.settings.aspect_ratio, imageSize=self.settings.image_size)
        body = {
            "contents": [{"role": "user", "parts": [{"text": prompt}, *images]}],
            "generationConfig": given(responseModalities=["TEXT", "IMAGE"], imageConfig=shape or None),
        }
        return {"path": f"/models/{quote(self.model.removeprefix('models/'), safe='')}:generateContent", "json": body}

    def read(self, reply: dict[str, Any]) -> tuple[list[dict[str, Any]], tuple[int, int]]:
        candidate, usage = (reply.get("candidates") or [{}])[0], reply.get("usageMetadata") or {}
        parts = [part for part in (candidate.get("content") or {}).get("parts") or [] if not part.get("thought")]
        items: list[dict[str, Any]] = [{"b64_json": p["inlineData"]["data"]} for p in parts if "inlineData" in p]
        code = candidate.get("finishReason") or (reply.get("promptFeedback") or {}).get("blockReason")
        refusal = {"error": {"code": code, "message": " ".join(part.get("text", "") for part in parts).strip()}}
        made = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
        return items or [refusal], (usage.get("promptTokenCount", 0), made)
