"""Tests that the store passes on SQLite, unchanged, on PostgreSQL. everywhere.py does the same for any others."""

from importlib import import_module

import pytest

from agentpark.service.care import prune
from agentpark.store import Store
from tests.agent.test_recall import chat
from tests.replay.conftest import command, scripted

__all__ = ["chat", "command", "scripted"]


@pytest.fixture(autouse=True)
def store(on_postgres, park, monkeypatch):
    monkeypatch.setattr(prune, "GRACE_SECONDS", 0)
    assert Store.of(park).cluster
    return Store.of(park)


# Each module's tests whose names have one of these words.
CONTRACT = {
    "store.test_store": "records_its_times own_nodes pose_as reads_back_whole",
    "engine.test_waiting": "exactly_what own_branch expired_request run_in_order yields_its_place",
    "engine.test_events": "adds_up",
    "engine.test_recovery": "stopped_external idempotent",
    "agent.test_budgets": "renews_it never_free each_visitor",
    "agent.test_recall": "any_script browses",
    "service.test_deliveries": "bounded reaches_each",
    "service.test_schedule": "count_ends fires_once",
    "care.test_prune": "written_again",
}
for module, words in CONTRACT.items():
    tests = vars(import_module(f"tests.{module}"))
    for word in words.split():
        (name,) = (name for name in tests if name.startswith("test_") and word in name)
        globals()[name] = tests[name]
