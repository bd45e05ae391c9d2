"""Edits of what a node is called with: literal settings and inputs, and the wires from other nodes."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Callable

import networkx as nx

from agentpark.core.errors import NotFound, UsageError, not_found
from agentpark.notebook.diagram import ports_of
from agentpark.notebook.edits.draft import Draft, is_literal
from agentpark.notebook.edits.source import Items, Splice, literal
from agentpark.notebook.outline import Edge, OutlineNode, references
from agentpark.notebook.starters import fewest_inputs, free_variable

Slot = int | str  # an input's position, a setting, or "after"
_ANY_FILE = ("image", "video", "audio", "document")


def set_setting(draft: Draft, node: str, key: str, value: object) -> Draft:
    if key in ("name", "after"):
        raise UsageError(f"`{key}` is not set like a setting. {'Rename' if key == 'name' else 'Connect'} the node.")
    return _put(draft, node, key, literal(value))


def set_input(draft: Draft, node: str, index: int, value: object) -> Draft:
    return _put(draft, node, index, literal(value))


def clear_setting(draft: Draft, node: str, key: str) -> Draft:
    argument = _argument(draft, draft.node(node), key)
    if argument is not None:
        _require_editable(draft, node, key, _value(argument))
        draft = draft.after(Items(draft.source, draft.call(draft.node(node))).remove(argument))
        draft.check_settings(node, [key])
    return draft


def connect(draft: Draft, source: str, target: str, port: str = "", slot: Slot | None = None) -> Draft:
    """Without a `slot`, the wire takes the first blank input, else a new one, else the last one's place."""
    start, end = draft.node(source), draft.node(target)
    _refuse_cycle(draft, source, target)
    ports = ports_of(start, draft.type_of(start), draft.notebook)
    if port and port not in ports:
        raise not_found(f"port of {source}", port, ports)
    slot = _free_slot(draft, end) if slot is None else slot
    if isinstance(slot, int) and port != "failed":
        _refuse_mismatch(draft, start, end)
    if slot == "name":
        raise UsageError("A node's name cannot come from another node. Connect an input or a setting.")
    if start.variable is None and isinstance(statement := draft.statement(start), ast.Expr):
        place, numbers = draft.source.span(statement)[0], [[*draft.outline.nodes].index(n) for n in (source, target)]
        draft = draft.after([Splice(place, place, f"{free_variable(source, draft.names - {source})} = ")])
        source, target = ([*draft.outline.nodes][number] for number in numbers)
    code = _wire(draft, draft.node(source), draft.node(target), port)
    return _add_gate(draft, target, code) if slot == "after" else _put(draft, target, slot, code, over_wires=True)


def disconnect(draft: Draft, source: str, target: str, port: str | None = None, slot: Slot | None = None) -> Draft:
    """Take out the wires between two nodes, or those of one port or slot. An input that is needed becomes ""."""
    start, end = draft.node(source).name, draft.node(target).name

    def is_meant(edge: Edge) -> bool:
        return (edge.source, edge.target) == (start, end) and port in (None, edge.port) and slot in (None, edge.slot)

    if not any(map(is_meant, draft.outline.edges)):
        raise NotFound(f"{source} is not connected to {target} that way. Reload the graph to see its wires.")
    return cut_wires(draft, is_meant, once=isinstance(slot, int))  # the next input may move into that position


def cut_wires(draft: Draft, is_meant: Callable[[Edge], bool], *, once: bool = False) -> Draft:
    """Each pass takes one wire from every reader."""
    while edges := {edge.target: edge for edge in draft.outline.edges if is_meant(edge)}:
        draft = draft.after([splice for edge in edges.values() for splice in _cut(draft, edge)])
        for edge in edges.values():
            if isinstance(edge.slot, str) and edge.slot != "after":
                draft.check_settings(edge.target, [edge.slot])
        if once:
            break
    return draft


def _cut(draft: Draft, edge: Edge) -> list[Splice]:
    start, end, port, slot = draft.node(edge.source), draft.node(edge.target), edge.port, edge.slot
    call, argument = draft.call(end), _argument(draft, end, slot)
    assert argument is not None
    value = _value(argument)
    listed = value.elts if isinstance(value, ast.List) else [value]
    wire = next((v for v in listed if _is_wire(draft, v) and (start.variable, port) in references(v)), None)
    if edge.via or wire is None:
        raise UsageError(f"{end.name} reads {start.name} in code, at line {value.lineno}. Change it in the editor.")
    if isinstance(value, ast.List) and (len(listed) > 1 or slot != "after"):
        splices = Items(draft.source, value).remove(wire)
        if slot == "after" and len(listed) == 2 and "#" not in draft.source.of(value):
            return [draft.source.replace(value, draft.source.of(listed[listed[0] is wire]))]
        return splices
    found = draft.type_of(end)
    if isinstance(slot, int) or (found and slot == found.input_name):
        is_spare = found and len(call.args) > fewest_inputs(found, end.settings | end.expressions)
        if not (found and is_spare and (found.inputs[1] is None or slot == len(call.args) - 1)):
            return [draft.source.replace(value, '""')]
    return Items(draft.source, call).remove(argument)


def _argument(draft: Draft, node: OutlineNode, slot: Slot) -> ast.expr | ast.keyword | None:
    call = draft.call(node)
    if isinstance(slot, int):
        if 0 <= slot < len(call.args):
            return call.args[slot]
        slot = found.input_name if slot == 0 and (found := draft.type_of(node)) else ""
    elif slot == "key" and len(node.inputs) < len(call.args):
        return call.args[0]
    return next((given for given in call.keywords if (given.arg or "**") == slot), None)


