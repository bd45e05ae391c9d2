"""`@node`: any function, sync or async, as a node type."""

from __future__ import annotations

import asyncio
import inspect
import typing
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar, overload

from pydantic import create_model

from agentpark.core import contract
from agentpark.core.contract import Effect, Ports
from agentpark.core.convert import Converter, converter_for
from agentpark.core.errors import UsageError
from agentpark.core.failure import MANGLED
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.engine.port import message_of
from agentpark.engine.threads import Pace, in_thread
from agentpark.engine.user_code import is_quick_call, rerun_until_settled

MOST_THREADS = 1024  # plain functions that run at once; more wait their turn
# One limit for each depth, so that functions which wait for the nodes they make cannot starve those.
_threads: dict[int, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(MOST_THREADS))
before_defining: list[Callable[[Callable[..., Any]], None]] = []  # called with each function that `@node` is given
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class FunctionSignature:
    """How inputs and settings map to a function's parameters. Annotations are read at first use."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.pace = Pace()
        self.is_async = inspect.iscoroutinefunction(function)
        everything = inspect.signature(function).parameters.values()
        self.context = next((p.name for p in everything if _is_context(p.annotation)), None)
        self.parameters = {p.name: p for p in everything if p.name != self.context and p.kind not in _VARIADIC}
        self.positional = [p.name for p in self.parameters.values() if p.kind in _POSITIONAL]
        self.required = [p.name for p in self.parameters.values() if p.default is p.empty]
        self.rest = next((p.name for p in everything if p.kind is p.VAR_POSITIONAL), None)
        self.context_at = next(
            (n for n, p in enumerate(everything) if p.name == self.context and p.kind in _POSITIONAL), None
        )

    @cached_property
    def annotations(self) -> dict[str, Any]:
        annotated: Any = self._function.func if isinstance(self._function, partial) else self._function
        if not (inspect.isroutine(annotated) or inspect.isclass(annotated) or hasattr(annotated, "__wrapped__")):
            annotated = annotated.__call__
        try:
            return typing.get_type_hints(annotated, include_extras=True)
        except NameError as error:
            name = annotated.__name__
            raise UsageError(
                f"An annotation of {name} cannot be resolved: {error}. Define it at module level."
            ) from None

    @cached_property
    def converters(self) -> dict[str | None, Converter]:
        return _Converters(self)

    @cached_property
    def settings_model(self) -> type[contract.Settings]:
        """Any parameter can be given by keyword, as a setting. `check_call` sees that none is left out."""
        fields: dict[str, Any] = {
            _field(name): (
                self.annotations.get(name, Any),
                None if parameter.default is parameter.empty else parameter.default,
            )
            for name, parameter in self.parameters.items()
        }
        return create_model("Settings", __base__=contract.Settings, **fields) if fields else contract.Settings


class _Converters(dict[str | None, Converter]):
    def __init__(self, signature: FunctionSignature) -> None:
        self._signature = signature

    def __missing__(self, name: str | None) -> Converter:
        return self.setdefault(name, converter_for(self._signature.annotations.get(name or "", Any)))


def _field(parameter: str) -> str:
    """The setting for a parameter. One whose name is taken, such as `timeout` or `json`, gets an underscore."""
    name = parameter.lstrip("_")
    taken = name in contract.Settings.model_fields or hasattr(contract.Settings, name) or name.startswith("model_")
    return f"{name}_" if taken or name != parameter else name


def _is_context(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return annotation.partition("[")[0] in ("Context", "agentpark.Context")
    return (typing.get_origin(annotation) or annotation) is Context


class FunctionNode(Node):
    """The base of the types that `@node` makes. `function` is the function itself."""

    function: ClassVar[Callable[..., Any]]
    signature: ClassVar[FunctionSignature]
    __slots__ = ()

    @classmethod
    def settings_model(cls, given: dict[str, Any] | None = None) -> type[contract.Settings]:
        # Building a model takes longer than many steps do, so calls without parameters by keyword do without.
        plain = given is not None and given.keys() <= _COMMON
        return contract.Settings if plain else cls.signature.settings_model

    @classmethod
    def takes_keyword(cls, keyword: str, count: int) -> bool:
        return keyword in cls.signature.parameters and keyword not in cls.signature.positional[:count]

    @classmethod
    def check_call(cls, count: int, settings: dict[str, Any]) -> None:
        signature = cls.signature
        if not settings and count == len(signature.positional) == len(signature.parameters):
            return
        super().check_call(count, settings)
        filled = signature.positional[:count]
        for key in [key for key in settings if cls.takes_keyword(key, count)]:
            settings[_field(key)] = settings.pop(key)
        for name in filled if settings else ():
            if _field(name) in settings:
                raise UsageError(f"{cls.__name__} got `{name}` both as an input and by keyword. Leave one out.")
        for name in signature.required:
            if name not in filled and _field(name) not in settings:
                raise UsageError(f"{cls.__name__} needs a value for `{name}`. Pass a node or a value.")

    async def run(self, ctx: Context[Any]) -> object:
        function, signature, given = type(self).function, self.signature, ctx.settings.model_fields_set
        names, converters = signature.positional, signature.converters
        args = [
            converters[names[n] if n < len(names) else signature.rest](message) for n, message in enumerate(ctx.inputs)
        ]
        keywords = {}
        for name in signature.parameters if given else ():
            if _field(name) in given and name not in names[: len(args)]:
                keywords[name] = getattr(ctx.settings, _field(name))
        if signature.context_at is not None and signature.context_at <= len(args):
            args.insert(signature.context_at, ctx)
        elif signature.context:
            keywords[signature.context] = ctx
        if signature.is_async:
            result = await function(*args, **keywords)
        elif is_quick_call(function, (*args, *keywords.values())):
            result = await rerun_until_settled(ctx, lambda: function(*args, **keywords))
        else:
            async with _threads[ctx.depth]:
                result = await in_thread(lambda: function(*args, **keywords), pace=signature.pace)
        if inspect.iscoroutine(result):
            result = await result
        return result if isinstance(result, Ports) else await message_of(result)


_COMMON = contract.Settings.model_fields.keys()


@overload
def node(function: Callable[..., Any], /) -> type[FunctionNode]: ...
@overload
def node(
    *, effect: Effect = ..., idempotent: bool = ..., ports: tuple[str, ...] = ..., type_id: str | None = ...
) -> Callable[[Callable[..., Any]], type[FunctionNode]]: ...
def node(
    function: Callable[..., Any] | None = None,
    /,
    *,
    effect: Effect = "external",
    idempotent: bool = False,
    ports: tuple[str, ...] = (),
    type_id: str | None = None,
) -> Any:
    """Make a function a node type. Each input is converted to its parameter's annotation.

    A `str` that it returns is `.text`; any other JSON value or pydantic model is `.data`; a `Path` is a file.
    A parameter annotated `Context` is given the step's context.
    """

    def make(function: Callable[..., Any]) -> type[FunctionNode]:
        if not callable(function) or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise UsageError("@node takes a function that returns its result. Write `@node` or `@node(effect=...)`.")
        for hook in before_defining:
            hook(function)
        signature = FunctionSignature(function)
        name = MANGLED.sub("", getattr(function, "__name__", type(function).__name__))
        attributes = {
            "__doc__": function.__doc__,
            "__module__": getattr(function, "__module__", None) or type(function).__module__,
            "__slots__": (),
            "function": staticmethod(function),
            "signature": signature,
            "type_id": type_id or name,
            "effect": effect,
            "idempotent": idempotent,
            "ports": tuple(ports),
            "inputs": (0, None if signature.rest else len(signature.positional)),
        }
        return type(name, (FunctionNode,), attributes)

    return make if function is None else make(function)
