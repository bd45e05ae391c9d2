"""3D models and their textures, from Hyper3D's Rodin."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, Literal, Self, TypeVar

from pydantic import Field, field_validator, model_validator

from agentpark.core.errors import ProviderError
from agentpark.core.jsonio import dumps, loads
from agentpark.providers.media.http import Refused
from agentpark.providers.media.job import Job, JobSettings, Output, Status, Task, given, only, require
from agentpark.providers.media.sources import MODEL_FORMATS, Image, Images, Limits, Model, media_in, prompt_from

Tier = Literal[
    "Sketch", "Regular", "Detail", "Smooth", "Gen-2",
    "Gen-2.5-Extreme-Low", "Gen-2.5-Low", "Gen-2.5-Medium", "Gen-2.5-High", "Gen-2.5-Extreme-High",
]  # fmt: skip
TextureMode = Literal["extreme-low", "low", "medium", "high", "extreme-high"]
_IMAGE = Limits("image", ("png", "jpeg", "webp"), 50)
_MODEL = Limits("model", MODEL_FORMATS, 10)
_PREVIEW = re.compile(r"(preview|render).*\.(png|jpe?g|webp)$", re.IGNORECASE)
_ADVICE = {
    "API_PARALLELISM_LIMIT_REACHED": "Try again later, or set concurrency in the provider's file.",
    "API_INSUFFICIENT_FUNDS": "Add credit to the account.",
    "API_NO_ACTIVE_SUBSCRIPTION": "The account needs a subscription.",
    "API_SUBSCRIPTION_PLAN_TOO_LOW": "The account needs a higher plan.",
}


class _RodinSettings(JobSettings):
    prompt: str = Field("", description="What it should look like. The inputs' text is added to it.")
    seed: int | None = Field(None, ge=0, le=65535, description="Repeats a result.")
    geometry_file_format: Literal["glb", "usdz", "fbx", "obj", "stl"] = Field("glb", description="The model's format.")
    hd_texture: bool = Field(False, description="Finer textures, from Gen-2.")
    texture_mode: TextureMode | None = Field(None, description="How much work goes into textures, with Gen-2.5.")


class ModelSettings(_RodinSettings):
    images: Images = Field([], description="Up to 5 views, with those in the inputs. The first gives the materials.")
    tier: Tier = Field("Gen-2", description="The generation of Rodin, and its level of detail.")
    material: Literal["PBR", "Shaded", "All", "None"] = Field("PBR", description="The kind of textures.")
    quality: Literal["high", "medium", "low", "extra-low"] | None = Field(None, description="How many faces, roughly.")
    quality_override: int | None = Field(None, description="The number of faces, in place of `quality`.")
    mesh_mode: Literal["Quad", "Raw"] = Field("Quad", description="Quads or triangles.")
    addons: list[Literal["HighPack"]] = Field([], description="HighPack gives 4K textures.")
    bbox_width_y: int | None = Field(None, ge=1, description="The bounding box's width. Give all three or none.")
    bbox_height_z: int | None = Field(None, ge=1, description="The bounding box's height.")
    bbox_length_x: int | None = Field(None, ge=1, description="The bounding box's length.")
    use_original_alpha: bool = Field(False, description="Uses the images' own transparency.")
    ta_pose: bool = Field(False, description="Puts a figure in a T or A pose.")
    preview_render: bool = Field(False, description="Adds a rendered picture of high quality.")
    condition_mode: Literal["concat", "fuse"] | None = Field(None, description="Gen-1: views of one thing, or a blend.")
    mesh_simplify: bool | None = Field(None, description="Gen-1: simplifies the mesh.")
    mesh_smooth: bool | None = Field(None, description="Gen-1: smooths the mesh.")
    geometry_instruct_mode: Literal["creative", "faithful"] | None = Field(
        None, description="Gen-2.5: how closely the shape follows the input."
    )
    uhd_texture: bool | None = Field(None, description="Gen-2.5: the finest textures.")
    filename_prefix: str = Field("generated_model", description="How the names of the model and its folder begin.")

    @field_validator("addons", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return (loads(value) if value.startswith("[") else value.split()) if isinstance(value, str) else value

    @property
    def box(self) -> list[int | None]:
        return [self.bbox_width_y, self.bbox_height_z, self.bbox_length_x]

    @model_validator(mode="after")
    def _suit_the_tier(self) -> Self:
        early, latest = not self.tier.startswith("Gen"), self.tier.startswith("Gen-2.5")
        lacking = ["hd_texture"] if early else ["condition_mode", "mesh_simplify", "mesh_smooth"]
        lacking += [] if latest else ["texture_mode", "geometry_instruct_mode", "uhd_texture"]
        for name in lacking:
            require(not getattr(self, name), f"The tier {self.tier} has no `{name}`. Leave it out")
        require(all(self.box) or not any(self.box), "Give all three sides of the bounding box, or none")
        fewest, most = (500, 200_000) if early else (1000, 200_000) if self.mesh_mode == "Quad" else (500, 1_000_000)
        if self.tier.endswith("High") and self.mesh_mode == "Raw":
            fewest, most = 20_000, 2_000_000
        fits = self.quality_override is None or fewest <= self.quality_override <= most
        require(fits, f"With {self.tier} and {self.mesh_mode}, `quality_override` is {fewest:,} to {most:,} faces")
        return self


class TextureSettings(_RodinSettings):
    model_path: Model = Field(None, description="The model to texture; else the one in the inputs.")
    image_path: Image = Field(None, description="The look to follow; else the image in the inputs.")
    reference_scale: float | None = Field(None, gt=0, description="The scale of the reference image.")
    material: Literal["PBR", "Shaded", "All"] = Field("PBR", description="The kind of textures.")
    resolution: Literal["High", "Basic"] = Field("High", description="High is 4K, and Basic 2K.")
    texture_delight: bool | None = Field(None, description="Takes the image's lighting out of the textures.")
    filename_prefix: str = Field("generated_textured_model", description="How the model's and folder's names begin.")


S = TypeVar("S", bound=_RodinSettings)


class _Rodin(Job[S]):
    poll_seconds = (5, 30)
    path: ClassVar[str]
    form: list[tuple[str, Any]]

    def fields(self, *apart: str, **more: Any) -> list[tuple[str, Any]]:
        """The settings as parts of a form, which has to be multipart even without files."""
        values = self.settings.model_dump(exclude={*JobSettings.model_fields, "prompt", *apart})
        values |= {"prompt": prompt_from(self.settings.prompt, self.order.inputs) or None}
        values |= {"hd_texture": self.settings.hd_texture or None, **more}
        return [
            (name, (None, item if isinstance(item, str) else dumps(item)))
            for name, value in given(**values).items()
            for item in (value if isinstance(value, list) else [value])
        ]

    async def _call(self, path: str, **request: Any) -> dict[str, Any]:
        reply = await self.api.call("POST", path, **request)
        if (code := reply.get("error")) and code != "OK":  # a refusal comes as HTTP 201 too
            advice = _ADVICE.get(str(code), "Check the input and the node's settings.")
            said = f"Provider '{self.provider.id}' refused: {code}: {str(reply.get('message'))[:600].rstrip('.')}."
            raise Refused(f"{said} {advice}", retryable=code == "API_PARALLELISM_LIMIT_REACHED")
        return reply

    async def create(self, folder: Path) -> Task:
        reply = await self._call(self.path, paid=True, files=self.form)
        self.form = []  # it may be large, and the wait is long
        return {"id": reply["uuid"], "subscription": reply["jobs"]["subscription_key"], "cost": reply.get("consumed")}

    async def poll(self, task: Task) -> Status:
        reply = await self._call("/status", json={"subscription_key": task["subscription"]})
        states = [job.get("status") for job in reply.get("jobs") or []]
        if "Failed" in states:
            raise self.failed("failed")
        progress = (states.count("Done"), len(states)) if states else None
        if set(states) != {"Done"}:
            return Status("queued" if set(states) <= {"Waiting"} else "running", progress=progress)
        files = (await self._call("/download", json={"task_uuid": task["id"]})).get("list") or []
        outputs = sorted(map(self._output, files), key=lambda output: (output.label != "model", output.kind != "image"))
        if not outputs or outputs[0].label != "model":
            raise ProviderError("Rodin has finished, but does not list the model yet.", retryable=True)
        return Status("done", outputs, given(credits=task["cost"]), progress=progress)

    def _output(self, file: dict[str, str]) -> Output:
        """A model refers to its materials and textures by name, so those keep theirs."""
        name = PurePosixPath(file["name"]).name
        if name.rpartition(".")[2].lower() in MODEL_FORMATS:
            return Output(file["url"], "file", "model", f"{self.settings.filename_prefix[:40]}_{name}")
        return Output(file["url"], "image" if _PREVIEW.search(name) else "file", name=name)


class RodinModel(_Rodin[ModelSettings]):
    mode = "model_generation"
    path = "/rodin"

    async def prepare(self) -> None:
        settings = self.settings
        self.model = f"Rodin {settings.tier}"
        locations = [*settings.images, *media_in(self.order.inputs, "image")[0]]
        require(len(locations) <= 5, f"Rodin takes 5 images, not {len(locations)}. Use fewer.")
        has_input = locations or prompt_from(settings.prompt, self.order.inputs)
        require(has_input, "There is no prompt and no image. Pass an input, or set `prompt` or `images`.")
        images = [await self.sources.open(at, _IMAGE, fetch=True) for at in locations]
        self.form = self.fields(
            *("images", "ta_pose", "bbox_width_y", "bbox_height_z", "bbox_length_x"),
            TAPose=settings.ta_pose,
            bbox_condition=dumps(settings.box) if all(settings.box) else None,
        )
        self.form += [("images", image.part(f"image{n}")) for n, image in enumerate(images)]


class RodinTexture(_Rodin[TextureSettings]):
    mode = "model_texture_generation"
    path = "/rodin_texture_only"

    async def prepare(self) -> None:
        settings, self.model = self.settings, "Rodin texture"
        models, images = media_in(self.order.inputs, "model", "image")
        model = await self.sources.open(only(settings.model_path, models, "model", "model_path"), _MODEL, fetch=True)
        image = await self.sources.open(only(settings.image_path, images, "image", "image_path"), _IMAGE, fetch=True)
        self.form = [*self.fields("model_path", "image_path"), ("image", image.part("image"))]
        self.form.append(("model", model.part("model")))
