"""A diagram as Mermaid text or as an SVG picture."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from itertools import pairwise

from agentpark.notebook.diagram import CODE_LINES, PADDING, ROW, Box, Diagram, Wire

_STYLE = """
svg{--page:#fafaf9;--box:#fff;--edge:#a8a29e;--ink:#1c1917;--dim:#57534e;font:12px "IBM Plex Mono",monospace}
@media(prefers-color-scheme:dark){svg{--page:#080808;--box:#161616;--edge:#57534e;--ink:#f5f5f4;--dim:#a8a29e}}
rect{fill:var(--box,#fff);stroke:var(--edge,#aaa)} .page{fill:var(--page,#fff);stroke:none}
.code{stroke-dasharray:4 3} .paid,.external{stroke:#d97706} circle{fill:#d97706}
path{fill:none;stroke:var(--dim,#555);stroke-width:1.3} .after{stroke-dasharray:4 4}
text{fill:var(--dim,#555);white-space:pre} .name{fill:var(--ink,#111);font-weight:600;font-size:13px}
"""


def as_mermaid(diagram: Diagram) -> str:
    return "\n".join(["flowchart LR", *_mermaid(diagram, "n", "    ")])


def _mermaid(diagram: Diagram, prefix: str, indent: str) -> Iterator[str]:
    ids = {box.id: f"{prefix}{number}" for number, box in enumerate(diagram.boxes)}
    for box in diagram.boxes:
        label = _quoted(f"{box.label}: {box.type}" if box.type else box.label)
        if box.children:
            yield f"{indent}subgraph {ids[box.id]} [{label}]"
            yield from _mermaid(box.children, f"{ids[box.id]}_", f"{indent}    ")
            yield f"{indent}end"
        else:
            yield f"{indent}{ids[box.id]}" + (f"[{label}]" if box.kind == "node" else f"[/{label}/]")
    for wire in diagram.wires:
        label = " to ".join(filter(None, [wire.port, wire.slot if isinstance(wire.slot, str) else ""]))
        arrow = ("-.->" if wire.slot == "after" else "-->") + (f"|{_quoted(label)}|" if label else "")
        yield f"{indent}{ids[wire.source]} {arrow} {ids[wire.target]}"


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[^\w :,.\[\]-]", lambda found: f"#{ord(found[0])};", text) + '"'


def as_svg(diagram: Diagram) -> str:
    width, height = f"{diagram.width:g}", f"{diagram.height:g}"
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">'
    )
    page = '<rect class="page" width="100%" height="100%"/>'
    return "\n".join([opening, f"<style>{_STYLE}</style>", page, *_shapes(diagram), "</svg>\n"])


def _shapes(diagram: Diagram) -> Iterator[str]:
    yield from map(_wire, diagram.wires)
    for box in diagram.boxes:
        yield f'<g transform="translate({box.x:g} {box.y:g})">'
        yield from _box(box)
        yield "</g>"


def _wire(wire: Wire) -> str:
    curves = [f"C{(a + c) / 2:g} {b:g} {(a + c) / 2:g} {d:g} {c:g} {d:g}" for (a, b), (c, d) in pairwise(wire.points)]
    (x, y), style = wire.points[0], "after" if wire.slot == "after" else "wire"
    return f'<path class="{style}" d="M{x:g} {y:g}{"".join(curves)}m-6 -4l6 4l-6 4"/>'


def _box(box: Box) -> Iterator[str]:
    room = int((box.width - 2 * PADDING) / 7.3)
    yield f'<rect class="{box.effect or box.kind}" width="{box.width:g}" height="{box.height:g}" rx="8"/>'
    yield _text(box.label, PADDING, 21, int(room * 0.94), 'class="name"')
    for number, line in enumerate(box.code.split("\n")[:CODE_LINES] if box.code else [box.type]):
        yield _text(line, PADDING, 39 + ROW * number, room)
    for port in ["", *box.ports]:
        yield f'<circle cx="{box.width:g}" cy="{box.port_offset(port):g}" r="3.5"/>'
        yield _text(port, box.width - 10, box.port_offset(port) + 4, room, 'text-anchor="end"')
    if box.children:
        yield f'<g transform="translate(0 {box.inside_top:g})">'
        yield from _shapes(box.children)
        yield "</g>"


def _text(text: str, x: float, y: float, room: int, attributes: str = "") -> str:
    shown = "".join(c if c.isprintable() else " " for c in (text if len(text) <= room else f"{text[: room - 1]}…"))
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{html.escape(shown)}</text>'
