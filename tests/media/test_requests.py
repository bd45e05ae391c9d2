"""What each node sends, what it gives back, and what it refuses before spending."""

import math
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentpark import (
    AgentParkError,
    Graph,
    ImageGeneration,
    Map,
    ModelGeneration,
    ModelTextureGeneration,
    VideoChangePerson,
    VideoGeneration,
)
from agentpark.testing import ScriptedModel
from tests.media.vendors import IMAGE, MODEL, VIDEO
from tests.notebooks import write_graph

OLD = "doubao-seedance-1-5-pro-251215"


def contents(node):
    return [file.path.read_bytes() for file in node.files]


def roles(body):
    return [item.get("role") or item["text"] for item in body["content"]]


@pytest.mark.parametrize("format", ["url", "b64_json"])
def test_seedream(ark, media, format):
    references = f'\ufeff照片.PNG\r\n"cat.png"\r\n{ark.host.link("a.png")}'
    made = ImageGeneration(
        "a cat", prompt="In ink:", reference_images=references, aspect_ratio="9:16", response_format=format
    )
    (body,), (file,) = ark.paid, made.files
    assert (body["prompt"], body["size"], body["watermark"]) == ("In ink:\n\na cat", "1600x2848", False)
    assert [url[:15] for url in body["image"]] == ["data:image/jpeg", "data:image/png;", "http://127.0.0."]
    assert (contents(made), file.kind, file.mime) == ([IMAGE], "image", "image/png")
    assert file.name.startswith("generated_image_") and list(file.path.parent.iterdir()) == [file.path]


@settings(max_examples=12, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["1:1", "4:5", "3:2", "16:9", "21:9", "1:4"]), st.sampled_from(["2k", "4K", ""]), st.text())
def test_any_shape_fits_seedream_and_any_prefix_stays_in_the_folder(ark, park, ratio, size, prefix):
    (file,) = ImageGeneration("a cat", aspect_ratio=ratio, image_size=size, filename_prefix=prefix).files
    (width, height), (across, down) = map(int, ark.paid[-1]["size"].split("x")), map(int, ratio.split(":"))
    assert math.isclose(width / height, across / down, rel_tol=0.03)
    assert file.path.parent == park.memories / "generated"


def test_the_provider_may_be_named_by_provider_id(ark):
    with pytest.raises(AgentParkError, match="no provider named 'absent'"):
        ImageGeneration("a cat", provider_id="absent")
    name = ImageGeneration("a cat").message.meta["provider"]
    graph = write_graph(f"name = Trigger({name!r})", "still = ImageGeneration('a cat', provider_id=name)")
    assert contents(graph.run()["still"]) == [IMAGE]


def test_openai_generates_and_edits(openai):
    first = ImageGeneration("a cat", aspect_ratio="3:2")
    second = ImageGeneration("add a hat", first, reference_images=[openai.host.link("a.png")])
    assert openai.paid[0]["size"] == "1536x1024"
    assert (openai.paid[1]["prompt"], openai.paid[1]["images"]) == ("add a hat", [IMAGE, IMAGE])
    assert contents(second) == [IMAGE] and (second.usage.calls, second.usage.total_tokens) == (1, 205)


def test_gemini_keeps_the_final_image_and_explains_a_refusal(gemini, media):
    made = ImageGeneration("a cat", media / "照片.PNG", aspect_ratio="21:9", image_size="4k")
    assert contents(made) == [IMAGE]
    assert gemini.paid[0]["generationConfig"]["imageConfig"] == {"aspectRatio": "21:9", "imageSize": "4K"}
    gemini.faults["POST"] = [(200, {"candidates": [{"finishReason": "IMAGE_SAFETY"}]})]
    with pytest.raises(AgentParkError, match=r"made no image \(IMAGE_SAFETY"):
        ImageGeneration("a cat", retries=2)


