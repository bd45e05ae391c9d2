import threading
from contextlib import ExitStack

import pytest

from agentpark.testing import Say, ScriptedModel
from tests.marimo_pages import NotebookPage, serve


@pytest.fixture
def gate():
    """Holds any reply to a message with "slow" in it, after its first words."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def model(gate):
    def reply(request):
        text = f"{request.system or 'reply'}({request.text})"
        return (
            Say(f"first words, then {text}", chunk_size=12, gate=gate)
            if "slow" in request.text + request.system
            else text
        )

    with ScriptedModel(reply) as scripted:
        scripted.install()
        yield scripted


@pytest.fixture
def open_notebook(new_page):
    """Serves a graph in a mode, once, and opens it as a new visitor each time."""
    with ExitStack() as stack:
        servers = {}

        def open_page(graph, mode="edit", **options):
            if mode not in servers:
                servers[mode] = stack.enter_context(serve(mode, graph.path))
            notebook = NotebookPage(new_page(viewport={"width": 1100, "height": 2400}, **options), servers[mode][1])
            notebook.server = servers[mode][0]
            return notebook

        yield open_page
