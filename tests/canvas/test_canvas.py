import json
import subprocess
import sys

from playwright.sync_api import expect

from tests.notebooks import write_graph


def python(*words):
    done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_branching_graph_drawn_by_mouse_gives_the_same_result_from_the_command_line(canvas, server, model):
    server.post("/api/graphs", {"id": "drawn", "empty": True})
    canvas.show("drawn")
    asked = len(model.requests)
    canvas.press("Add the first node")
    canvas.pick("Trigger", "trigger")
    canvas.drag(canvas.outlet("trigger"))
    canvas.pick("Switch", "switch")
    for type, name in [("Agent", "agent"), ("Echo", "echo"), ("MultiInput", "multi_input")]:
        canvas.press("Add node")
        canvas.pick(type, name)
    canvas.press("Close")
    for start, end, wire in [
        (canvas.outlet("switch", "default"), canvas.inlet("agent"), ("switch", "agent")),
        (canvas.inlet("echo"), canvas.outlet("switch", "yes"), ("switch", "echo")),
        (canvas.outlet("agent"), canvas.inlet("multi_input"), ("agent", "multi_input")),
        (canvas.outlet("echo"), canvas.box("multi_input"), ("echo", "multi_input")),
    ]:
        canvas.drag(start, end)
        expect(canvas.wire(*wire)).to_have_count(1)
    assert 'agent = Agent(switch["default"])' in canvas.source
    assert "multi_input = MultiInput(agent, echo)" in canvas.source
    assert len(model.requests) == asked and not server.get("/api/runs", graph="drawn")["runs"]

    canvas.press("Run")
    canvas.is_in("multi_input", "done", "This is my reply to: Hello")
    canvas.is_in("echo", "skipped")
    expect(canvas.wire("switch", "agent")).to_have_attribute("data-flow", "fired")
    expect(canvas.wire("switch", "echo")).to_have_attribute("data-flow", "unfired")
    on_canvas = server.rest(server.get("/api/runs", graph="drawn")["runs"][0]["id"])
    from_cli = json.loads(python("agentpark", "run", "drawn", "--json"))
    assert from_cli["id"] != on_canvas["id"] and from_cli["nodes"] == on_canvas["nodes"]
    python("marimo", "check", "--strict", str(canvas.file))


def test_edits_refusals_and_undo(canvas):
    write_graph(
        "start = Trigger('x')",
        "check = Approval(start)",
        "out = Echo(check.approved)",
        "size = len(out.text)  # <b>plain</b>",
        "film = VideoChangePerson('waves')",
        "image = ImageGeneration()",
        name="edits",
    )
    canvas.show("edits")
    original = canvas.source
    expect(canvas.box("cell/4")).to_contain_text("size = len(out.text)  # <b>plain</b>")
    canvas.drag(canvas.outlet("out"), canvas.inlet("check", "after"))
    canvas.is_told("cycle: check -> out -> check")
    canvas.drag(canvas.outlet("film"), canvas.inlet("image"))
    canvas.is_told("film gives video, meta, but image takes text")
    canvas.select("out")
    canvas.press("Delete")
    canvas.is_told("reads out")
    assert canvas.source == original

    canvas.field("Prefix").fill("typed ")
    canvas.select("image")
    canvas.press("Duplicate")
    expect(canvas.box("image_2")).to_be_focused()
    canvas.select("out")
    expect(canvas.field("Prefix")).to_have_value("typed ")
    canvas.press("Save")
    canvas.is_told("Saved")
    canvas.press("Rename")
    canvas.fill(Name="last")
    canvas.press("Rename")
    expect(canvas.box("cell/4")).to_contain_text("len(last.text)")

    canvas.select("check")
    canvas.press("Delete")
    canvas.sees("check decides whether to run last")
    canvas.press("Delete anyway")
    expect(canvas.box("check")).to_have_count(0)
    canvas.press("Undo")
    expect(canvas.box("check")).to_have_count(1)
    canvas.press("Close", "Fit")
    canvas.click_wire("check", "last")
    canvas.press("Disconnect")
    canvas.is_told("last no longer waits for the decision of check")
    assert 'last = Echo(prefix="typed ")' in canvas.source

    canvas.keys(*["Control+z"] * 4)
    expect(canvas.button("Undo")).to_be_disabled()
    assert canvas.source == original
    canvas.press("Redo")
    expect(canvas.box("image_2")).to_have_count(1)


def test_a_run_shows_on_boxes_inside_bodies_and_in_the_panel(canvas, model):
    write_graph("first = Trigger()", "within = Append(first, text='!')", name="part")
    write_graph(
        "start = Trigger('slowly')",
        "talk = Agent(start)",
        "def each(item):\n    loud = Append(item, text='?')\n    return loud",
        "many = Map(['a', 'b'], body=each, after=talk)",
        "sub = Subgraph(talk, graph='part')",
        "check = Approval(sub, question='Good?')",
        name="shown",
    )
    canvas.show("shown")
    canvas.press("Open many", "Open sub", "Run")
    canvas.is_in("talk", "running", "This is my reply")
    expect(canvas.wire("start", "talk")).to_have_attribute("data-flow", "flowing")
    canvas.select("talk")
    canvas.panel.get_by_role("tab", name="Output").click()
    expect(canvas.panel.locator(".stream")).to_have_text("This is my reply")
    model.gate.set()
    canvas.is_in("loud", "done", "?")
    canvas.is_in("within", "done", "slowly!")
    canvas.is_in("check", "waiting", "Good?")
    expect(canvas.box("talk").locator(".cost")).to_contain_text("$")
    for tab, text in [("Memory", "This is my reply to: slowly"), ("Files", "workspaces"), ("Wires", "Sends to")]:
        canvas.panel.get_by_role("tab", name=tab).click()
        expect(canvas.panel).to_contain_text(text)
    canvas.press("Fit")
    canvas.select("check")
    canvas.press("Approve")
    canvas.is_in("check", "done")
    expect(canvas.outlet("check", "approved")).to_contain_class("fired")
    canvas.press("Fit", "Close many")
    expect(canvas.box("loud")).to_have_count(0)


