from tests.flows import graph_of
from tests.marimo_pages import NotebookPage, serve


def test_retry_on_a_card_collects_the_task_that_was_paid_for(ark, page):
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
        assert notebook.card("clip").locator("video").count() == len(ark.paid) == 1
