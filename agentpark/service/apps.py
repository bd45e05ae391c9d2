"""Graphs exported as apps, and runs exported as pages."""

from __future__ import annotations

from pathlib import Path

from agentpark.core.contract import ENDED, OWNER
from agentpark.core.errors import NotFound, UsageError, not_found
from agentpark.core.files import write_atomically
from agentpark.core.park import Park
from agentpark.service.trash import keep_in_trash
from agentpark.store import Store


def list_apps(park: Park) -> list[str]:
    return sorted(path.stem for path in park.apps.glob("*.py") if not path.name.startswith(("_", ".")))


def app_path(park: Park, name: str) -> Path:
    if (stem := name.removesuffix(".py")) not in (apps := list_apps(park)):
        raise not_found("app", name, apps, "`agentpark app export GRAPH` makes one.")
    return park.apps / f"{stem}.py"


def export_app(park: Park, graph: str) -> Path:
    """Write apps/GRAPH.py. An app that it replaces is kept in the trash."""
    from agentpark.notebook.cells import Notebook
    from agentpark.notebook.freeze import freeze

    path = park.graph_path(graph)
    app, source = park.apps / path.name, freeze(path, park)
    Notebook.of(app, source)
    park.secrets.refresh()
    if park.secrets.mask(source) != source:
        raise UsageError(f"{path.name}, or a file that it uses, holds a secret. Read it from the environment instead.")
    if app.is_file() and app.read_bytes() != source.encode():
        keep_in_trash(park, app)
    write_atomically(app, source.encode())
    return app


def export_page(park: Park, graph: str, run: str | None = None) -> Path:
    """Write apps/GRAPH.html from that run, or from the owner's newest finished one."""
    from agentpark.notebook.static_page import static_page

    path, store = park.graph_path(graph), Store.of(park)
    id = park.graph_id(path)
    recent = [store.runs.get(run)] if run else store.runs.newest(graph=id, conversation=OWNER, edits=False)
    record = next((record for record in recent if run or (record.status in ENDED and record.plan)), None)
    if record is None:
        raise NotFound(f"{id} has no finished run. Make one with `agentpark run`, or name one with --run.")
    if record.graph != id or not record.plan:
        raise UsageError(f"Run {record.id} is not a run of {id}. `agentpark runs` lists the runs.")
    if record.status not in ENDED:
        raise UsageError(f"Run {record.id} is {record.status}. Export it once it has ended.")
    page = park.apps / f"{path.stem}.html"
    content = static_page(store, record).encode()
    if page.is_file() and page.read_bytes() != content:
        keep_in_trash(park, page)
    write_atomically(page, content)
    return page
