"""A run as OpenTelemetry spans. They hold names, times, states and usage: no input, output or error message."""

from __future__ import annotations

import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, Self

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from agentpark.core.errors import AgentParkError, UsageError
from agentpark.core.failure import Failure
from agentpark.store import Store
from agentpark.store.history import Spend
from agentpark.store.runs import RunRecord
from agentpark.store.steps import StepRecord

if TYPE_CHECKING:
    from agentpark.service.telemetry import Telemetry

BATCH = 500
TIMEOUT_SECONDS = 5
_OPERATIONS = {"agent_node": "invoke_agent", "turn": "chat", "tool": "execute_tool"}
_ERROR_TYPE = re.compile(r"[A-Z]\w*(Error|Exception)\b")


class _ChosenIds(IdGenerator):
    """Ids follow from the run and the path, so that a span sent twice is the same span."""

    trace = span = 0

    def generate_trace_id(self) -> int:
        return self.trace

    def generate_span_id(self) -> int:
        return self.span


class Sender:
    def __init__(self, store: Store, settings: Telemetry) -> None:
        self._store, self._secrets = store, store.park.secrets
        self._secrets.refresh()
        self._url = settings.endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
        self._exporter = OTLPSpanExporter(self._url, headers=self._headers(settings), timeout=TIMEOUT_SECONDS)
        self._ids, self._made = _ChosenIds(), InMemorySpanExporter()
        resource = Resource({"service.name": settings.service_name})
        provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=self._ids)
        provider.add_span_processor(SimpleSpanProcessor(self._made))
        self._tracer = provider.get_tracer("agentpark")

    def _headers(self, settings: Telemetry) -> dict[str, str]:
        if not (name := settings.headers_env):
            return {}
        pairs = [pair.strip().partition("=") for pair in (self._secrets.get(name) or "").split(",")]
        if not all(re.fullmatch(r"[\w-]+", key) and value.isascii() and value.isprintable() for key, _, value in pairs):
            raise UsageError(f"{name} holds no headers. Write {name}='authorization=Bearer ...' in .env.")
        return {key: value.strip() for key, _, value in pairs}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._exporter.shutdown()  # type: ignore[no-untyped-call]

    @staticmethod
    def trace_id(run: RunRecord) -> int:
        """A run that is resumed and ends again is another trace."""
        return _number(16, run.id, run.created, run.ended)

    def send(self, runs: list[RunRecord]) -> Iterator[list[RunRecord]]:
        """After each request, yields the runs that it completed."""
        whole: list[RunRecord] = []
        for run in runs:
            for _ in self._record(run):
                if len(self._made.get_finished_spans()) >= BATCH:
                    self._flush()
                    yield whole
                    whole = []
            whole.append(run)
        self._flush()
        yield whole

    def _flush(self) -> None:
        spans = self._made.get_finished_spans()
        self._made.clear()
        if spans and self._exporter.export(spans) != SpanExportResult.SUCCESS:
            where = self._secrets.mask(self._url)
            raise AgentParkError(f"The collector at {where} did not take the spans. Check it, and [telemetry].")

    def _record(self, run: RunRecord) -> Iterator[None]:
        """Yields after each page of steps."""
        history, self._ids.trace = self._store.history, self.trace_id(run)
        about = {"agentpark.run.id": run.id, "agentpark.graph": run.graph}
        facts = about | {"agentpark.status": run.status, **_spent("agentpark.usage", history.spend(run.key))}
        self._span(f"run {run.graph}", "", None, run.created, run.ended, facts, run.error)
        after = ""
        while page := history.by_path(run.key, after=after, limit=BATCH):
            after = page[-1].path
            calls = {path: call for path, *call in history.calls(run.key, page[0].path, after)}
            for step in page:
                start = (step.started if not step.origin else None) or max(step.ended or 0, run.created)
                facts = about | _facts_of(step) | (_call_facts(*calls[step.path]) if step.path in calls else {})
                name = re.sub(r"\[\d+\]$", "", step.path.rpartition("/")[2])
                self._span(name, step.path, self._parent_of(step), start, step.ended or run.ended, facts, step.error)
            yield

    def _parent_of(self, step: StepRecord) -> str:
        parent = step.path.rpartition("/")[0]
        while parent and not self._store.steps.get(step.run, parent):
            parent = parent.rpartition("/")[0]
        return parent

    def _span(
        self,
        name: str,
        path: str,
        parent: str | None,
        start: float,
        end: float | None,
        facts: dict[str, Any],
        error: Failure | None,
    ) -> None:
        ids, mask, context = self._ids, self._secrets.mask, Context()
        ids.span = _number(8, ids.trace, path)
        if parent is not None:
            outer = trace.SpanContext(ids.trace, _number(8, ids.trace, parent), is_remote=False)
            context = trace.set_span_in_context(trace.NonRecordingSpan(outer), context)
        attributes = {key: mask(value) if isinstance(value, str) else value for key, value in facts.items()}
        span = self._tracer.start_span(mask(name), context, attributes=attributes, start_time=int(start * 1e9))
        if error:
            kind = _ERROR_TYPE.match(error.message)
            span.set_attribute("error.type", mask(kind[0]) if kind else "_OTHER")
            span.set_status(trace.StatusCode.ERROR)
        span.end(int(max(end or start, start) * 1e9))


def _facts_of(step: StepRecord) -> dict[str, Any]:
    facts = {
        "agentpark.step.path": step.path,
        "agentpark.step.type": step.type,
        "agentpark.step.attempts": step.attempts,
        "agentpark.step.reused": bool(step.origin),
        "agentpark.status": step.status,
    }
    return facts | ({"gen_ai.operation.name": _OPERATIONS[step.type]} if step.type in _OPERATIONS else {})


def _call_facts(provider: Any, model: Any, spend: Any) -> dict[str, Any]:
    return {"gen_ai.provider.name": provider, "gen_ai.request.model": model, **_spent("gen_ai.usage", spend)}


def _spent(prefix: str, spend: Spend) -> dict[str, Any]:
    """An unknown price is left out, never sent as zero."""
    if not any(spend):
        return {}
    cost = {} if spend.unpriced_calls else {"agentpark.cost_usd": spend.known_cost}
    return {f"{prefix}.input_tokens": spend.input_tokens, f"{prefix}.output_tokens": spend.output_tokens, **cost}


def _number(size: int, *parts: object) -> int:
    return int.from_bytes(blake2b(ascii(parts).encode(), digest_size=size).digest())
