"""Calls a cell or a body in the cheapest place where it cannot hold up the engine.

Handing code to a thread and back costs more than a whole step does. So code that can be seen to do nothing but make
nodes and look at values runs on the engine's loop.
"""

from __future__ import annotations

import dis
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

from agentpark.core.errors import Skipped
from agentpark.core.message import Message
from agentpark.engine.port import Port
from agentpark.engine.scope import Scope, Unsettled
from agentpark.engine.threads import in_thread

skip_signals: set[type[BaseException]] = set()  # a driver adds what its `stop` raises

_LOADS = ("LOAD_NAME", "LOAD_GLOBAL")
# No loops, imports or changes to objects. An instruction that a later Python adds only costs a thread.
_HARMLESS = (
    *("RESUME", "NOP", "PUSH_NULL", "POP_TOP", "PRECALL", "CALL", "KW_NAMES", "EXTENDED_ARG", "COPY", "RETURN_"),
    *("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_FAST", "LOAD_DEREF", "STORE_NAME", "STORE_FAST", "BUILD_", "LIST_EXTEND"),
    *("BINARY_S", "COMPARE_OP", "CONTAINS_OP", "IS_OP", "FORMAT_", "POP_JUMP_FORWARD", "POP_JUMP_IF", "JUMP_FORWARD"),
    *("TO_BOOL", "UNARY_", "NOT_TAKEN", *_LOADS),
)
_HARMLESS_ATTRIBUTES = {
    *("text", "data", "failed", "approved", "rejected", "done", "exhausted", "stdout", "stderr", "returncode"),
    *("lower", "upper", "strip", "startswith", "endswith"),
}
_HARMLESS_BUILTINS = {"len", "str", "int", "float", "bool", "abs"}
_VALUES = (Port, Message, str, int, float, PurePath)


def _is_harmless(op: dis.Instruction) -> bool:
    if op.opname in ("LOAD_ATTR", "LOAD_METHOD"):
        return op.argval in _HARMLESS_ATTRIBUTES
    if op.opname == "BINARY_OP":
        return op.argrepr in ("+", "-", "*", "/", "//", "%", "[]")
    return op.opname.startswith(_HARMLESS) and op.opname != "RETURN_GENERATOR"


@lru_cache(maxsize=1024)
def globals_if_quick(code: CodeType) -> tuple[str, ...] | None:
    """The globals that `code` loads, if its own instructions can neither block nor change anything."""
    instructions = list(dis.get_instructions(code))
    if all(map(_is_harmless, instructions)):
        return tuple({op.argval for op in instructions if op.opname in _LOADS})
    return None


def _are_harmless(values: Iterable[object]) -> bool:
    return all(issubclass(each, Port) if isinstance(each, type) else isinstance(each, _VALUES) for each in values)


def are_harmless_globals(names: tuple[str, ...], namespace: Mapping[str, object]) -> bool:
    """Whether the only callables among them are node types, which return at once."""
    return _are_harmless([namespace.get(name, 0 if name in _HARMLESS_BUILTINS else None) for name in names])


def _is_quick(function: object) -> bool:
    if not isinstance(function, FunctionType):
        return _are_harmless([function])
    if (names := globals_if_quick(function.__code__)) is None or function.__kwdefaults__:
        return False
    try:
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # a variable that is not bound yet
        return False
    return are_harmless_globals(names, function.__globals__) and _are_harmless(
        [*enclosed, *(function.__defaults__ or ())]
    )


def is_quick_call(function: object, arguments: Iterable[object]) -> bool:
    return _is_quick(function) and _are_harmless(arguments)


async def call_user_code(scope: Scope, function: Callable[..., Any], *args: object) -> Any:
    try:
        if _is_quick(function) or inspect.iscoroutinefunction(function):
            return await rerun_until_settled(scope, lambda: function(*args))
        result = await in_thread(function, *args)
        return await result if inspect.iscoroutine(result) else result
    except tuple(skip_signals):
        raise Skipped from None


async def rerun_until_settled(scope: Scope, start: Callable[[], Any]) -> Any:
    """Run code on the engine's loop. When it reads a node that has not settled, wait for that and start over."""
    if scope.made is None:
        scope.made = {}
    while True:
        scope.restart_names()
        try:
            result = start()
            return await result if inspect.iscoroutine(result) else result
        except Unsettled as unsettled:
            await unsettled.step.wait_async()
