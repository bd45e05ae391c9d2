import base64
import io
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageChops
from playwright.sync_api import expect

from agentpark import Agent, Graph, GuiAgent, NodeFailed, Run, open_run
from agentpark.desktop.actions import Action, Region, place, shrunk
from agentpark.notebook.views import Views
from agentpark.store import Store
from agentpark.testing import Call, Fail, Say
from tests.notebooks import write_graph
from tests.system import wait_until
from tests.web.conftest import show, site  # noqa: F401

YES = '{"done": true}'
DONE = '{"action": "done", "text": "Saved."}'
DRAG = {"action": "drag", "x": 200, "y": 300, "to_x": 700, "to_y": 500}


def plan(action, **fields):
    return json.dumps({"action": action, **fields})


def picture_in(request):
    messages = [message for message in request.messages if isinstance(message["content"], list)]
    (url,) = [part["image_url"]["url"] for message in messages for part in message["content"] if "image_url" in part]
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def middle_of(image, colour):
    bands = ImageChops.difference(image, Image.new("RGB", image.size, colour)).split()
    farthest = ImageChops.lighter(ImageChops.lighter(bands[0], bands[1]), bands[2])
    left, top, right, bottom = farthest.point(lambda value: 255 * (value < 25)).getbbox()
    return {"x": (left + right) // 2, "y": (top + bottom) // 2}


@pytest.mark.parametrize("view", [{}, {"capture_region": "[1000, 500, 900, 560]", "max_image_side": 300}])
def test_a_model_hits_what_it_sees(window, scripted, view):
    def model(request):
        if "They say" in request.text:
            return YES
        return DONE if "Carried out" in request.text else plan("click", **middle_of(picture_in(request), "#00c000"))

    requests = scripted(model).requests
    work = GuiAgent("Press Save", **view)
    assert window.state()["events"] == [["saved", ""]]
    assert (work.text, work.data["verified"], len(requests)) == ("Saved.", True, 3)
    assert picture_in(requests[0]).width == view.get("max_image_side", 1280) and work.usage.total_tokens


def test_every_mouse_action(window):
    GuiAgent(
        capture_region={"left": 200, "top": 400, "width": 1000, "height": 500},
        mock_actions=[
            {"action": "double_click", "x": 10, "y": 20},
            {"action": "right_click", "x": 30, "y": 40},
            {"action": "scroll", "x": 50, "y": 60, "amount": 2},
            {"action": "scroll", "x": 50, "y": 60, "direction": "UP", "amount": 1},
            {"action": "wait", "seconds": 0.01},
            {"action": "drag", "x": 100, "y": 100, "to_x": 900, "to_y": 400},
        ],
    )
    events = window.state()["events"]
    assert ["Double-Button-1", 210, 420] in events[:4]
    assert events[4:] == [
        ["Button-3", 230, 440],
        *[["Button-5", 250, 460]] * 2,
        ["Button-4", 250, 460],
        ["Button-1", 300, 500],
        ["ButtonRelease-1", 1100, 800],
    ]


@pytest.mark.parametrize("caps_lock", [[], [{"action": "hotkey", "keys": "CapsLock"}]])
def test_any_text_is_typed(window, caps_lock):
    text = "Hi <a|b> ~é É ß\n" + ("" if caps_lock else "明天下雨记得带伞 Привет, как дела? Ελλάδα 明天")
    keys = [{"action": "type", "text": text}, *caps_lock, {"action": "hotkey", "keys": "Control+S"}]
    GuiAgent(mock_actions=[*caps_lock, *keys])
    assert window.state() == {"events": [["saved", text]], "held": [], "text": text}


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(-4000, 4000), st.integers(1, 8000), st.integers(200, 8000), st.floats(0, 1))
def test_a_point_lands_inside_the_pixel_that_shows_it(left, width, longest, share):
    area = Region(left=left, width=width, height=900)
    size = shrunk(area, longest)
    x = int(share * (size[0] - 1))
    ((landed, _),) = place(Action(action="click", x=x, y=0), size, area)
    assert x * width / size[0] - 1 < landed - left < (x + 1) * width / size[0]


def test_a_dense_screen_gives_the_same_points(window, scripted, monkeypatch):
    """A Retina display's picture has twice the pixels that the mouse counts."""
    import mss

    def doubled(self, area, grab=mss.MSS.grab):
        shot = grab(self, area)
        image = Image.frombytes("RGBA", shot.size, bytes(shot.raw)).resize((shot.width * 2, shot.height * 2), 0)
        return mss.ScreenShot.from_size(bytearray(image.tobytes()), *image.size)

    monkeypatch.setattr(mss.MSS, "grab", doubled)
    scripted(lambda r: DONE if "Carried" in r.text else plan("click", **middle_of(picture_in(r), "#00c000")))
    GuiAgent("Press Save", capture_region=(1400, 800, 400, 200), verify_on_finish=False)
    assert window.state()["events"] == [["saved", ""]]


def test_mistakes_go_back_to_the_model(window, scripted):
    script = [Fail(503), "Sure!", plan("click", x=5000, y=1), plan("hotkey", keys=["ctrl", "entr"]), DONE]
    model = scripted([*script, '{"done": false, "reason": "Not saved."}', plan("click", x=797, y=847), DONE, YES])
    GuiAgent("Press Save", coordinates="thousandths")
    assert window.state() == {"events": [["saved", ""]], "held": [], "text": ""}
    assert all(said in model.requests[6].text for said in ("outside the screenshot", "'enter'", "Not saved."))


