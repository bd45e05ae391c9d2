"""A notebook's outline as boxes and wires, laid out for drawing. None of it is executed."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agentpark.core.contract import FAILED
from agentpark.core.errors import UsageError
from agentpark.core.park import Park
from agentpark.engine.node import Node
from agentpark.nodes._registry import BUILT_IN
from agentpark.notebook.cells import Cell, Notebook
from agentpark.notebook.edits.draft import definition_of, type_of
from agentpark.notebook.layout import Point, lay_out
from agentpark.notebook.outline import OutlineNode, calls_in, literal_value, references

WIDTH, CODE_WIDTH, HEADER, ROW, PADDING = 180, 260, 48, 18, 14
FOOTER = 32  # on the canvas, for a line of output
CODE_LINES = 6
DEEPEST = 3  # levels of bodies and sub-graphs that are drawn


@dataclass
class Box:
    id: str
    kind: str  # "node" or "code"
    label: str
    line: int
    type: str = ""
    effect: str | None = None
    ports: list[str] = field(default_factory=list)  # besides its own result
    inlets: list[int | str] = field(default_factory=list)  # on the canvas: the slots besides its first input
    takes_input: bool = True
    is_open: bool = False
    code: str = ""
    children: Diagram | None = None  # with places of their own, from the inside's top left corner
    x: float = 0
    y: float = 0
    width: float = WIDTH
    height: float = HEADER

    def port_offset(self, port: str) -> float:
        return HEADER + ROW * (self.ports.index(port) + 0.3) if port in self.ports else HEADER / 2

    def inlet_offset(self, slot: int | str) -> float:
        return HEADER + ROW * (self.inlets.index(slot) + 0.3) if slot in self.inlets else HEADER / 2

    @property
    def inside_top(self) -> float:
        return HEADER + ROW * max(len(self.ports), len(self.inlets))


@dataclass
class Wire:
    source: str
    port: str
    target: str
    slot: int | str
    points: list[Point] = field(default_factory=list)


@dataclass
class Diagram:
    boxes: list[Box]
    wires: list[Wire]
    width: float = 0
    height: float = 0

    def to_json(self) -> dict[str, Any]:
        boxes = [vars(box) | {"children": box.children and box.children.to_json()} for box in self.boxes]
        return {"boxes": boxes, "wires": [vars(w) for w in self.wires], "width": self.width, "height": self.height}


class NeedsDropIns(Exception):
    """The graph cannot be drawn without importing them."""


@dataclass(frozen=True)
class _Look:
    opened: Collection[str] | None  # None for all
    is_canvas: bool = False
    may_import: bool = True

    def within(self, name: str) -> _Look:
        if self.opened is None:
            return self
        return replace(self, opened=[p.removeprefix(f"{name}/") for p in self.opened if p.startswith(f"{name}/")])


def diagram_of(notebook: Notebook, park: Park, *, expand: bool = False) -> Diagram:
    """With `expand`, a box is large enough to hold its children."""
    return _Builder(notebook, park, ()).whole(_Look(None if expand else ()))


def canvas_of(notebook: Notebook, park: Park, opened: Collection[str] = (), *, may_import: bool = True) -> Diagram:
    """With room for inlets and output. `opened` has the boxes that hold their children, as "outer/inner"."""
    return _Builder(notebook, park, ()).whole(_Look(opened, is_canvas=True, may_import=may_import))


def ports_of(node: OutlineNode, node_type: type[Node] | None, notebook: Notebook) -> list[str]:
    """Those of its type, a Switch's cases, and those that `@node(ports=...)` declares in the notebook."""
    cases = next((k.value for k in node.call.keywords if k.arg == "cases" and node.kind.name == "Switch"), None)
    ports = [str(key.value) for key in getattr(cases, "keys", ()) if isinstance(key, ast.Constant)]
    if node_type is None and (cell := notebook.definers.get(node.kind.name)):
        marks = [k for k in ast.walk(cell.tree) if isinstance(k, ast.keyword) and k.arg == "ports"]
        ports += [str(port) for mark in marks for port in (literal_value(mark.value) or [()])[0]]
    return [*ports, *(node_type.ports if node_type else ()), FAILED]


