"""Joins two changes of the same lines."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class _Change(NamedTuple):
    start: int  # of what it replaces in the base
    end: int
    side: int
    new: slice


def merge(
    base: Sequence[T], ours: Sequence[T], theirs: Sequence[T], settle: Callable[[list[T], list[T]], list[T]]
) -> list[T]:
    """Where both changed the same lines differently, `settle` gets our version of them and theirs."""
    sides = (ours, theirs)
    changes = [
        _Change(start, end, side, slice(*new))
        for side, lines in enumerate(sides)
        for tag, start, end, *new in SequenceMatcher(None, base, lines, autojunk=False).get_opcodes()
        if tag != "equal"
    ]

    def version(group: list[_Change], side: int, start: int, end: int) -> list[T]:
        lines: list[T] = []
        for change in (change for change in group if change.side == side):
            lines += [*base[start : change.start], *sides[side][change.new]]
            start = change.end
        return [*lines, *base[start:end]]

    merged: list[T] = []
    place = 0
    for group in _overlapping(changes):
        start, end = group[0].start, max(change.end for change in group)
        mine, other = (version(group, side, start, end) for side in (0, 1))
        merged += base[place:start]
        if len(group) == 1 or mine == other:
            merged += (mine, other)[group[0].side]
        else:
            merged += mine + other if start == end else settle(mine, other)
        place = end
    return [*merged, *base[place:]]


def _overlapping(changes: list[_Change]) -> list[list[_Change]]:
    groups: list[list[_Change]] = []
    for change in sorted(changes, key=lambda change: change[:3]):
        if groups and any(change.start < last.end or change[:2] == last[:2] for last in groups[-1]):
            groups[-1].append(change)
        else:
            groups.append([change])
    return groups
