"""A video's person replaced by the one in an image: DashScope's Wan Animate Mix."""

from __future__ import annotations

import asyncio
import os
import string
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import Field

from agentpark.core.confine import confine
from agentpark.core.errors import ProviderError
from agentpark.core.message import Message, Resource
from agentpark.providers.media.http import upload
from agentpark.providers.media.job import Job, LinkSettings, Output, Status, Task, only, require
from agentpark.providers.media.sources import MB, Image, Limits, Source, Video, media_in

DEFAULT_MODEL = "wan2.2-animate-mix"
LINK_SECONDS = 24 * 3600  # as long as a task lasts
_IMAGE = Limits("image", ("jpeg", "png", "bmp", "webp"), 5, sides=(200, 4096), ratio=(1 / 3, 3))
_VIDEO = Limits("video", ("mp4", "avi", "mov"), 200, sides=(200, 2048), ratio=(1 / 3, 3), seconds=(2, 30))


class ChangePersonSettings(LinkSettings):
    image_path: Image = Field(None, description="The new person; else the image in the inputs.")
    video_path: Video = Field(None, description="The video to change; else the one in the inputs.")
    mode: Literal["wan-std", "wan-pro"] = Field("wan-std", description="wan-pro is smoother, slower and dearer.")
    watermark: bool = Field(False, description="Whether the video is marked as generated.")
    check_image: bool = Field(True, description="Whether the vendor checks the image first.")
    filename_prefix: str = Field("generated_video_change_person", description="How the file's name begins.")


class Wan(Job[ChangePersonSettings]):
    mode = "video_change_person"

    async def prepare(self) -> None:
        settings, self.model = self.settings, self.model or DEFAULT_MODEL
        images, videos = [], []
        if not (settings.image_path and settings.video_path):
            images, videos = media_in(map(self._as_files, self.order.inputs), "image", "video")
        image = await self.sources.open(only(settings.image_path, images, "image", "image_path"), _IMAGE)
        video = await self.sources.open(only(settings.video_path, videos, "video", "video_path"), _VIDEO)
        self._urls = {"image_url": await self._url(image), "video_url": await self._url(video)}

    def _as_files(self, message: Message) -> Message:
        """There is no prompt, so text can only name files. Anyone may have written it, so it stays in the folder."""
        if message.files:
            return message
        names = [line.strip() for line in message.text.splitlines() if line.strip()]
        files = [Resource(name, Resource.of(name).kind, name=name[:80]) for name in names]
        for file in files:
            if file.is_local:
                confine(self.order.park, self.sources.folder, Path(file.uri).expanduser())
        return Message(*files)

    async def _url(self, source: Source) -> str:
        from agentpark.providers.media.links import link_to

        if source.url:
            return quote(source.url, safe=string.punctuation)  # it takes only ASCII
        if base := self.settings.public_base_url or self.provider.config.public_base_url:
            return await asyncio.to_thread(link_to, self.order.park, base, source.path, source.format, LINK_SECONDS)
        self.order.notice(f"Uploading {source.path.name}.")
        policy = (await self.api.call("GET", "/uploads", params={"action": "getPolicy", "model": self.model}))["data"]
        most = float(policy.get("max_file_size_mb") or "inf")
        require(source.size <= most * MB, f"DashScope takes uploads of {most:g} MB. Give {source.path.name} by URL.")
        name = f"{os.urandom(8).hex()}.{source.format}"  # it refuses to overwrite
        fields = {
            "OSSAccessKeyId": policy["oss_access_key_id"],
            "Signature": policy["signature"],
            "policy": policy["policy"],
            "key": f"{policy['upload_dir']}/{name}",
            "x-oss-object-acl": policy["x_oss_object_acl"],
            "x-oss-forbid-overwrite": policy["x_oss_forbid_overwrite"],
            "success_action_status": "200",
        }
        await upload(policy["upload_host"], fields, source.path, name)
        return f"oss://{fields['key']}"

    async def create(self, folder: Path) -> Task:
        settings, headers = self.settings, {"X-DashScope-Async": "enable"}
        if any(url.startswith("oss://") for url in self._urls.values()):
            headers["X-DashScope-OssResourceResolve"] = "enable"
        body = {
            "model": self.model,
            "input": self._urls | {"watermark": settings.watermark},
            "parameters": {"mode": settings.mode, "check_image": settings.check_image},
        }
        path = "/services/aigc/image2video/video-synthesis"
        return {"id": (await self.api.call("POST", path, paid=True, headers=headers, json=body))["output"]["task_id"]}

    async def poll(self, task: Task) -> Status:
        reply = await self.api.call("GET", f"/tasks/{quote(task['id'], safe='')}")
        output = reply.get("output") or {}
        state, url = output.get("task_status"), (output.get("results") or {}).get("video_url")
        if state in ("PENDING", "RUNNING", "SUSPENDED"):
            return Status("queued" if state == "PENDING" else "running")
        if state in ("FAILED", "CANCELED", "UNKNOWN"):
            lost = "it is missing or has expired" if state == "UNKNOWN" else None
            raise self.failed(state, output.get("code"), output.get("message") or lost)
        if state != "SUCCEEDED" or not url:
            raise ProviderError(f"DashScope gave the status '{state}' and no video.", retryable=True)
        return Status("done", [Output(url, "video")], {"usage": reply.get("usage") or {}})

    async def cancel(self, task: Task) -> bool:
        if (await self.poll(task)).state != "queued":
            return False
        await self.api.call("POST", f"/tasks/{quote(task['id'], safe='')}/cancel")
        return True