class _Builder:
    def __init__(self, notebook: Notebook, park: Park, outer: tuple[Path, ...]) -> None:
        self._notebook, self._outline, self._park = notebook, notebook.outline, park
        self._outer = outer
        self._types: dict[str, type[Node] | None] = {}
        self._bodies: set[str] = set()  # the functions that are drawn inside a node

    def whole(self, look: _Look) -> Diagram:
        outline = self._outline
        boxes = [self._node(node, len(self._outer), look) for node in outline.nodes.values()]
        plain = {cell: _code(cell) for cell in self._notebook.cells if self._is_plain(cell)}
        owners = {name: box.id for cell, box in plain.items() for name in cell.defs}
        wires = [Wire(e.source, e.port, e.target, e.slot) for e in outline.edges if e.via not in owners]
        for node in outline.nodes.values():
            wires += _wires_into(node.name, node.call, owners, with_ports=False)
        nodes = {node.variable: node.name for node in outline.nodes.values() if node.variable}
        for cell, box in plain.items():
            for name, port in dict.fromkeys(references(cell.tree)):
                if (parent := cell.parents.get(str(name))) and str(name) in nodes:
                    wires.append(Wire(nodes[str(name)], port, box.id, ""))
                elif parent:
                    sources = [plain[parent].id] if parent in plain else [n.name for n in outline.nodes_of[parent]]
                    wires += [Wire(source, "", box.id, "") for source in sources]
        return self._placed(sorted([*boxes, *plain.values()], key=lambda box: box.line), wires, look)

    def _is_plain(self, cell: Cell) -> bool:
        is_prose = cell.text.code.startswith("mo.md(") and cell.refs <= {"mo"}
        is_part = bool(cell.defs) and cell.defs <= self._bodies
        return not (self._outline.nodes_of[cell] or cell.text.is_setup or is_prose or is_part or not cell.tree.body)

    def _node(self, node: OutlineNode, depth: int, look: _Look) -> Box:
        if node.kind.name not in self._types:
            if not (look.may_import or node.kind.name in BUILT_IN or definition_of(node, self._notebook)):
                raise NeedsDropIns
            self._types[node.kind.name] = type_of(node, self._notebook, self._park)
        found = self._types[node.kind.name]
        ports = ports_of(node, found, self._notebook)
        effect = found.effect_to_warn_of() if found else None
        box = Box(node.name, "node", node.name, node.call.lineno, node.kind.name, effect, ports)
        box.children = self._inside(node, depth + 1, look.within(node.name)) if depth < DEEPEST else None
        box.is_open = bool(box.children) and (look.opened is None or node.name in look.opened)
        box.takes_input = not node.kind.is_trigger and not (found and found.inputs[1] == 0)
        if look.is_canvas and found and box.takes_input:
            box.inlets = [*range(1, found.inputs[1] or 0)]
        return box

    def _inside(self, node: OutlineNode, depth: int, look: _Look) -> Diagram | None:
        if node.kind.name == "Subgraph":
            return self._subgraph(node.settings.get("graph"), look)
        body: ast.AST | None = next((k.value for k in node.call.keywords if k.arg == "body"), None)
        if isinstance(body, ast.Name) and not self._outline.kind_of(body):
            name, cell = body.id, self._notebook.definers.get(body.id, node.cell)
            body = next((s for s in cell.tree.body if getattr(s, "name", None) == name), None)
        elif isinstance(body, ast.Name):
            body = ast.copy_location(ast.Call(body, [], []), body)
        inside = self._body(body, depth, look) if body else None
        if inside:
            self._bodies.add(getattr(body, "name", ""))
        return inside

    def _subgraph(self, graph: object, look: _Look) -> Diagram | None:
        outer = (*self._outer, self._notebook.path)
        try:
            path = self._park.graph_path(beside if (beside := self._park.root / str(graph)).is_file() else str(graph))
            return None if path in outer else _Builder(Notebook.load(path), self._park, outer).whole(look)
        except (UsageError, OSError):  # running it says what is wrong
            return None

    def _body(self, body: ast.AST, depth: int, look: _Look) -> Diagram | None:
        boxes: dict[str, Box] = {}
        wires: list[Wire] = []
        owners: dict[Any, str] = {}
        for call in sorted(calls_in(body), key=lambda call: (call.end_lineno, call.end_col_offset)):
            if kind := self._outline.kind_of(call.func):
                site = self._notebook.sites.get((call.end_lineno, call.end_col_offset))
                variable = site.target if site and site.target and site.target.isidentifier() else None
                name = variable or kind.name
                name = f"{name}[{len(boxes)}]" if name in boxes else name
                boxes[name] = self._node(OutlineNode(name, kind, self._notebook.cells[0], call, variable), depth, look)
                wires += _wires_into(name, call, owners, with_ports=True)
                owners |= {call: name, variable: name}
        return self._placed([*boxes.values()], wires, look) if boxes else None

    @staticmethod
    def _placed(boxes: list[Box], wires: list[Wire], look: _Look) -> Diagram:
        by_id = {box.id: box for box in boxes}
        wires = [*{(w.source, w.port, w.target, w.slot): w for w in wires if w.source != w.target}.values()]
        slots: dict[str, list[int | str]] = defaultdict(list)
        for wire in wires:
            slots[wire.target].append(wire.slot)
        for box in boxes:
            if box.kind == "node":
                _size(box, slots[box.id], look)
        # Readers start in the order of the ports that feed them.
        by_port = sorted(wires, key=lambda wire: by_id[wire.source].port_offset(wire.port))
        layout = lay_out({box.id: (box.width, box.height) for box in boxes}, [(w.source, w.target) for w in by_port])
        for box in boxes:
            box.x, box.y = layout.places[box.id]
        for wire in wires:
            start, end = by_id[wire.source], by_id[wire.target]
            first = (start.x + start.width, start.y + start.port_offset(wire.port))
            last = (end.x, end.y + end.inlet_offset(wire.slot))
            wire.points = [first, *layout.bends.get((wire.source, wire.target), ()), last]
        return Diagram(boxes, wires, layout.width, layout.height)


