"""Nodes that have a paid service make images, video and 3D models."""

from __future__ import annotations

from typing import Any, ClassVar

from agentpark.core.errors import UsageError
from agentpark.core.message import Message
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.providers import choose_provider
from agentpark.providers.media.images import GeminiImage, ImageSettings, OpenAiImage, Seedream
from agentpark.providers.media.job import Job, Order
from agentpark.providers.media.jobs import carry_out
from agentpark.providers.media.rodin import ModelSettings, RodinModel, RodinTexture, TextureSettings
from agentpark.providers.media.seedance import Seedance, VideoSettings
from agentpark.providers.media.sources import Sources
from agentpark.providers.media.wan import ChangePersonSettings, Wan


class _Generation(Node):
    effect = "paid"
    inputs = (0, None)
    jobs: ClassVar[dict[str, type[Job[Any]]]]  # by the provider's type

    async def run(self, ctx: Context[Any]) -> Message:
        mode, begun = next(iter(self.jobs.values())).mode, ctx.state.get("outside") or {}
        name = begun["provider"] if "task" in begun else ctx.settings.provider
        provider, reason = choose_provider(ctx.park, name, mode=mode)
        if not (kind := self.jobs.get(provider.config.type)):
            types = " or ".join(self.jobs)
            raise UsageError(f"{type(self).__name__} needs a provider of the type {types}. '{provider.id}' is not one.")
        if not name:
            ctx.notice(reason.replace(f" ({provider.model})", "", 1))  # that is its model for chat
        order = Order(ctx.settings, ctx.inputs, ctx.park, Sources(ctx.working_path), ctx.notice)
        return await carry_out(ctx, kind(provider, order))


class ImageGeneration(_Generation):
    """Makes an image from a prompt and reference images, with OpenAI, Gemini or Doubao."""

    Settings = ImageSettings
    accepts = ("text", "data", "image")
    produces = ("image", "meta")
    jobs = {"openai": OpenAiImage, "gemini": GeminiImage, "doubao": Seedream}


class VideoGeneration(_Generation):
    """Makes a video from a prompt, frames, or reference images, video and audio, with Doubao's Seedance."""

    Settings = VideoSettings
    accepts = ("text", "data", "image", "video", "audio")
    produces = ("video", "image", "meta")
    jobs = {"doubao": Seedance}


class VideoChangePerson(_Generation):
    """Replaces the person in a video with the one in an image, with DashScope's Wan Animate Mix."""

    Settings = ChangePersonSettings
    accepts = ("text", "image", "video")
    produces = ("video", "meta")
    jobs = {"dashscope": Wan}


class ModelGeneration(_Generation):
    """Makes a 3D model from a prompt or images, with Hyper3D's Rodin. The model is its first file."""

    Settings = ModelSettings
    accepts = ("text", "data", "image")
    produces = ("file", "image", "meta")
    jobs = {"hyper3d": RodinModel}


class ModelTextureGeneration(_Generation):
    """Textures a 3D model after an image, with Hyper3D's Rodin. The model is its first file."""

    Settings = TextureSettings
    accepts = ("text", "data", "image", "file")
    produces = ("file", "image", "meta")
    jobs = {"hyper3d": RodinTexture}
