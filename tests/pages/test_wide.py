"""The pages at 1440 px, and their fit at every width."""

import difflib

from playwright.sync_api import expect

from tests.notebooks import write_graph

CLIPPED = """() => [...document.querySelectorAll("html, main, .top, .main-nav, .main-nav a, .tabs, .item, .log")]
  .filter((element) => element.scrollWidth > element.clientWidth + 1).map((element) => element.className)"""


def test_a_graph_is_built_run_and_deleted(wide, server):
    wide.open("/")
    wide.press("New graph")
    wide.fill(Name="a/b")
    wide.press("Create")
    expect(wide.front.get_by_role("alert")).to_be_visible()
    wide.fill(Name="built")
    wide.press("Create")
    expect(wide.main.get_by_role("link", name="Open in editor")).to_have_attribute("href", "/edit/?file=built.py")
    wide.press("Add node")
    wide.field("Type").select_option("append_node")
    wide.field("Takes its input from").select_option("answer")
    wide.press("Add")
    wide.follow("Open append")
    wide.fill(Text='"!"')
    wide.press("Save")
    wide.is_told("Saved")
    wide.follow("Connections")
    wide.press("Disconnect answer")
    wide.sees("No node feeds it.")
    wide.press("Connect from…")
    wide.field("From").select_option(label="question")
    wide.press("Connect")
    expect(wide.button("Disconnect question")).to_be_visible()
    assert server.run("built")["nodes"]["append"]["text"] == 'Name three moons of Jupiter."!"'
    expect(
        wide.page.get_by_role("navigation", name="Graph list").get_by_title("built").get_by_role("img")
    ).to_have_accessible_name("done")

    wide.press("Delete node", "Delete")
    expect(wide.main.locator("agentpark-card")).to_have_count(2)
    wide.press("Delete graph", "Delete")
    wide.is_told("Deleted built")
    assert "built" not in server.park.graph_ids()


def test_settings_make_a_minimal_edit_and_a_conflict_loses_nothing(wide, server):
    cells = ["a = Echo('x', prefix='one ', timeout=2 * 30)  # keep me", "b = Append(a, text='!')"]
    path = write_graph(*cells, name="edited").path
    before = path.read_text()
    server.run("edited")
    wide.open("/graphs/edited/nodes/a")
    expect(wide.field("Timeout")).to_have_value("2 * 30")
    expect(wide.field("Timeout")).not_to_be_editable()
    wide.fill(Prefix="two ")
    wide.press("Save")
    wide.sees("Its settings or its code have changed.")
    removed, added = [
        line for line in difflib.ndiff(before.split("\n"), path.read_text().split("\n")) if line[0] in "+-"
    ]
    assert "one " in removed and "two " in added and added.endswith("timeout=2 * 30)  # keep me")

    wide.fill(Prefix="mine ")
    path.write_text(theirs := path.read_text().replace("two ", "theirs "))
    wide.press("Save")
    wide.sees("changed elsewhere")
    assert path.read_text() == theirs
    wide.press("Save")
    wide.is_told("Saved")
    wide.press("Run")
    wide.sees("mine x")
    wide.open("/graphs/edited")
    wide.sees("It comes from an older result of a.")


