"""Has PostgreSQL plan each statement that stands in the store's source, so that none depends on a test to be ported."""

import ast
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import agentpark.store
from agentpark import StoreError
from agentpark.store import Store

ONLY_SQLITE = ("sqlite", "snapshots", "migrations", "cluster")
# What stands in for the pieces that are computed.
PIECES = {"clause": "WHERE TRUE", "condition": "TRUE", "sql": "TRUE"}
PIECES |= dict.fromkeys(("keys", "page", "names", "batch"), (0,))


def statements(module):
    tree = ast.parse(Path(module.__file__).read_text(encoding="utf-8"))
    inner = {part for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in ast.walk(tree):
        is_upsert = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "upsert"
        if is_upsert or (isinstance(node, ast.Constant | ast.JoinedStr) and node not in inner):
            try:
                text = eval(compile(ast.Expression(node), "", "eval"), vars(module) | PIECES)
            except NameError:
                continue
            if isinstance(text, str) and re.match(r"\s*(SELECT|INSERT|UPDATE|DELETE|WITH) ", text):
                yield f"{Path(module.__file__).name}:{node.lineno}", text


def test_postgres_accepts_every_statement(on_postgres, park):
    names = [found.name for found in pkgutil.iter_modules(agentpark.store.__path__) if found.name not in ONLY_SQLITE]
    found = [pair for name in names for pair in statements(import_module(f"agentpark.store.{name}"))]
    refused = []
    for place, sql in found:
        try:
            Store.of(park)._database.rows(f"EXPLAIN {sql}", [None] * sql.count("?"))
        except StoreError as error:
            # The search index is SQLite everywhere, and a subquery alone lacks its outer table.
            if not re.search('"words"|function words|FROM-clause', str(error)):
                refused.append(f"{place}: {error}")
    assert not refused, "\n".join(refused)
    assert len(found) > 130