@pytest.mark.parametrize(
    ("script", "options", "complaint"),
    [
        ([plan("wait", seconds=0)] * 2, {"max_steps": 2, "retries": 2}, "Raise `max_steps`"),
        ([plan("fail", text="No such button.")], {}, "No such button"),
        (["a", "b", "c"], {}, "cannot be used"),
        ([Say(DONE, gate=threading.Event())], {"planner_timeout_seconds": 0.5, "retries": 0}, "timed out"),
        ([], {"capture_region": (1900, 0, 100, 100)}, "leaves the screen"),
    ],
)
def test_it_fails_with_the_cause(scripted, script, options, complaint):
    scripted(script)
    with pytest.raises(NodeFailed, match=complaint):
        GuiAgent("Press Save", **options)


def test_a_dry_run_touches_nothing(window, scripted):
    scripted([plan("click", x=1020, y=610)])
    assert GuiAgent("Press Save", dry_run=True).text == "Dry run: it would click (1020, 610)."
    assert window.state()["events"] == []


def test_without_a_display_the_error_says_so(monkeypatch):
    monkeypatch.delenv("DISPLAY")
    with pytest.raises(NodeFailed, match="no display"):
        GuiAgent(mock_actions=[DRAG])


def test_stop_releases_the_button(window, monkeypatch):
    monkeypatch.setattr("agentpark.desktop.devices.DRAG_MOVES", 10_000)
    run = write_graph(f"work = GuiAgent(mock_actions=[{DRAG}])").start()
    wait_until(lambda: window.state()["held"])
    run.stop()
    assert run.wait().status == "cancelled" and window.state()["held"] == []


def test_the_corner_releases_the_button(window, monkeypatch):
    monkeypatch.setattr("agentpark.desktop.devices.DRAG_MOVES", 500)
    window.state("pad.bind('<B1-Motion>', lambda event: event.x_root and point(0, 0))")
    with pytest.raises(NodeFailed, match="corner"):
        GuiAgent(mock_actions=[DRAG, {"action": "type", "text": "never"}])
    state = window.state()
    assert (state["held"], state["text"], state["events"][0][1:]) == ([], "", [300, 450])


def test_one_holder_at_a_time_and_a_resume_repeats_nothing(window, scripted):
    gate = threading.Event()
    model = scripted([plan("type", text="a"), Say(DONE, gate=gate), plan("type", text="stale"), DONE, YES])
    write_graph("work = GuiAgent('Type a')")
    code = "from agentpark import Graph; Graph.load('flow').run(id='first')"
    with subprocess.Popen([sys.executable, "-c", code]) as other:
        try:
            model.wait_for_requests(2)
            with Run("second") as run:
                GuiAgent(mock_actions=[{"action": "type", "text": "b"}])
                next(event for event in run.events() if "Waiting for the screen" in event.text)
                assert window.state()["text"] == "a"
                other.kill()
        finally:
            other.kill()
    assert open_run("first").resume().wait().status == "done"
    assert window.state()["text"] == "ab" and "screen may have changed" in model.requests[3].text


def test_a_budget_pauses_it(scripted):
    scripted([Say(plan("wait", seconds=0), tokens=(90_000, 20_000)), DONE, YES])
    run = write_graph("work = GuiAgent('Wait', budget='100k tokens')").run()
    assert (run.status, run.requests[0].kind) == ("waiting", "budget")
    assert run.answer("approve").wait().status == "done"


def test_an_agents_tools_wait_for_approval_and_show_it_the_screen(park, window, scripted):
    model = scripted([Call("screenshot"), Call("control_computer", {"action": "click", "x": 1020, "y": 610}), "Done."])
    run = write_graph("work = Agent('Press Save', tools=['screenshot', 'control_computer'])").run()
    assert (run.status, list(park.memories.rglob("*.jpg"))) == ("waiting", [])
    assert run.answer("approve").wait().status == "waiting" and window.state()["events"] == []
    assert middle_of(picture_in(model.requests[1]), "#00c000") == pytest.approx({"x": 1020, "y": 610}, abs=2)
    assert run.answer("approve").wait().status == "done" and window.state()["events"] == [["saved", ""]]
    assert picture_in(model.requests[2]).size == (1280, 720)


def test_a_tool_call_that_lacks_a_field_does_nothing(scripted):
    model = scripted([Call("control_computer", {"action": "click"}), "Sorry."])
    Agent("Click", tools=["control_computer"], allow=["control_computer(click)"])
    assert "click needs x and y" in model.requests[1].tool_results[0]


def test_the_example_and_its_card(park, window, scripted, page, show):  # noqa: F811
    steps = [plan("click", x=400, y=130), plan("type", text="Grüße"), json.dumps(DRAG), plan("click", x=1020, y=610)]
    scripted([*steps, DONE, YES])
    shutil.copy(Path(__file__).parents[2] / "workspaces/desktop_task.py", park.workspaces)
    run = Graph.load("desktop_task").run("Write a greeting and save it")
    assert run.answer("approve").wait().status == "done" and window.state()["events"][-1] == ["saved", "Grüße"]
    store = Store.of(park)
    record = store.runs.get(run.id)
    show(**Views(store).card(record, store.steps.get(record.key, "work")))
    expect(page.locator("figcaption")).to_contain_text(["1. click (400, 130)", "2. type", "3. drag", "4. click"])
    assert middle_of(Image.open(run["work/click"].files[0]), "#e5173f") == pytest.approx({"x": 400, "y": 130}, abs=2)


@pytest.mark.parametrize("region", ["-5, 2, 30, 40", "(-5 2 30 40)", {"x": -5, "y": 2, "width": 30, "height": 40}])
def test_a_region_may_be_written_as_people_do(region):
    read = GuiAgent.Settings(capture_region=region).capture_region
    assert (read.left, read.top, read.width, read.height) == (-5, 2, 30, 40)
