"""A task's card, in the editor."""

from playwright.sync_api import expect

from tests.coding.repos import task
from tests.marimo_pages import NotebookPage, serve
from tests.notebooks import write_graph


def test_it_shows_the_log_and_diff_and_follows_up_and_merges(repo, new_page):
    script = "echo thinking >&2; echo '<b>two</b>' > readme.txt; tail -1 | grep -x Again > more; echo Did it"
    graph = write_graph(task("work", script, repo="shop") + "\nwork")
    graph.run()
    with serve("edit", graph.path) as (_, url):
        notebook = NotebookPage(page := new_page(viewport={"width": 1100, "height": 1600}), url)
        notebook.expect("work", "done", "Did it")
        added, removed = (page.locator(f".line[data-kind={kind}]") for kind in ("added", "removed"))
        expect(added).to_have_text("+<b>two</b>")
        expect(removed).to_have_text("-one")
        assert len({line.evaluate("line => getComputedStyle(line).color") for line in (added, removed)}) == 2
        page.locator("agentpark-card summary", has_text="Log").click()
        expect(page.locator("agentpark-card .console")).to_contain_text("thinking")

        notebook.send("work", "Again")
        expect(added).to_have_text(["+Again", "+<b>two</b>"], timeout=30_000)
        notebook.press("merge", "work")
        notebook.expect("work", "done", ", merged")
    assert (repo / "more").read_text() == "Again\n"
