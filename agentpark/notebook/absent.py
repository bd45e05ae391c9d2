"""Stands in for a variable of a stopped cell, so that a join below it can still run."""

from __future__ import annotations

from typing import Any, NoReturn

from agentpark.engine.port import Outcome, Port


class Absent(Port):
    """As an input it is a port that did not fire. Any other use of it skips the cell."""

    __slots__ = ()

    def __init__(self, name: str, cause: Outcome | None) -> None:
        super().__init__(Outcome(name, "skipped"))
        self._outcome.cause = cause

    def __getattr__(self, name: str) -> Absent:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __getitem__(self, key: object) -> Absent:
        return self

    def __iter__(self) -> Any:
        return iter([self])  # for `MultiInput(*nodes)`

    def _skip(self, *args: object, **keywords: object) -> NoReturn:
        raise self._outcome.why_not("")

    __call__ = __len__ = __int__ = __float__ = __index__ = __contains__ = __fspath__ = _skip
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __mod__ = _skip
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = _skip
    __hash__ = object.__hash__
