"""Crashes, retries, stops and budgets."""

import threading

import pytest

from agentpark import AgentParkError, ImageGeneration, VideoChangePerson, VideoGeneration, open_run
from agentpark.notebook.views import Views
from agentpark.store import Store
from tests.flows import graph_of, python
from tests.media.vendors import HANG_UP, VIDEO
from tests.system import wait_until

CLIP = "clip = VideoGeneration('a walk')"
CHANGE = "clip = VideoChangePerson(image_path='cat.png', video_path='clip.mp4')"
BUSY = (503, {"error": {"message": "Busy"}})


def polled(vendor):
    return any("task-" in f"{request.path}{request.content[:99]}" for request in vendor.requests)


def held(gate):
    """A fault: the vendor acts on the request, and answers only when the gate opens."""
    return lambda reply: gate.wait(30) and reply


def crash_when(condition):
    graph_of(CLIP)
    with python("Graph.load('flow').run(id='one')"):
        wait_until(condition, 30)
    return open_run("one")


def test_a_crash_while_polling_goes_on_with_the_task(ark):
    ark.state = "running"
    run = crash_when(lambda: polled(ark))
    ark.state = "done"
    assert run.resume().wait().status == "done"
    assert len(ark.paid) == run.usage.calls == 1


def test_a_crash_before_the_id_is_known_asks_a_person(ark):
    ark.faults["POST"] = [held(gate := threading.Event())]
    run = crash_when(lambda: ark.paid).resume().wait()
    gate.set()
    assert (run.status, run["clip"].status, len(ark.paid)) == ("waiting", "unknown", 1)
    assert run.answer("retry").wait().status == "done" and len(ark.paid) == 2


@pytest.mark.parametrize("reply", [HANG_UP, BUSY, (200, b"<html>"), (200, {})])
@pytest.mark.parametrize("node", ["VideoGeneration", "ImageGeneration"])
def test_an_unclear_submission_is_not_repeated(ark, node, reply):
    ark.faults["POST"] = [lambda _: reply]
    run = graph_of(f"clip = {node}('a walk', retries=3)").run()
    assert "may have been accepted" in str(run.error)
    assert run.resume().wait().status == "waiting"
    assert run.answer("skip").wait()["clip"].status == "skipped" and len(ark.paid) == 1


def test_passing_faults_are_ridden_out(ark):
    ark.faults = {"POST": [(429, {"error": {"code": "ServerOverloaded"}})], "GET": [BUSY, HANG_UP, (200, b"<html>")]}
    ark.host.faults["GET"] = [(200, VIDEO[:9], {"Content-Length": 999}), (302, b"", {"Location": "/a.mp4"})]
    assert VideoGeneration("a walk").files[0].path.read_bytes() == VIDEO and len(ark.paid) == 1


@pytest.mark.parametrize("node", ["VideoGeneration", "ImageGeneration"])
def test_a_failed_download_is_resumed_and_leaves_no_part(ark, park, node):
    ark.host.faults["GET"] = [(200, b"half", {"Content-Length": 999})] * 6
    run = graph_of(f"clips = Map(['a walk'], body=lambda text: {node}(text, retries=1))").run()
    assert "is kept" in str(run.error) and not list((park.memories / "generated").iterdir())
    assert run.resume().wait().status == "done" and len(ark.paid) == 1


def test_a_timeout_keeps_the_task(ark):
    VideoGeneration("so that the libraries are loaded")
    ark.state = "queued"
    run = graph_of("clip = VideoGeneration('a walk', timeout=1)").run()
    ark.state = "done"
    assert "timed out" in str(run.error) and not ark.cancelled
    assert run.resume().wait().status == "done" and len(ark.paid) == 2


def test_a_task_that_failed_is_submitted_anew_unless_its_content_was_refused(ark, wan, media):
    ark.state = wan.state = "failed"
    with pytest.raises(AgentParkError, match="The render broke"):
        VideoGeneration("a walk", retries=1)
    with pytest.raises(AgentParkError, match="DataInspectionFailed"):
        VideoChangePerson("cat.png", "clip.mp4", retries=1)
    assert (len(ark.paid), len(wan.paid)) == (2, 1)


@pytest.mark.parametrize("state", ["queued", "running"])
@pytest.mark.parametrize(("name", "cell"), [("ark", CLIP), ("wan", CHANGE)])
def test_stop_cancels_what_can_be_cancelled(request, media, name, cell, state):
    vendor = request.getfixturevalue(name)
    vendor.state = state
    run = graph_of(cell).start()
    wait_until(lambda: polled(vendor))
    assert run.stop().wait()["clip"].status == "cancelled"
    vendor.state = "done"
    assert run.resume().wait().status == "done"
    assert (len(vendor.cancelled), len(vendor.paid)) == ((1, 2) if state == "queued" else (0, 1))


def test_a_stop_during_the_submission_still_cancels(ark):
    ark.state, ark.faults["POST"] = "queued", [held(gate := threading.Event())]
    run = graph_of(CLIP).start()
    wait_until(lambda: ark.paid)
    threading.Timer(0.2, gate.set).start()
    assert run.stop().wait().status == "cancelled" and ark.cancelled == {"task-1"}


def test_an_exit_leaves_the_task_alone(ark):
    from agentpark.engine.loop import engine

    ark.state = "queued"
    run = graph_of(CLIP).start()
    wait_until(lambda: polled(ark))
    engine.call(run._execution.interrupt)
    wait_until(lambda: run.status == "interrupted")
    ark.state = "done"
    assert run.resume().wait().status == "done" and (len(ark.paid), ark.cancelled) == (1, set())


def test_a_budget_asks_before_the_next_job(ark, park):
    ark.install(park, **{"job_price.video_generation": 6})
    run = graph_of("clips = Map(['a', 'b', 'c'], body=lambda text: VideoGeneration(text), concurrency=1)").run()
    assert (run.status, run.requests[0].kind, len(ark.paid), run.usage.cost) == ("waiting", "budget", 2, 12)


def test_a_refused_key_is_not_quoted(ark, park):
    (park.root / ".env").write_text("MEDIA_KEY=a-wrong-media-key\n")
    with pytest.raises(AgentParkError, match="Check the key in MEDIA_KEY") as caught:
        ImageGeneration("a cat")
    assert "a-wrong-media-key" not in f"{caught.value} {caught.value.__cause__}"


def test_the_card_shows_progress_then_the_preview_and_download(rodin, park, page):
    from agentpark.notebook.web import bundle

    def card():
        step = store.steps.get(run.key, "chair")
        return Views(store).card(run.record, step) if step else {}

    rodin.state, store = "running", Store.of(park)
    run = graph_of("chair = ModelGeneration('a chair')").start()
    wait_until(lambda: card().get("progress") == {"done": 1, "total": 2})
    rodin.state = "done"
    run.wait()
    page.set_content("<agentpark-card id=card></agentpark-card>")
    page.add_script_tag(content=bundle(), type="module")
    page.evaluate("view => customElements.whenDefined('agentpark-card').then(() => { card.view = view })", card())
    assert page.locator(".gallery img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 320
    with page.expect_download() as download:
        page.get_by_text("generated_model_base.glb").click()
    assert download.value.path().read_bytes() == run["chair"].files[0].path.read_bytes()
