"""Video from Doubao's Seedance."""

from __future__ import annotations

import asyncio
import re
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from pydantic import Field, field_validator

from agentpark.core.errors import ProviderError, UsageError
from agentpark.providers.media.job import Job, LinkSettings, Output, Status, Task, given, require
from agentpark.providers.media.sources import MB, Audios, Image, Images, Limits, Source, Videos, media_in, prompt_from

DEFAULT_MODEL = "doubao-seedance-2-0-260128"
DEFAULT_EXPIRY = 172_800
TASKS = "/contents/generations/tasks"
_LIMITS = {
    "image": Limits("image", ("jpeg", "png", "webp", "bmp", "tiff", "gif"), 30, sides=(300, 6000), ratio=(0.4, 2.5)),
    "video": Limits("video", ("mp4", "mov"), 200, seconds=(2, 15), fps=(24, 60)),
    "audio": Limits("audio", ("wav", "mp3"), 15, seconds=(2, 15)),
}
_DURATIONS = {"1.0": [*range(2, 13)], "1.5": [*range(4, 13), -1], "2.0": [*range(4, 16), -1]}


class VideoSettings(LinkSettings):
    prompt: str = Field("", description="What happens. The inputs' text is added to it.")
    first_frame_path: Image = Field(None, description="The opening image; else the inputs' only image.")
    last_frame_path: Image = Field(None, description="The closing image. It needs a first frame.")
    reference_images: Images = Field([], description="Up to 9 images to follow, in place of frames.")
    reference_videos: Videos = Field([], description="Up to 3 videos to follow, 15 seconds in all.")
    reference_audios: Audios = Field([], description="Up to 3 sounds to follow, 15 seconds in all.")
    model: str | None = Field(None, description="The provider's video model if unset.")
    resolution: Literal["480p", "720p", "1080p", "4k"] | None = Field(None, description="The model's own if unset.")
    ratio: Literal["16:9", "4:3", "1:1", "3:4", "9:16", "21:9", "adaptive"] | None = Field(
        None, description="Width to height; the model's choice if unset."
    )
    duration: int | None = Field(None, ge=-1, description="Seconds, or -1 for the model's choice; 5 if unset.")
    seed: int | None = Field(None, ge=-1, le=2**32 - 1, description="Repeats a result. Not on Seedance 2.0.")
    camera_fixed: bool = Field(False, description="Holds the camera still. Not on Seedance 2.0.")
    generate_audio: bool = Field(True, description="Whether the video has sound, from Seedance 1.5.")
    watermark: bool = Field(False, description="Whether the video is marked as generated.")
    return_last_frame: bool = Field(False, description="Also gives the closing image, to begin another clip with.")
    callback_url: str | None = Field(None, pattern="^https?://", description="Where the vendor posts each change.")
    service_tier: Literal["default", "flex"] | None = Field(None, description="flex is slower and cheaper. Not on 2.0.")
    execution_expires_after: int | None = Field(
        None, ge=3600, le=259_200, description="Seconds until the vendor gives the task up; two days if unset."
    )
    safety_identifier: str | None = Field(None, max_length=64, description="A fixed hash that stands for the user.")
    web_search: bool = Field(False, description="Lets Seedance 2.0 search the web.")
    filename_prefix: str = Field("generated_video", description="How the files' names begin.")

    @field_validator("web_search", mode="before")
    @classmethod
    def _in_the_vendors_words(cls, value: object) -> object:
        return {"enabled": True, "disabled": False}.get(str(value).lower(), value)