def test_files_open_at_the_working_path_and_memory_is_searched(wide, server):
    (desk := server.park.root / "desk").mkdir()
    (desk / "list.txt").write_bytes(b"one\r\n")
    write_graph("clerk = Agent('zebra crossings', working_path='desk')", name="office")
    server.run("office")
    wide.open("/graphs/office/nodes/clerk/files")
    wide.fill(Message="a draft")
    wide.press("list.txt")
    wide.fill(Content="one\ntwo\n")
    wide.press("Save", "Rename list.txt")
    wide.fill(New_name="plan.txt")
    wide.press("Rename")
    expect(wide.button("plan.txt")).to_be_visible()
    assert (desk / "plan.txt").read_bytes() == b"one\r\ntwo\r\n"
    wide.press("Delete plan.txt", "Delete")
    wide.sees("This folder is empty.")
    wide.follow("Memory")
    expect(wide.main.locator(".excerpt")).to_have_count(2)
    expect(wide.field("Message")).to_have_value("a draft")

    for number in range(26):
        server.post("/api/graphs/office/runs", {"node": "clerk", "input": f"note {number}", "conversation": "guest"})
    server.run("office", node="clerk", input="the last", conversation="guest")
    wide.open("/memory")
    wide.main.get_by_role("link", name="54 messages · guest").click()
    wide.press("Show earlier messages")
    expect(wide.main.locator(".excerpt")).to_have_count(54)
    wide.follow("Back to memory")
    wide.sees("What each agent remembers")
    wide.fill(Search_memory="zebra reply")
    expect(wide.main.locator(".excerpt")).to_have_text("This is my reply to: zebra crossings")
    wide.press("Delete message", "Delete")
    wide.sees("No message has those words.")


def test_settings_test_a_provider_and_keep_what_is_changed(wide, server, model):
    wide.page.get_by_role("link", name="Settings").click()
    wide.press("Add provider")
    wide.fill(Name="second", Address=model.base_url, Model="scripted", API_key="sk-typed-on-the-page")
    wide.press("Add", "Test second")
    wide.sees("second works")
    wide.press("Close")
    wide.sees("tested")
    assert "sk-typed-on-the-page" in (server.park.root / ".env").read_text()
    assert "sk-typed" not in wide.page.content() + str(server.get("/api/settings/module-provider"))

    wide.follow("Companion")
    wide.fill(System_prompt="Be terse.")
    wide.press("Save")
    wide.is_told("Saved")
    wide.follow("Capabilities")
    with wide.page.expect_response("**/api/capabilities"):
        expect(wide.field("Enable fetch_url")).to_be_checked()
        wide.field("Enable fetch_url").uncheck()
    wide.page.reload()
    expect(wide.field("Enable fetch_url")).not_to_be_checked()
    assert server.get("/api/settings/companion")["data"]["system_prompt"] == "Be terse."
    wide.follow("Devices")
    wide.press("Pair a device")
    wide.sees("agentpark serve --phone")
    wide.press("Close")
    wide.follow("System")
    wide.field("Theme").select_option("dark")
    expect(wide.page.locator("body")).to_have_css("background-color", "rgb(8, 8, 8)")
    wide.press("Log out")
    wide.page.get_by_label("Token").fill(server.token)
    wide.page.get_by_role("button", name="Log in").click()
    expect(wide.page.get_by_role("link", name="Settings")).to_be_visible()


def test_nothing_is_clipped_at_any_width(wide, server, blocked):
    graph, node = "a_graph_with_a_rather_long_name_that_never_seems_to_end", "a_node_" + "long" * 12
    write_graph("tick = Clock('t', hours=1)", f"{node} = Agent('{'w' * 300}')", name=graph)
    server.run(graph, node=node)
    wide.open("/apps")
    wide.press("Export a graph")
    wide.field("Graph").select_option(graph)
    wide.press("Export", "Share")
    wide.sees("Opens this app alone.")
    places = [
        link.removeprefix("#") for link in wide.page.locator(".main-nav a").evaluate_all("all => all.map(a => a.hash)")
    ]
    places += ["/pcs", "/welcome", f"/graphs/{graph}", f"/graphs/{graph}/nodes/{node}"]
    places += [f"/settings/{name}" for name in ("providers", "defaults", "usage", "devices", "system")]
    for place in places:
        wide.open(place)
        if graph in place:
            wide.sees("reply to: www")
        for width in (390, 768, 1440):
            wide.page.set_viewport_size({"width": width, "height": 900})
            assert wide.page.evaluate(CLIPPED) == [], (place, width)
        expect(wide.button("Try again")).to_have_count(0)
    assert not blocked
