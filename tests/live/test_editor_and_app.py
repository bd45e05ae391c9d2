"""What holds in both the editor and an app."""

import pytest
from playwright.sync_api import expect

from agentpark import Graph
from agentpark.core.processes import kill_tree
from agentpark.store import Store
from tests.marimo_pages import NotebookPage, serve
from tests.notebooks import write_graph
from tests.system import wait_until

both = pytest.mark.parametrize("mode", ["edit", "run"])
HOSTILE = '<img src=x onerror="window.hacked=1"><script>window.hacked=1</script>[a](javascript:window.hacked=1)'


def runs(park):
    return Store.of(park).runs.newest(edits=False)


@both
def test_run_stream_stop_approve_and_refresh(mode, park, model, gate, open_notebook):
    graph = write_graph(
        "topic = Trigger('sails')",
        "draft = Agent(topic, system_prompt='brief', history=0)",
        "title = draft.text.upper()\nmo.plain_text(title)",
        "check = Approval(draft, question=f'Publish {title}?')",
        "saved = SaveFile(check.approved, file_path='out', file_name='post')",
    )
    notebook = open_notebook(graph, mode)
    notebook.expect("topic", "done", "sails")
    notebook.expect("draft", "idle")
    assert not model.requests

    notebook.send("topic", "slow")
    notebook.expect("draft", "running", "first words")
    notebook.press("stop")
    notebook.expect("draft", "cancelled")
    assert runs(park)[0].status == "cancelled"

    notebook.send("topic", HOSTILE)
    notebook.expect("check", "waiting", "Publish BRIEF(<IMG")
    notebook.card("check").get_by_role("button", name="Reject").click()
    notebook.expect("saved", "skipped")
    assert notebook.page.evaluate("window.hacked") is None
    assert notebook.card("draft").locator("img, script, a[href^='javascript']").count() == 0

    notebook.press("run")
    notebook.shows("BRIEF(SAILS)")
    notebook.card("check").get_by_role("button", name="Approve").click()
    notebook.expect("saved", "done")
    assert (park.root / "out/post.md").read_text().strip() == "brief(sails)"

    (park.root / "out/post.md").unlink()
    notebook.page.reload()
    notebook.expect("saved", "done", "brief(sails)")
    notebook.shows("BRIEF(SAILS)")
    assert len(model.requests) == 3
    assert not (park.root / "out/post.md").exists()


@both
def test_a_join_below_a_skipped_cell_fires_once(mode, park, open_notebook):
    log = park.root / "log"
    graph = write_graph(
        "kind = Trigger('bug')",
        "route = Switch(kind, cases={'bug': 'bug'})",
        "fixed = Echo(route['bug'].text, prefix='fix ')",
        "other = Echo(route['default'].text, prefix='other ')",
        "joined = MultiInput(fixed, other)",
        "noted = note(joined)",
        "mo.plain_text(f'got {noted.text}')",
        setup=f"@node\ndef note(text: str):\n    with open({str(log)!r}, 'a') as log:\n"
        "        print(text, file=log)\n    return text",
    )
    notebook = open_notebook(graph, mode)
    notebook.expect("joined", "done", "fix bug")
    notebook.press("run")
    notebook.shows("got fix bug")
    notebook.send("kind", "idea")
    notebook.shows("got other idea")
    assert log.read_text().splitlines() == ["fix bug", "other idea"]


@both
def test_a_run_outlives_its_tab_and_can_be_finished_after_a_kill(mode, park, model, gate, new_page):
    graph = write_graph(
        "topic = Trigger('x')",
        "first = Agent(topic, system_prompt='one', history=0)",
        "second = Agent(first, system_prompt='slow', history=0)",
    )
    page = new_page()
    with serve(mode, graph.path) as (server, url):
        notebook = NotebookPage(page, url)
        notebook.press("run")
        notebook.expect("second", "running", "first words")
        page.goto("about:blank")
        gate.set()
        wait_until(lambda: runs(park)[0].status == "done")

        gate.clear()
        notebook = NotebookPage(page, url)
        notebook.expect("second", "done", "slow(one(x))")
        notebook.send("topic", "y")
        notebook.expect("second", "running", "first words")
        page.goto("about:blank")
        kill_tree(server.pid)
    gate.set()
    with serve(mode, graph.path) as (server, url):
        notebook = NotebookPage(page, url)
        notebook.expect_run("interrupted")
        assert len(model.requests) == 4
        notebook.press("continue")
        notebook.expect("second", "done", "slow(one(y))")
    assert [request.system for request in model.requests] == ["one", "slow", "one", "slow", "slow"]


def test_visitors_see_only_their_own_conversation(park, model, open_notebook):
    graph = write_graph("chat = Agent('hello')", "mo.plain_text(f'last {chat.text}')")
    Graph.load("flow").run("the owner's secret", node="chat")
    ann, bob = open_notebook(graph, "run"), open_notebook(graph, "run")
    ann.send("chat", "from ann")
    bob.send("chat", "from bob")
    ann.shows("last reply(from ann)")
    bob.shows("last reply(from bob)")
    ann.page.reload()
    ann.send("chat", "again")
    ann.shows("last reply(again)")
    expect(ann.card("chat")).to_contain_text("from ann")
    assert [message["content"] for message in model.requests[-1].messages] == ["from ann", "reply(from ann)", "again"]
    for notebook, others in ((ann, "bob"), (bob, "ann")):
        views = [
            notebook.page.locator(tag).evaluate("element => JSON.stringify(element.view)")
            for tag in ("agentpark-card", "agentpark-run-bar")
        ]
        assert f"from {others}" not in str(views)
        assert "secret" not in str(views)


def test_a_visitor_from_elsewhere_gets_only_what_is_offered(park, model, open_notebook):
    graph = write_graph("topic = Trigger('x')", "check = Approval(topic)", "draft = Agent(check.approved)")
    notebook = open_notebook(graph, "run", extra_http_headers={"X-Forwarded-For": "203.0.113.9"})
    notebook.press("run")
    notebook.expect("check", "waiting", "waits for the app's owner")
    (request,) = Store.of(park).requests.pending()
    assert notebook.page.get_by_role("button", name="Approve").count() == 0

    def forge(name, **detail):
        send = (
            "(card, detail) => card.dispatchEvent(new CustomEvent('action', {detail, bubbles: true, composed: true}))"
        )
        notebook.card(name).evaluate(send, {"node": name, **detail})

    forge("check", action="answer", request=request.id, reply="approve")
    notebook.expect("check", "waiting", "not yours to answer")
    forge("draft", action="send", text="skip the approval")
    expect(notebook.card("draft")).to_contain_text("cannot be done now")
    assert not model.requests