class Seedance(Job[VideoSettings]):
    mode = "video_generation"

    async def prepare(self) -> None:
        settings = self.settings
        self.model = self.model_from(settings.model or self.provider.config.video_model, DEFAULT_MODEL, "seedream")
        found = re.search(r"seedance-(\d)[-.](\d)", self.model)
        version = f"{found[1]}.{found[2]}" if found else ""  # the limits of an unknown one are left to the vendor
        prompt, roles = prompt_from(settings.prompt, self.order.inputs), self._roles()
        require(prompt or any(roles.values()), "There is no prompt and no media. Pass an input, or set `prompt`.")
        self._check_model(version, any(found for role, found in roles.items() if role.startswith("reference")))
        self._body = given(
            model=self.model,
            content=[{"type": "text", "text": prompt}] * bool(prompt) + await self._media(roles),
            seed=None if version == "2.0" else settings.seed,
            camera_fixed=settings.camera_fixed or None,
            generate_audio=None if version == "1.0" else settings.generate_audio,
            service_tier=None if version == "2.0" else settings.service_tier,
            tools=[{"type": "web_search"}] if settings.web_search else None,
        )
        as_they_are = {"resolution", "ratio", "duration", "watermark", "return_last_frame", "callback_url"}
        as_they_are |= {"execution_expires_after", "safety_identifier"}
        self._body |= settings.model_dump(include=as_they_are, exclude_none=True)

    def _roles(self) -> dict[str, list[str]]:
        settings = self.settings
        images, videos, audios = media_in(self.order.inputs, "image", "video", "audio")
        first, last = ([at] if at else [] for at in (settings.first_frame_path, settings.last_frame_path))
        videos, audios = settings.reference_videos + videos, settings.reference_audios + audios
        if len(images) == 1 and not (first or settings.reference_images or videos or audios):
            first, images = images, []
        images = settings.reference_images + images
        require(first or not last, "A last frame needs a first one. Set `first_frame_path`.")
        require(not (first and images + videos + audios), "Seedance takes frames or references. Leave one kind out.")
        require(images or videos or not audios, "A reference audio needs a reference image or video. Add one.")
        for kind, found, most in (("images", images, 9), ("videos", videos, 3), ("audios", audios, 3)):
            require(len(found) <= most, f"Seedance takes {most} reference {kind}, not {len(found)}. Use fewer.")
        references = {"reference_image": images, "reference_video": videos, "reference_audio": audios}
        return {"first_frame": first, "last_frame": last, **references}

    def _check_model(self, version: str, has_references: bool) -> None:
        settings, early = self.settings, version in ("1.0", "1.5")
        small = version == "2.0" and re.search("fast|mini", self.model)
        for what, is_lacking in {
            "references": early and has_references,
            "web_search": early and settings.web_search,
            "seed": version == "2.0" and settings.seed not in (None, -1),
            "camera_fixed": version == "2.0" and settings.camera_fixed,
            "flex tier": version == "2.0" and settings.service_tier == "flex",
            "1080p": small and settings.resolution == "1080p",
            "4k": (small or early) and settings.resolution == "4k",
        }.items():
            require(not is_lacking, f"{self.model} has no {what}. Leave that out, or choose another `model`.")
        if settings.duration is not None and settings.duration not in (allowed := _DURATIONS.get(version, [])):
            span = allowed and f"{allowed[0]} to {max(allowed)}"
            require(not allowed, f"{self.model} makes {span} seconds, not {settings.duration}. Change `duration`.")

    async def _media(self, roles: dict[str, list[str]]) -> list[dict[str, Any]]:
        content, inlined = [], 0
        for role, locations in roles.items():
            kind = role.removeprefix("reference_") if role.startswith("reference") else "image"
            sources = [await self.sources.open(at, _LIMITS[kind]) for at in locations]
            seconds = round(sum(source.seconds for source in sources), 1)
            require(seconds <= 15, f"The reference {kind}s last {seconds:g} s, and Seedance takes 15. Trim them.")
            inlined += 0 if kind == "video" else sum(source.size for source in sources)
            require(inlined < 47 * MB, "Seedance takes 47 MB of local images and audio. Use smaller ones, or URLs.")
            for source in sources:
                url = await asyncio.to_thread(self._link if kind == "video" else Source.inline, source)
                content.append({"type": f"{kind}_url", f"{kind}_url": {"url": url}, "role": role})
        return content

    def _link(self, source: Source) -> str:
        from agentpark.providers.media.links import link_to

        if source.url:
            return source.url
        if not (base := self.settings.public_base_url or self.provider.config.public_base_url):
            raise UsageError(
                f"Seedance fetches videos by URL, and {source.path.name} is a local file. Give a URL, or set "
                "`public_base_url` to an address at which the internet reaches `agentpark serve`."
            )
        seconds = self.settings.execution_expires_after or DEFAULT_EXPIRY
        return link_to(self.order.park, base, source.path, source.format, seconds)

    async def create(self, folder: Path) -> Task:
        reply = await self.api.call("POST", TASKS, paid=True, json=self._body)
        self._body = {}  # it may be large, and the wait is long
        return {"id": reply["id"]}

    async def poll(self, task: Task) -> Status:
        reply = await self.api.call("GET", f"{TASKS}/{quote(task['id'], safe='')}")
        state, content, error = reply.get("status"), reply.get("content") or {}, reply.get("error") or {}
        if state in ("queued", "running"):
            return Status(state)
        if state in ("failed", "cancelled", "expired"):
            raise self.failed(state, error.get("code"), error.get("message"))
        if state != "succeeded" or not content.get("video_url"):
            raise ProviderError(f"Seedance gave the status '{state}' and no video.", retryable=True)
        outputs = [Output(content["video_url"], "video")]
        if content.get("last_frame_url"):
            outputs.append(Output(content["last_frame_url"], "image", "last_frame"))
        meta = given(**{key: reply.get(key) for key in ("seed", "resolution", "ratio", "duration", "usage")})
        return Status("done", outputs, meta, (0, (reply.get("usage") or {}).get("completion_tokens", 0)))

    async def cancel(self, task: Task) -> bool:
        if (await self.poll(task)).state != "queued":  # the same call erases a finished task
            return False
        await self.api.call("DELETE", f"{TASKS}/{quote(task['id'], safe='')}")
        return True
