"""Damage for the fuzz tests."""

import copy
import re

ODD_VALUES = [None, "", "x", -1, 0.5, 1e308, 10**30, True, [], {}, [None], [[]], {"a": []}, "\0", "\ud800", "../x"]
_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)


def damaged_text(text, chance, pieces):
    """With a few tokens or lines dropped, doubled, swapped, or replaced by one of `pieces`."""
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        parts = _TOKEN.findall(text) if chance.random() < 0.7 else text.splitlines(keepends=True)
        if not parts:
            break
        here, there = chance.randrange(len(parts)), chance.choice(parts)
        new = chance.choice(pieces)
        parts[here] = chance.choice(["", parts[here] * 2, there, new, new, parts[here] + new, new + parts[here]])
        text = "".join(parts)
    return text


def damaged_value(value, chance):
    """JSON with one value inside it dropped or replaced."""
    if not (isinstance(value, dict | list) and value and chance.random() < 0.9):
        return chance.choice(ODD_VALUES)
    value = copy.copy(value)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.1:
        del value[key]
    else:
        value[key] = damaged_value(value[key], chance)
    return value
