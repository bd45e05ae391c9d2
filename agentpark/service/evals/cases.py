"""Reads cases from CSV or JSONL."""

from __future__ import annotations

import csv
import difflib
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

from agentpark.core.errors import UsageError
from agentpark.core.files import read_text

CHECKS = ("expected", "contains", "not_contains", "matches", "judge")
LARGEST_FILE = 100_000_000  # bytes
_COLUMNS = ("id", "input", *CHECKS)
_EXPECTED = re.compile(r"^expected_?(output|answer|result|response|reply|value|text)s?$")  # as other tools name it
_SET = re.compile(r"set\.(\w+)", re.IGNORECASE)
_LINES_ABOVE_HEADER = 20
_Rows = Iterator[tuple[int, dict[str, Any]]]


@dataclass(frozen=True)
class Case:
    id: str
    input: Any
    set: dict[str, Any] = field(default_factory=dict)
    checks: dict[str, Any] = field(default_factory=dict)


def read_cases(file: Path) -> tuple[list[Case], list[str]]:
    """The cases, and the names of the columns that mean nothing here."""
    if file.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise UsageError(f"{file} is a workbook. Save it as 'CSV UTF-8' and try again.")
    if file.is_file() and file.stat().st_size > LARGEST_FILE:
        raise UsageError(f"{file} is over {LARGEST_FILE:,} bytes. Split it.")
    text = read_text(file)
    is_json = file.suffix.lower() in (".jsonl", ".ndjson", ".json")
    cases: dict[str, Case] = {}
    ignored: dict[str, None] = {}
    try:
        for line, row in _json_rows(text) if is_json else _csv_rows(text):
            for name in row.keys() - {*_COLUMNS, *ignored}:
                if near := difflib.get_close_matches(name, CHECKS, 1, 0.8):
                    raise UsageError(f"line {line}: '{name}' is no check. Write '{near[0]}', or another name.")
                ignored |= {} if _SET.fullmatch(name) else {name: None}
            case = _case(line, row, len(cases) + 1)
            if cases.setdefault(case.id, case) is not case:
                raise UsageError(f"line {line}: an earlier case has the id '{case.id}'. Give each its own.")
    except UsageError as error:
        raise UsageError(f"{file}, {error}") from None
    if not cases:
        raise UsageError(f"{file} has no cases. Put one on each line.")
    return list(cases.values()), sorted(ignored)


def _case(line: int, row: dict[str, Any], number: int) -> Case:
    given = {name: value for name, value in row.items() if value is not None and str(value).strip()}
    values = {found[1]: value for name, value in given.items() if (found := _SET.fullmatch(name))}
    if "input" not in given and ("input" in row or not values):  # a row of totals or units is no case
        raise UsageError(f"line {line}: the case has no input. Give it one, or delete it.")
    checks = {name: given[name] for name in CHECKS if name in given}
    try:
        re.compile(checks.get("matches", ""))
    except (re.error, TypeError) as error:
        raise UsageError(f"line {line}: `matches` is no regular expression: {error}. Mend it.") from None
    return Case(str(given.get("id", number)).strip(), given.get("input"), values, checks)


def _column(name: str) -> str:
    name = name.strip()
    return name if _SET.fullmatch(name) else _EXPECTED.sub("expected", re.sub(r"[\s-]+", "_", name.lower()))


def _named(line: int, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = {_column(name): value for name, value in pairs}
    if len(row) < len(pairs):
        raise UsageError(f"line {line}: two columns have the same name, or the same meaning. Rename one.")
    return row


def _json_rows(text: str) -> _Rows:
    """Objects one after another, each on a line or over several, or one list of them."""
    decoder, space = json.JSONDecoder(), re.compile(r"\s*")
    end, counted, line = 0, 0, 1
    while (start := space.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"line {line}: that is not JSON: {error}. Mend it.") from None
        for row in value if isinstance(value, list) else [value]:
            if not isinstance(row, dict):
                raise UsageError(f'line {line}: a case is an object. Write it as {{"input": ...}}.')
            yield line, _named(line, list(row.items()))


def _csv_rows(text: str) -> _Rows:
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST_FILE))
    lines = io.StringIO(text).readlines()
    above, delimiter, header = _header(lines)
    reader = csv.reader(lines[above + 1 :], delimiter=delimiter, strict=True, skipinitialspace=_is_spaced(lines[above]))
    line = above + 2
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise UsageError(f"line {line}: it has more cells than the header. Quote text that has {delimiter!r}.")
            if any(map(str.strip, cells)) and cells != header:
                yield (
                    line,
                    _named(above + 1, [pair for pair in zip_longest(header, cells, fillvalue="") if pair[0].strip()]),
                )
            line = above + reader.line_num + 2
    except csv.Error as error:
        raise UsageError(f"line {line}: its quotes do not pair up ({error}). Double each quote in a cell.") from None


def _is_spaced(header: str) -> bool:
    """Whether it was typed with a space after each separator."""
    return bool(re.search(r"[,;|] ", header))


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The first line that names the input. Titles may stand above it, and it tells the separator."""
    for number, line in enumerate(lines[:_LINES_ABOVE_HEADER]):
        splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for mark in "\t,;|"}
        for mark in sorted(splits, key=lambda mark: -len(splits[mark])):  # a lone column is split at tabs alone
            if any(_column(name) == "input" or _SET.fullmatch(name.strip()) for name in splits[mark]):
                return number, mark, splits[mark]
    raise UsageError("line 1: no column is named 'input'. Put the columns' names on the first line.")
