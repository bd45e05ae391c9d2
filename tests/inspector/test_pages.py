import re

import pytest
from playwright.sync_api import expect

from agentpark import Echo, Map, Run
from agentpark.testing import ScriptedModel
from tests.inspector.scene import reply, stage
from tests.notebooks import write_graph
from tests.pages.visitor import PHONE, WIDE, Visitor
from tests.sidecar.conftest import new_park
from tests.sidecar.server import serving, waits_for


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with ScriptedModel(reply) as model, serving(new_park(tmp_path_factory.mktemp("inspector") / "park")) as served:
        served.model = model
        yield served


@pytest.fixture
def server(shared, park, monkeypatch):
    monkeypatch.setenv("AGENTPARK_HOME", str(shared.park.root))
    return shared


def is_in(owner, state):
    expect(owner.main.locator(".run-about .figures-row .badge")).to_have_text(state)


def step(owner, path):
    return owner.main.locator(f'[role=treeitem][data-path="{path}"]')


def test_from_a_failure_to_its_cause_a_fork_a_comparison_and_the_charts(server, new_page):
    graph = stage(server.park, server.model)
    (offline := server.park.root / "offline").touch()
    run = graph.run("<b>Oslo</b>").answer("approve").wait()
    refused = graph.run("refuse")
    owner = Visitor(new_page(**WIDE), server)
    page, pane = owner.page, owner.main.get_by_label("Step", exact=True)

    page.get_by_role("link", name="Runs", exact=True).click()
    owner.field("Graph").select_option("digest")
    owner.field("State").select_option("done")
    owner.sees("No run fits these filters.")
    owner.field("State").select_option("failed")
    owner.fill(To="2020-01-01")
    page.reload()
    owner.sees("No run fits these filters.")
    owner.fill(To="")
    expect(owner.main.locator(".run-row")).to_have_count(2)
    owner.main.get_by_role("link", name=run.id).click()

    is_in(owner, "failed")
    owner.sees("$0.0450 + unknown")
    notebook = owner.main.get_by_role("link", name="Open in notebook")
    expect(notebook).to_have_attribute("href", f"/edit/?file=digest.py&run={run.id}")
    expect(step(owner, "notes")).to_have_attribute("aria-label", re.compile("2 tries"))
    tries = [bar.bounding_box() for bar in step(owner, "notes").locator(".span").all()]
    waited = step(owner, "check").locator("[data-kind=waiting]").bounding_box()
    assert tries[0]["x"] < tries[1]["x"] < tries[2]["x"] <= waited["x"]

    step(owner, "topic").focus()
    for key in ("ArrowDown", "ArrowDown", "Enter", "ArrowRight"):
        page.keyboard.press(key)
    expect(pane.get_by_role("button", name="forecast")).to_contain_text("Sunny in <b>Oslo</b>")
    expect(step(owner, "draft/turn[1]")).to_be_visible()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    said = ["Write a short brief.", "<b>Oslo</b>", "forecast {", "forecast → Sunny in"]
    expect(pane.locator(".sent")).to_contain_text(said)
    owner.press("Zoom to step")
    turn = step(owner, "draft/turn[1]")
    assert turn.locator(".span").bounding_box()["width"] > 0.9 * turn.locator(".track").bounding_box()["width"]
    owner.press("Whole run")
    page.keyboard.press("Escape")
    expect(pane).to_be_hidden()
    expect(step(owner, "draft/turn[1]")).to_be_focused()

    owner.main.get_by_label("Show steps").select_option("failed")
    expect(owner.main.get_by_role("treeitem")).to_have_count(1)
    step(owner, "posted").click()
    expect(pane).to_contain_text("OSError: The site is offline")
    offline.unlink()
    calls = len(server.model.requests)
    owner.press("Retry from here")
    owner.sees(re.compile("May change things outside.*: posted."))
    owner.press("Retry")
    owner.sees("Retry of")
    is_in(owner, "done")
    expect(step(owner, "draft")).to_contain_text("reused")
    assert len(server.model.requests) == calls

    owner.press("Fork")
    expect(owner.field("Input of posted")).to_be_visible()
    owner.press("Cancel")
    owner.follow(run.id)
    is_in(owner, "failed")
    owner.press("Resume")
    owner.sees("Finished steps keep their results.")
    owner.press("Resume")
    is_in(owner, "done")

    owner.press("Fork")
    owner.fill(Input_of_topic="Lima")
    owner.press("Run fork", "Approve")
    is_in(owner, "done")
    owner.follow("compare")
    owner.sees("6 of 7 nodes differ")
    owner.field("Only differences").check()
    owner.misses("titles")
    owner.main.locator("[data-path=notes] > summary").click()
    owner.sees("+3 notes on Lima")

    owner.open("/runs/-/charts?graph=digest")
    expect(owner.main.get_by_label("Cost by model").locator(".amount")).to_have_text(["$0.0900", "cost unknown"])
    expect(owner.main.get_by_label("Failures by model")).to_contain_text("1 of 5 turns failed")
    owner.main.get_by_label("Failures by graph").get_by_role("link").click()
    expect(owner.main.locator(".run-row")).to_have_text([re.compile(refused.id)])


def test_a_phone_follows_pauses_and_stops_a_run_on_its_board(server, new_page, tmp_path):
    flag = tmp_path / "flag"
    write_graph("a = slow('x')", "b = Echo(a.text)", "c = Approval(b)", setup=waits_for(flag), name="steered")
    id = server.post("/api/graphs/steered/runs", {"trace_id": "day/1?#"})["id"]
    owner = Visitor(new_page(**PHONE), server)
    owner.open("/graphs/steered/runs")
    owner.main.get_by_role("link", name=id).click()
    owner.press("Board")

    def column_holds(title, *names):
        expect(owner.main.get_by_role("region", name=title).locator(".task strong")).to_have_text(list(names))

    column_holds("Running", "a")
    owner.press("Pause")
    is_in(owner, "paused")
    flag.touch()
    column_holds("Running")
    owner.press("Continue")
    column_holds("Waiting", "c")
    owner.press("Stop")
    is_in(owner, "cancelled")
    column_holds("Done", "a", "b")
    owner.main.locator(".task[data-path=b]").click()
    expect(owner.button("Board")).to_be_hidden()
    owner.press("Close step")
    expect(owner.main.locator(".task[data-path=b]")).to_be_focused()
    assert owner.main.evaluate("main => main.scrollWidth <= main.clientWidth")


def test_a_long_run_is_read_a_page_at_a_time(server, new_page):
    with Run("long", park=server.park) as run:
        Map(range(250), body=lambda number: Echo(str(number)), name="all")
    owner = Visitor(new_page(**WIDE), server)
    owner.open(f"/runs/{run.id}?step=all/249/Echo")
    expect(owner.main.get_by_label("Step", exact=True)).to_contain_text("249")
    expect(owner.button("Retry from all")).to_have_count(0)  # a script's run
    rows = owner.main.get_by_role("treeitem")
    for count in (102, 202):
        expect(rows).to_have_count(count)
        rows.last.press("Enter")
    expect(rows).to_have_count(251)