def test_seedance_sends_its_settings_and_chains_frames(ark, media):
    options = {"resolution": "480p", "ratio": "9:16", "duration": -1, "generate_audio": False, "watermark": True}
    options |= {"callback_url": ark.host.url, "execution_expires_after": 3600, "safety_identifier": "user"}
    clip = VideoGeneration("a walk", media / "cat.png", return_last_frame=True, web_search="enabled", **options)
    assert ark.paid[0].items() >= (options | {"tools": [{"type": "web_search"}]}).items()
    assert contents(clip) == [VIDEO, IMAGE] and [file.kind for file in clip.files] == ["video", "image"]
    assert clip.message.meta.items() >= {"task_id": "task-1", "seed": 7}.items()
    assert (clip.usage.output_tokens, clip.usage.cost) == (900, None)

    early = {"model": OLD, "seed": 0, "camera_fixed": True, "service_tier": "flex"}
    VideoGeneration(first_frame_path=clip, last_frame_path="cat.png", **early)
    assert ark.paid[1].items() >= early.items()
    assert list(map(roles, ark.paid)) == [["a walk", "first_frame"], ["first_frame", "last_frame"]]


def test_seedance_takes_references_from_a_map(ark, media):
    stills = Map(["dawn", "dusk"], body=lambda scene: ImageGeneration(scene))
    VideoGeneration("a day", stills, reference_videos=[ark.host.link("a.mp4")], reference_audios='["hum.wav"]')
    assert roles(ark.paid[-1]) == ["a day", *["reference_image"] * 2, "reference_video", "reference_audio"]


def test_wan_uploads_local_files_and_escapes_urls(wan, media):
    made = VideoChangePerson("照片.PNG", media / "clip.mp4", mode="WAN-PRO", check_image=False, watermark=True)
    (body,) = wan.paid
    assert (body["image"], body["video"]) == ((media / "照片.PNG").read_bytes(), VIDEO)
    assert body["parameters"] == {"mode": "wan-pro", "check_image": False} and body["input"]["watermark"]
    assert contents(made) == [VIDEO] and made.files[0].name.endswith(".mp4")
    VideoChangePerson(made, image_path=f"{wan.host.url}/a.png?name=猫%20x")
    assert wan.paid[1]["input"]["image_url"].endswith("?name=%E7%8C%AB%20x")


def test_rodin_makes_a_model_and_then_textures_it(rodin, media):
    box = {"bbox_width_y": 1, "bbox_height_z": 2, "bbox_length_x": 3}
    chair = ModelGeneration("a chair", seed=0, ta_pose=True, addons="HighPack", quality_override=5000, **box)
    sent = {name: value for name, (value,) in rodin.paid[0].items()}
    assert sent.items() >= {"tier": "Gen-2", "seed": "0", "TAPose": "true", "bbox_condition": "[1,2,3]"}.items()
    names = [(file.name, file.kind) for file in chair.files]
    assert names == [("generated_model_base.glb", "file"), ("preview.webp", "image"), ("texture_diffuse.png", "file")]

    ModelTextureGeneration(chair, media / "照片.PNG", reference_scale=1.5, resolution="basic")
    sent = rodin.paid[1]
    assert (sent["model"], sent["image"][0][0], sent["resolution"]) == ([("model.glb", MODEL)], "image.jpeg", ["Basic"])
    ModelGeneration(images=[rodin.host.link("a.png"), "cat.png"])
    assert [content for _, content in rodin.paid[2]["images"]] == [IMAGE, IMAGE]


def test_rodin_refuses_inside_a_201_and_lists_files_late(rodin):
    rodin.faults["/rodin"] = [(201, {"error": "API_INSUFFICIENT_FUNDS", "message": "No credit"})]
    with pytest.raises(AgentParkError, match=r"No credit\. Add credit"):
        ModelGeneration("a chair", retries=1)
    rodin.faults["/rodin"] = [(201, {"error": "API_PARALLELISM_LIMIT_REACHED"})]
    rodin.faults["/status"] = [(201, {"jobs": []})]
    rodin.faults["/download"] = [(201, {"list": [{"name": "preview.webp", "url": rodin.host.link("a.png")}]})]
    assert contents(ModelGeneration("a chair"))[0] == MODEL and len(rodin.paid) == 1