def _value(argument: ast.expr | ast.keyword) -> ast.expr:
    return argument.value if isinstance(argument, ast.keyword) else argument


def _is_wire(draft: Draft, value: ast.expr) -> bool:
    """A node's variable, or one of its ports."""
    match value:
        case ast.Name(name) | ast.Subscript(ast.Name(name), ast.Constant()) | ast.Attribute(ast.Name(name)):
            is_read = isinstance(value, ast.Attribute) and (name, "") in references(value)
            return not is_read and any(node.variable == name for node in draft.outline.nodes.values())
    return False


def _require_editable(draft: Draft, node: str, slot: Slot, value: ast.expr, *, over_wires: bool = False) -> None:
    is_wire = _is_wire(draft, value)
    if not (is_literal(value) or (is_wire and over_wires)):
        what = f"Input {slot + 1}" if isinstance(slot, int) else f"`{slot}`"
        advice = "is connected. Disconnect it first" if is_wire else "is an expression. Change it in the editor"
        raise UsageError(f"{what} of {node} {advice} (line {value.lineno}).")


def keyword_for(key: str) -> str:
    if not key.isidentifier() or keyword.iskeyword(key):
        raise UsageError(f"{key!r} cannot be a setting. `agentpark nodes --json` lists each type's settings.")
    return key


def _put(draft: Draft, name: str, slot: Slot, code: str, *, over_wires: bool = False) -> Draft:
    node = draft.node(name)
    call, argument = draft.call(node), _argument(draft, node, slot)
    if isinstance(slot, int) and any(isinstance(value, ast.Starred | ast.GeneratorExp) for value in call.args):
        raise UsageError(f"The inputs of {name} come from code. Change them in the editor (line {call.lineno}).")
    if argument is not None:
        _require_editable(draft, name, slot, _value(argument), over_wires=over_wires)
        splices = [draft.source.replace(_value(argument), code)]
    elif isinstance(slot, str):
        if "**" in node.expressions:
            raise UsageError(f"The settings of {name} come from code. Change them in the editor (line {call.lineno}).")
        splices = Items(draft.source, call).insert(f"{keyword_for(slot)}={code}")
    elif slot == len(call.args):
        splices = Items(draft.source, call).insert(code, slot)
    else:
        raise UsageError(f"{name} has {len(call.args)} input(s). Use a position from 0 to {len(call.args)}.")
    edited = draft.after(splices)
    edited.check_settings(name, [slot] if isinstance(slot, str) else [])
    return edited


def _add_gate(draft: Draft, target: str, code: str) -> Draft:
    call, argument = draft.call(draft.node(target)), _argument(draft, draft.node(target), "after")
    if argument is None:
        return draft.after(Items(draft.source, call).insert(f"after={code}"))
    value = _value(argument)
    if code in map(draft.source.of, getattr(value, "elts", [value])):
        return draft
    if isinstance(value, ast.List):
        return draft.after(Items(draft.source, value).insert(code))
    _require_editable(draft, target, "after", value, over_wires=True)
    return draft.after(
        [draft.source.replace(value, code if is_literal(value) else f"[{draft.source.of(value)}, {code}]")]
    )


def _free_slot(draft: Draft, node: OutlineNode) -> int:
    inputs, found = node.call.args, draft.type_of(node)
    blank = next((n for n, value in enumerate(inputs) if isinstance(value, ast.Constant) and value.value == ""), None)
    most = found.inputs[1] if found else 1
    return blank if blank is not None else len(inputs) if most is None else max(min(len(inputs), most - 1), 0)


def _wire(draft: Draft, start: OutlineNode, end: OutlineNode, port: str) -> str:
    variable = start.variable
    is_shared = sum(node.variable == variable for node in draft.outline.nodes_of[start.cell]) > 1
    is_reachable = start.call.lineno < end.call.lineno if start.cell is end.cell else variable in start.cell.defs
    if not variable or is_shared or not is_reachable or draft.statement(start) is None:
        raise UsageError(f"{start.name} has no variable that {end.name} can read. Give it a cell of its own.")
    is_attribute = port.isidentifier() and start.kind.name != "Switch" and hasattr(draft.type_of(start), port)
    if port == "failed" or is_attribute:
        return f"{variable}.{port}"
    return f"{variable}[{literal(port)}]" if port else variable


def _refuse_cycle(draft: Draft, source: str, target: str) -> None:
    graph = nx.DiGraph([(edge.source, edge.target) for edge in draft.outline.edges])
    graph.add_nodes_from((source, target))
    if nx.has_path(graph, target, source):
        cycle = " -> ".join([*nx.shortest_path(graph, target, source), target])
        raise UsageError(f"That would make a cycle: {cycle}. To repeat work, use Loop.")


def _refuse_mismatch(draft: Draft, start: OutlineNode, end: OutlineNode) -> None:
    giver, taker = draft.type_of(start), draft.type_of(end)
    if giver is None or taker is None:
        return
    accepted = {*taker.accepts, *(_ANY_FILE if "file" in taker.accepts else ())} - {"meta"}
    if not accepted.intersection(giver.produces):
        raise UsageError(
            f"{start.name} gives {', '.join(giver.produces)}, but {end.name} takes {', '.join(taker.accepts)}. "
            "Put a node between them that converts it, or connect `after`."
        )