def _size(box: Box, wired: list[int | str], look: _Look) -> None:
    if look.is_canvas:
        positions = sorted({slot for slot in (*box.inlets, *wired) if isinstance(slot, int) and slot})
        keywords = [slot for slot in wired if isinstance(slot, str)] + ["after"] * box.takes_input
        box.inlets = [*positions, *sorted(set(keywords), key=lambda slot: (slot == "after", slot))]
    beside_name = 56 if look.is_canvas else 0  # its state, and the button that opens it
    box.width = max(WIDTH, 8 * min(len(box.label), 40) + 2 * PADDING + beside_name)
    box.height = box.inside_top + FOOTER * look.is_canvas
    if box.children and box.is_open:
        box.width = max(box.width, box.children.width)
        box.height += box.children.height


def _code(cell: Cell) -> Box:
    box = Box(f"cell/{cell.index}", "code", ", ".join(sorted(cell.defs)) or "Python", cell.line, code=cell.text.code)
    box.width, box.height = CODE_WIDTH, HEADER + ROW * (min(box.code.count("\n"), CODE_LINES - 1) + 0.5)
    return box


def _wires_into(target: str, call: ast.Call, owners: dict[Any, str], *, with_ports: bool) -> Iterator[Wire]:
    slots: list[tuple[int | str, ast.expr]] = [
        *enumerate(call.args),
        *((k.arg or "**", k.value) for k in call.keywords),
    ]
    for slot, value in slots:
        for name, port in references(value, stop_at=owners):
            if name in owners:
                yield Wire(owners[name], port if with_ports else "", target, slot)
