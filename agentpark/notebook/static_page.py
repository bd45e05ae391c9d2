"""A finished run as one page that needs no server. It is made from the journal; no cell is executed."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from typing import Any

from agentpark.core.message import Resource
from agentpark.notebook import web
from agentpark.notebook.plan import Plan
from agentpark.notebook.views import Views, embed
from agentpark.store import Store
from agentpark.store.runs import RunRecord

_SHOW = """
const { bar, cards } = JSON.parse(document.getElementById("run").textContent);
const show = (tag, view) => (document.body.appendChild(document.createElement(tag)).view = { ...view, readonly: true });
show("agentpark-run-bar", bar);
for (const card of cards) show("agentpark-card", card);
"""
_STYLE = (
    ":root{color-scheme:light dark;background:light-dark(#fafaf9,#080808)}"
    "body{display:grid;gap:12px;grid-template-columns:minmax(0,1fr);max-width:860px;margin:0 auto;padding:24px 12px}"
)


def static_page(store: Store, run: RunRecord) -> str:
    secrets = store.park.secrets
    secrets.refresh()

    def link_to(file: Resource) -> str | None:
        url = embed(file)
        text = base64.b64decode(url.rpartition(",")[2]).decode(errors="replace") if url else ""
        return url if secrets.mask(text) == text else None

    outline, views = Plan.load(store, run.plan or "").notebook.outline, Views(store, link_to, show_code=False)
    place = {name: number for number, name in enumerate(outline.nodes)}
    steps = sorted(store.steps.top(run.key), key=lambda step: place.get(step.path, len(place)))
    cards = {step.path: views.card(run, step) for step in steps}
    for name, node in outline.nodes.items():
        cards.setdefault(name, {"name": name, "state": "skipped"})["type"] = node.kind.name
    bar = {
        "graph": run.graph,
        "state": run.status,
        "usage": store.steps.usage(run.key).to_json(),
        "error": run.error and run.error.message,
        "nodes": [{key: card[key] for key in ("name", "type", "state")} for card in cards.values()],
        "edges": [{"source": edge.source, "target": edge.target, "port": edge.port} for edge in outline.edges],
    }
    # Masked again, for what has become a secret since the run.
    data = secrets.mask_json(json.dumps({"bar": bar, "cards": [*cards.values()]}, ensure_ascii=False))
    return _page(run.graph, json.loads(data))


def _page(title: str, data: Any) -> str:
    script = (web.bundle() + _SHOW).replace("</script", "<\\/script").replace("<!--", "\\x3C!--")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
    policy += "img-src data: blob:; media-src data: blob:"
    embedded = json.dumps(data).replace("<", "\\u003c")
    return (
        f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(title)}</title>\n<style>{_STYLE}</style>\n<body>\n"
        f'<script type="application/json" id="run">{embedded}</script>\n'
        f'<script type="module">{script}</script>\n</body>\n</html>\n'
    )