def test_by_keyboard_and_the_view(canvas):
    write_graph("start = Trigger('hi')", name="keys")
    canvas.show("keys")
    canvas.frame.focus()
    canvas.keys("ArrowRight", "n")
    expect(canvas.field("Search node types")).to_be_focused()
    canvas.page.keyboard.type("ech")
    canvas.keys("Enter")
    expect(canvas.box("echo")).to_be_focused()
    canvas.keys("F2")
    canvas.page.keyboard.type("said")
    canvas.keys("Enter")
    expect(canvas.box("said")).to_be_focused()
    canvas.keys("Control+d")
    expect(canvas.box("said_2")).to_be_focused()
    canvas.keys("Delete")
    expect(canvas.frame).to_be_focused()
    canvas.keys("ArrowRight", "ArrowRight", "c")
    expect(canvas.panel.get_by_role("tab", name="Wires")).to_be_focused()
    canvas.keys("Escape")
    expect(canvas.box("said")).to_be_focused()
    canvas.keys("Escape", "Control+Enter")
    canvas.is_in("said", "done", "hi")

    canvas.keys("0")
    fitted = canvas.box("said").bounding_box()
    canvas.keys("+")
    assert canvas.box("said").bounding_box()["width"] == 1.25 * fitted["width"]
    canvas.keys("0")
    canvas.frame.drag_to(canvas.frame, source_position={"x": 50, "y": 50}, target_position={"x": 150, "y": 80})
    assert canvas.box("said").bounding_box() == fitted | {"x": fitted["x"] + 100, "y": fitted["y"] + 30}


def test_a_text_editors_saves_show_and_a_broken_one_loses_nothing(canvas):
    write_graph("start = Trigger('x')", "out = Echo(start)", name="outside")
    canvas.show("outside")
    canvas.select("out")
    canvas.field("Prefix").fill("mine ")
    good = canvas.source
    canvas.file.write_text(good.replace("Echo(start)", "Echo(start"))
    canvas.sees("The canvas follows as soon as the file is saved")
    write_graph("start = Trigger('x')", "out = Echo(start, retries=2)", "more = Echo(out)", name="outside")
    expect(canvas.wire("out", "more")).to_have_count(1)
    canvas.press("Save")
    canvas.is_told("Saved")
    assert 'out = Echo(start, retries=2, prefix="mine ")' in canvas.source and "more = Echo(out)" in canvas.source


def test_the_phone_connects_and_disconnects_through_a_list(phone):
    graph = write_graph("check = Approval('x')", "out = Echo()", name="listed")
    phone.open("/graphs/listed/nodes/out/connections")
    phone.press("Connect from…")
    phone.field("From").select_option(label="check (approved)")
    phone.press("Connect")
    expect(phone.button("Disconnect check")).to_be_visible()
    assert "out = Echo(check.approved)" in graph.path.read_text()
    phone.press("Disconnect check")
    phone.sees("No node feeds it.")
    assert "out = Echo()" in graph.path.read_text()


def test_a_drop_in_is_drawn_without_running_in_the_server(server):
    mark = server.park.root / "importer"
    (server.park.nodes / "sort_out.py").write_text(
        f"import os, pathlib\nfrom agentpark import node\npathlib.Path({str(mark)!r}).write_text(str(os.getpid()))\n"
        "@node(ports=['kept'])\ndef sort_out(text: str): ...\n"
    )
    write_graph("a = sort_out('x')", setup="from agentpark.nodes import sort_out", name="dropped")
    assert server.get("/api/graphs/dropped")["diagram"]["boxes"][0]["ports"] == ["kept", "failed"]
    assert int(mark.read_text()) != server.process.pid


def test_a_choice_of_triggers_stale_marks_and_the_wheel(canvas):
    write_graph("one = Trigger('1')", "two = Trigger('2')", "out = Echo(two)", "last = Echo(out)", name="choice")
    canvas.show("choice")
    canvas.press("Run")
    canvas.field("Start at").select_option("two")
    canvas.press("Run")
    canvas.is_in("last", "done", "2")
    canvas.select("out")
    canvas.field("Prefix").fill(">")
    canvas.press("Save", "Close")
    canvas.is_in("last", "stale", "Stale")
    expect(canvas.box("last").locator("> .line")).to_have_attribute("title", "It comes from out, which is out of date")
    canvas.is_in("two", "done")

    canvas.press("Actual size")
    before = canvas.box("out").bounding_box()
    canvas.page.mouse.move(round(before["x"]), round(before["y"]))
    canvas.page.keyboard.down("Control")
    canvas.page.mouse.wheel(0, -100)
    expect(canvas.button("Actual size")).to_have_text("128%")
    zoomed = canvas.box("out").bounding_box()
    assert abs(zoomed["x"] - before["x"]) < 1 and abs(zoomed["y"] - before["y"]) < 1  # it stays under the pointer
    canvas.page.keyboard.up("Control")
    canvas.page.mouse.wheel(0, 50)
    shifted = "([box, top]) => Math.abs(box.getBoundingClientRect().top - top) < 1"
    canvas.page.wait_for_function(shifted, arg=[canvas.box("out").element_handle(), zoomed["y"] - 50])
