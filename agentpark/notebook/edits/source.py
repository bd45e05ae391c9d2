"""Python source as it was saved, and changes to it that leave every other character alone."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from agentpark.core.errors import UsageError

DEEPEST_VALUE = 50
_LINE_END = re.compile(r"\r\n|\r|\n")
_PUNCTUATION = re.compile(r"#[^\r\n]*|[(),\[]")


class Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


def plain_text(saved: str) -> str:
    """Without a byte order mark and with plain line ends, as a notebook is read."""
    return _LINE_END.sub("\n", saved.removeprefix("\ufeff"))


class Source:
    def __init__(self, text: str, name: str = "the notebook") -> None:
        self.text = text
        ends = list(_LINE_END.finditer(text))
        self._newline = ends[0][0] if ends else "\n"
        self._starts = [int(text.startswith("\ufeff")), *(end.end() for end in ends), len(text)]
        try:
            self.tree = ast.parse(plain_text(text))
        except SyntaxError as error:
            raise UsageError(f"Line {error.lineno} of {name} is not valid Python: {error.msg}. Mend it.") from None

    def line_start(self, line: int) -> int:
        return self._starts[min(line, len(self._starts)) - 1]

    def _offset(self, line: int, column: int) -> int:
        start = self.line_start(line)  # the AST counts columns in bytes
        return start + len(self.text[start : start + column].encode()[:column].decode(errors="ignore"))

    def span(self, node: Any) -> tuple[int, int]:
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def of(self, node: ast.AST) -> str:
        return self.text[slice(*self.span(node))]

    def replace(self, node: ast.AST, text: str) -> Splice:
        return Splice(*self.span(node), text)

    def line_before(self, offset: int) -> str:
        """What stands on the line up to there."""
        return self.text[max(self.text.rfind("\n", 0, offset), self.text.rfind("\r", 0, offset)) + 1 : offset]

    def line_after(self, offset: int) -> str:
        """What stands on the line from there, with its line end."""
        end = _LINE_END.search(self.text, offset)
        return self.text[offset : end.end() if end else None]

    def indent_of(self, node: ast.AST) -> str:
        before = self.line_before(self.span(node)[0])
        return before[: len(before) - len(before.lstrip(" \t"))]

    def remove(self, start: int, end: int) -> Splice:
        """With its lines, if nothing else stands on them."""
        before, after = self.line_before(start), self.line_after(end)
        if before.strip() or after.strip():
            return Splice(start, end + len(after) - len(after.lstrip(" ")))
        return Splice(start - len(before), end + len(after))

    def spliced(self, splices: Iterable[Splice]) -> str:
        pieces, place = [], 0
        for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
            pieces += [self.text[place:start], _LINE_END.sub(self._newline, text)]
            place = end
        return "".join([*pieces, self.text[place:]])


@dataclass
class _Item:
    node: ast.AST
    start: int  # with any brackets around it
    end: int
    comma: int | None = None


class Items:
    """What stands between the brackets of a call or a list, in the order in which it is written."""

    def __init__(self, source: Source, owner: ast.Call | ast.List) -> None:
        self._source = source
        nodes: list[ast.AST] = [*owner.args, *owner.keywords] if isinstance(owner, ast.Call) else [*owner.elts]
        self._items = sorted((_Item(node, *source.span(node)) for node in nodes), key=lambda item: item.start)
        start, end = source.span(owner)
        self._close = end - 1
        place = self._marks(source.span(owner.func)[1] if isinstance(owner, ast.Call) else start, end)[0].end()
        for item, limit in zip(self._items, [*(i.start for i in self._items[1:]), self._close], strict=False):
            item.start = next((mark.start() for mark in self._marks(place, item.start)), item.start)
            for mark in self._marks(item.end, limit):
                if mark[0] == ",":
                    item.comma, place = mark.start(), mark.end()
                    break
                item.end = mark.end()

    def _marks(self, start: int, end: int) -> list[re.Match[str]]:
        return [mark for mark in _PUNCTUATION.finditer(self._source.text, start, end) if mark[0][0] != "#"]

    def _separator(self, item: _Item) -> str:
        before = self._source.line_before(item.start)
        return " " if before.strip() else f"\n{before}"

    def insert(self, text: str, index: int | None = None) -> list[Splice]:
        if not self._items:
            return [Splice(self._close, self._close, text)]
        if index is not None and index < len(self._items):
            following = self._items[index]
            return [Splice(following.start, following.start, f"{text},{self._separator(following)}")]
        last = self._items[-1]
        separator = self._separator(last)
        place = last.end if last.comma is None else last.comma + 1
        rest = self._source.line_after(place).rstrip("\r\n")
        if separator != " " and rest.lstrip().startswith("#"):  # the comment stays with its own line
            place += len(rest)
        if last.comma is None:
            return [Splice(last.end, last.end, ","), Splice(place, place, separator + text)]
        return [Splice(place, place, f"{separator}{text},")]

    def remove(self, node: ast.AST) -> list[Splice]:
        index, item = next((n, item) for n, item in enumerate(self._items) if item.node is node)
        if item.comma is not None:
            return [self._source.remove(item.start, item.comma + 1)]
        comma = self._items[index - 1].comma if index else None
        if comma is not None and not self._source.text[comma + 1 : item.start].strip():
            return [Splice(comma, item.end)]
        return [self._source.remove(item.start, item.end)]


def literal(value: object, depth: int = 0) -> str:
    """A JSON value as Python on one line. Nothing else turns a person's text into source."""
    if depth > DEEPEST_VALUE:
        raise UsageError(f"The value is nested more than {DEEPEST_VALUE} deep. Flatten it.")
    if isinstance(value, str):
        written = str.__repr__(value)
        return written if '"' in value else f'"{written[1:-1]}"'
    if isinstance(value, list | tuple):
        return f"[{', '.join(literal(item, depth + 1) for item in value)}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item, depth + 1)}" for key, item in value.items()) + "}"
    if value is None or type(value) in (bool, int) or (type(value) is float and math.isfinite(value)):
        return repr(value)
    raise UsageError("That value cannot be written into a notebook. Use text, a finite number, a list or a mapping.")
