"""Names a node after the variable that it is assigned to, read from the AST of the code that made it."""

from __future__ import annotations

import ast
import dis
import linecache
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import NamedTuple

from agentpark.core.failure import MANGLED, PACKAGE

SITES = "__agentpark_sites__"  # where a notebook's globals keep the call sites of the source that is running
RETURNED = "<returned>"
_REMEMBERED_CODE = 4096


class CallSite(NamedTuple):
    target: str | None = None  # the variable that takes the call's value, or RETURNED
    awaited: bool = False
    guarded: bool = False  # the code around it uses that variable's `failed` port


Sites = dict[tuple[int | None, int | None], CallSite]  # by the line and column at which the call ends


class Origin(NamedTuple):
    """Where a node was made."""

    name: str | None
    file: str
    line: int
    awaited: bool
    guarded: bool = False


def origin_of(frame: FrameType) -> Origin:
    """The origin of the node that `frame` is making. One that a helper returns takes the name its caller gives."""
    while frame.f_back and frame.f_code.co_name == "__init__" and _is_node_constructor(frame):
        frame = frame.f_back
    origin = caller = _origin_at(frame)
    while caller.name == RETURNED:
        if frame.f_back is None or frame.f_back.f_code.co_filename.startswith(PACKAGE):
            return origin._replace(name=None)
        frame = frame.f_back
        caller = _origin_at(frame)
    return origin if caller is origin else caller._replace(file=origin.file, line=origin.line)


def _is_node_constructor(frame: FrameType) -> bool:
    return hasattr(type(frame.f_locals.get("self")), "type_id")


_origins: dict[int, tuple[CodeType, list[tuple[int | None, ...]], dict[int, Origin]]] = {}


def _origin_at(frame: FrameType) -> Origin:
    code, offset = frame.f_code, frame.f_lasti
    # Keyed by id, because hashing a long script's code for each of its nodes would be quadratic.
    known = _origins.get(id(code))
    if known is None:
        if len(_origins) > _REMEMBERED_CODE:
            _origins.clear()
        known = _origins[id(code)] = (code, list(code.co_positions()), {})
    origin = known[2].get(offset)
    if origin is None:
        line, end_line, _, end_column = known[1][offset // 2]
        sites = _sites_for(frame)
        site = sites.get((end_line, end_column), CallSite()) if sites else _site_in_bytecode(code, offset)
        origin = known[2][offset] = Origin(site.target, code.co_filename, line or 0, site.awaited, site.guarded)
    return origin


def _sites_for(frame: FrameType) -> Sites:
    filename = frame.f_code.co_filename
    if filename.startswith(PACKAGE):
        return {(0, 0): CallSite()}
    if SITES in frame.f_globals and filename == frame.f_globals["__file__"]:
        return frame.f_globals[SITES]  # type: ignore[no-any-return]
    linecache.checkcache(filename)
    lines = linecache.getlines(filename, frame.f_globals)
    known = _sites_of_file.get(filename)
    if known is None or known[0] is not lines:
        known = _sites_of_file[filename] = (lines, _sites_in_source("".join(lines)))
    return known[1]


_sites_of_file: dict[str, tuple[list[str], Sites]] = {}


def _sites_in_source(source: str) -> Sites:
    try:
        return call_sites(ast.parse(source)) if source else {}
    except SyntaxError:
        return {}


def _site_in_bytecode(code: CodeType, offset: int) -> CallSite:
    """For code without source, as in `python -c`: only a plain assignment can be seen."""
    following = next(op for op in dis.get_instructions(code) if op.offset > offset and op.opname != "CALL")
    stored = following.opname in ("STORE_NAME", "STORE_FAST", "STORE_GLOBAL", "STORE_DEREF")
    return CallSite(following.argval if stored else None, following.opname == "GET_AWAITABLE")


def call_sites(tree: ast.AST) -> Sites:
    """What becomes of the value of each call that is assigned, returned or awaited."""
    targets: dict[ast.Call, str] = {}
    awaited: set[ast.Call] = set()
    has_guards = False
    for statement in ast.walk(tree):
        match statement:
            case ast.Assign(targets=[target, *_], value=value):
                targets.update(_assigned(target, value))
            case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.NamedExpr(target=target, value=value):
                targets.update(_assigned(target, value))
            case ast.Return(value=ast.expr() as value) | ast.Lambda(body=value):
                targets.update(dict.fromkeys(_calls_that_give(value), RETURNED))
            case ast.Await(value=value):
                awaited.update(call for call in ast.walk(value) if isinstance(call, ast.Call))
            case ast.Attribute(attr="failed"):
                has_guards = True
    guarded = set(_guarded_calls(tree, targets)) if has_guards else set()
    return {
        (call.end_lineno, call.end_col_offset): CallSite(targets.get(call), call in awaited, call in guarded)
        for call in targets.keys() | awaited
    } | {(0, 0): CallSite()}  # never empty, which would mean that there is no source


def _guarded_calls(scope: ast.AST, targets: dict[ast.Call, str]) -> Iterator[ast.Call]:
    """A node may fail before the line that takes its `failed` port is reached, and a join must not depend on that."""
    calls, names, stack = [], set(), list(ast.iter_child_nodes(scope))
    while stack:
        match current := stack.pop():
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield from _guarded_calls(current, targets)
                continue
            case ast.Attribute(value=ast.Name(id=name), attr="failed"):
                names.add(MANGLED.sub("", name))
            case ast.Call():
                calls.append(current)
        stack += ast.iter_child_nodes(current)
    yield from (call for call in calls if targets.get(call) in names)


def _assigned(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.Call, str]]:
    match target, value:
        case ((ast.Tuple(elts=names) | ast.List(elts=names)), (ast.Tuple(elts=values) | ast.List(elts=values))):
            if len(names) == len(values):
                for pair in zip(names, values, strict=True):
                    yield from _assigned(*pair)
        case ((ast.Name(id=name) | ast.Attribute(attr=name)), _):
            for call in _calls_that_give(value):
                yield call, MANGLED.sub("", name)


def _calls_that_give(value: ast.expr) -> Iterator[ast.Call]:
    """The calls whose value is `value`, a port of it, or an item in it. Their arguments are not."""
    match value:
        case ast.Call():
            yield value
        case ast.Attribute(value=inner) | ast.Subscript(value=inner) | ast.Await(value=inner):
            yield from _calls_that_give(inner)
        case ast.ListComp(elt=inner) | ast.DictComp(value=inner) | ast.GeneratorExp(elt=inner):
            yield from _calls_that_give(inner)
        case ast.IfExp(body=first, orelse=second):
            yield from _calls_that_give(first)
            yield from _calls_that_give(second)
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Dict(values=items):
            for item in items:
                yield from _calls_that_give(item)
