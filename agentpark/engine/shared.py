"""How a cell, a body or a node reaches its run's shared context."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import Any

from agentpark.engine.scope import current_scope


def run_context() -> MutableMapping[str, Any]:
    """The JSON values that this run's cells and coding tasks share. Outside a run it is empty, and keeps nothing."""
    scope = current_scope.get()
    return scope.execution.store.context(scope.execution.record.key, reveal=True) if scope else {}
