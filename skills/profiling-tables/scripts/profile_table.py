"""Prints exact figures for each column of a CSV or TSV file, as JSON."""

import argparse
import csv
import json
import re
import sys
from collections import Counter
from decimal import Decimal

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")


def describe(name: str, values: Counter[str]) -> dict[str, object]:
    empty = values.pop("", 0)
    about = {"name": name, "empty": empty, "distinct": len(values), "most_common": values.most_common(5)}
    if numbers := [(Decimal(value), count) for value, count in values.items() if NUMBER.fullmatch(value)]:
        about["numbers"] = sum(count for _, count in numbers)
        about |= {"min": min(numbers)[0], "max": max(numbers)[0], "sum": sum(n * count for n, count in numbers)}
        if others := [value for value in values if not NUMBER.fullmatch(value)]:
            about["not_numbers"] = {"count": sum(values[value] for value in others), "examples": others[:5]}
    return about


def profile(path: str, delimiter: str, encoding: str) -> dict[str, object]:
    with open(path, newline="", encoding=encoding) as file:
        rows = filter(None, csv.reader(file, delimiter=delimiter, strict=True))
        names = next(rows, [])
        if len(names) == 1 and (other := re.search(r"[;\t|,]", names[0])) and other[0] != delimiter:
            sys.exit(f"The first row is one cell, which holds {other[0]!r}. Pass that as --delimiter.")
        columns, lengths = [Counter[str]() for _ in names], Counter[int]()
        for row in rows:
            lengths[len(row)] += 1
            for column, cell in zip(columns, row + [""] * len(names), strict=False):
                column[cell.strip()] += 1
    ragged = lengths.total() - lengths[len(names)]
    return {"rows": lengths.total(), "ragged_rows": ragged, "columns": list(map(describe, names, columns))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--delimiter")
    parser.add_argument("--encoding", default="utf-8-sig")
    given = parser.parse_args()
    separator = (given.delimiter or ("\t" if given.file.lower().endswith(".tsv") else ",")).replace("\\t", "\t")
    try:
        print(json.dumps(profile(given.file, separator, given.encoding), default=str))
    except (OSError, UnicodeError, csv.Error) as error:
        sys.exit(f"{given.file} cannot be read: {error}. Check its path, --encoding and quotes.")
