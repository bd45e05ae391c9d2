import random

from agentpark.core.message import Resource
from agentpark.notebook.live.large_files import LargeFiles
from agentpark.notebook.views import LARGEST_EMBEDDED_FILE
from tests.flows import graph_of
from tests.marimo_pages import NotebookPage, serve
from tests.media.vendors import VIDEO


def test_retry_on_a_card_collects_the_task_that_was_paid_for(ark, page):
    ark.host.files["a.mp4"] = large = VIDEO + random.Random(1).randbytes(LARGEST_EMBEDDED_FILE)
    ark.state, ark.host.faults["GET"] = "running", [(403, b"")]
    with serve("edit", graph_of("clip = VideoGeneration('a walk')\nclip").path) as (_, url):
        notebook = NotebookPage(page, url)
        notebook.expect("clip", "idle")
        assert not ark.requests
        notebook.press("run", "clip")
        notebook.expect("clip", "running", "The task is running")
        ark.state = "done"
        notebook.expect("clip", "failed", "is kept")
        notebook.press("retry", "clip")
        notebook.expect("clip", "done", "generated_video_")
        load = notebook.card("clip").get_by_role("button", name="Load")
        # marimo's exports set this. They load their scripts from a CDN, so a test cannot open one.
        load.evaluate("button => { window.__MARIMO_STATIC__ = {}; button.click(); delete window.__MARIMO_STATIC__ }")
        notebook.expect("clip", "done", "This page is an export")
        load.click()
        with page.expect_download() as download:
            notebook.card("clip").locator("video + figcaption a").click()
        assert download.value.path().read_bytes() == large and len(ark.paid) == 1


def test_a_page_gets_only_the_large_files_that_its_cards_offer(tmp_path):
    with (path := tmp_path / "big.glb").open("wb") as file:
        file.truncate(LARGEST_EMBEDDED_FILE + 1)
    files = LargeFiles()
    link = files.link_to(Resource.of(path))
    assert files.piece(link, LARGEST_EMBEDDED_FILE) == {"data": "AA==", "size": LARGEST_EMBEDDED_FILE + 1}
    for asked in [(str(path), 0), ("kernel:1", 0), ([link], 0), (link, -1), (link, "0")]:
        assert list(files.piece(*asked)) == ["error"]
    assert list(LargeFiles().piece(link, 0)) == ["error"]
