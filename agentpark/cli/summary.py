"""A run's usage and failures, in words."""

from __future__ import annotations

from collections.abc import Iterator

from agentpark.core.failure import Failure
from agentpark.core.usage import Usage
from agentpark.engine.run import Run


def usage_line(usage: Usage) -> str:
    if not usage.calls:
        return ""
    cost = "cost unknown" if usage.cost is None else f"${usage.cost:.4f}" if usage.cost else "free"
    calls = f"{usage.calls} model call{'s' * (usage.calls != 1)}"
    return f"{calls}, {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out, {cost}"


def failures(run: Run) -> Iterator[str]:
    """Each failure that no `.failed` port handles, with the frames of the user's own code."""
    steps = run.store.steps.top(run.key)
    failed = {step.path: error for step in steps if not step.handled and (error := step.error)}
    for path, failure in failed.items():
        yield _explain(path, failure)
    if run.error and not failed:
        yield _explain("The run", run.error)


def _explain(what: str, failure: Failure) -> str:
    return f"{what} failed: {failure}\n{failure.trace}".rstrip()