LINKED = {"public_base_url": "http://127.0.0.1"}
REFUSED = [
    (ImageGeneration, {"prompt": " "}, "no prompt"),
    (ImageGeneration, {"image_size": "1K"}, "cannot make the size 1K"),
    (ImageGeneration, {"image_size": "2048x2048", "aspect_ratio": "16:9"}, "is not 16:9"),
    (ImageGeneration, {"reference_images": ["cat.png"] * 15}, "takes 14"),
    (ImageGeneration, {"reference_images": "fake.png"}, "fake.png is no image"),
    (ImageGeneration, {"reference_images": "gone.png"}, "no image file at"),
    (VideoGeneration, {"last_frame_path": "cat.png"}, "needs a first"),
    (VideoGeneration, {"first_frame_path": "cat.png", "reference_images": "cat.png"}, "frames or references"),
    (VideoGeneration, {"first_frame_path": "tiny.png"}, "is 20, and the provider takes 300 to 6000"),
    (VideoGeneration, {"reference_audios": "hum.wav"}, "needs a reference image"),
    (VideoGeneration, {"reference_videos": "clip.mp4"}, "public_base_url"),
    (VideoGeneration, {"reference_videos": ["ten.mp4"] * 2, **LINKED}, "last 20 s"),
    (VideoGeneration, {"reference_videos": "slow.mp4", **LINKED}, "frame rate of slow.mp4 is 10"),
    (VideoGeneration, {"duration": 3}, "4 to 15 seconds"),
    (VideoGeneration, {"seed": 1}, "has no seed"),
    (VideoGeneration, {"model": OLD, "web_search": True}, "has no web_search"),
    (VideoGeneration, {"provider": "my_hyper3d"}, "has no video_generation"),
    (VideoChangePerson, {"image_path": "cat.png"}, "needs one video"),
    (VideoChangePerson, {"image_path": "cat.png", "video_path": "long.mp4"}, "seconds of long.mp4 is 40"),
    (VideoChangePerson, {"image_path": "cat.png", "video_path": "fake.png"}, "is no video"),
    (ModelGeneration, {"images": ["cat.png"] * 6}, "takes 5"),
    (ModelGeneration, {"bbox_width_y": 3}, "all three"),
    (ModelGeneration, {"quality_override": 500}, "1,000 to 200,000"),
    (ModelGeneration, {"tier": "Regular", "hd_texture": True}, "no `hd_texture`"),
    (ModelTextureGeneration, {"model_path": "chair.obj"}, "needs one image"),
    (ModelTextureGeneration, {"model_path": "cat.png", "image_path": "cat.png"}, "is no model"),
]


def test_what_the_vendor_would_refuse_is_never_sent(ark, wan, rodin, media):
    for node, options, complaint in REFUSED:
        with pytest.raises(AgentParkError, match=complaint):
            node(**({} if node is VideoChangePerson else {"prompt": "a cat"}) | options)
    (media.parent / "private.png").write_bytes((media / "cat.png").read_bytes())
    with pytest.raises(AgentParkError, match="off limits"):
        VideoChangePerson("../private.png\nclip.mp4")
    assert not (ark.requests or wan.requests or rodin.requests)


def test_the_storyboard_example(ark, park):
    shutil.copy(Path(__file__).parents[2] / "workspaces/storyboard.py", park.workspaces)
    with ScriptedModel(['{"style": "Ink", "shots": ["dawn", "noon", "dusk"]}']) as model:
        model.install(id="a_writer")  # the first by name, since the Ark provider can chat too
        run = Graph.load("storyboard").run("A day")
    assert (run.status, len(run["stills"].files), len(ark.paid)) == ("waiting", 3, 3), run.error
    assert run.answer(True).wait().status == "done", run.error
    assert contents(run["film"]) == [VIDEO] and len(ark.paid) == 4
    prompt, *images = roles(ark.paid[-1])
    assert "Image 3: dusk" in prompt and images == ["reference_image"] * 3
