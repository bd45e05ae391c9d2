"""Sends ended runs to an OpenTelemetry collector, from the journal, if `[telemetry]` names one."""

from __future__ import annotations

import asyncio
import logging
import time
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field

from agentpark.core.contract import validated
from agentpark.core.errors import AgentParkError, UsageError
from agentpark.core.park import Park
from agentpark.store import Store

if TYPE_CHECKING:
    from agentpark.service.host import Host
    from agentpark.service.spans import Sender

LOOK_SECONDS = 2
LONGEST_PAUSE = 60  # after failures
LATEST_COMMIT = 300  # how long after its end a run may appear in the store
RUNS_AT_ONCE = 200
log = logging.getLogger("agentpark.service")


class Telemetry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    endpoint: str = Field("", pattern=r"^(https?://[^\s@]+)?$", description="An OTLP/HTTP collector. Off if empty.")
    service_name: str = Field("agentpark", min_length=1)
    headers_env: str = Field("", description="The variable that holds `name=value,name=value`.")

    @classmethod
    def of(cls, park: Park) -> Telemetry:
        return validated(cls, park.settings.get("telemetry", {}), "[telemetry] in agentpark.toml")


def send_trace(park: Park, id: str) -> str:
    """Send one run now, and give its trace's id."""
    settings, run = Telemetry.of(park), Store.of(park).runs.get(id)
    if not settings.endpoint:
        raise UsageError('Export is off. Set endpoint = "http://localhost:4318" under [telemetry] in agentpark.toml.')
    if run.ended is None:
        raise UsageError(f"Run {id} is {run.status}. Export it when it has ended.")
    with _sender(park, settings) as sender:
        for _ in sender.send([run]):
            pass
        return f"{sender.trace_id(run):032x}"


async def export_traces(host: Host) -> None:
    """A part of the host. Runs that end while it is down, or while the collector is, are sent later."""
    seen, pause, complaint = None, LOOK_SECONDS, ""
    while True:
        try:
            if (now := (Telemetry.of(host.park), host.store.revision())) != seen:
                await _send_due(host.store, now[0])
            seen, pause, complaint = now, LOOK_SECONDS, ""
        except AgentParkError as error:
            if str(error) != complaint:
                log.error("%s", complaint := str(error))
            pause = min(2 * pause, LONGEST_PAUSE)
        await asyncio.sleep(pause)


async def _send_due(store: Store, settings: Telemetry) -> None:
    traces, began = store.traces, time.time()
    if not settings.endpoint:
        return traces.forget()  # so that what ran while it was off is never sent
    if (floor := traces.floor()) is None:
        traces.set_floor(floor := began)
    while keys := await asyncio.to_thread(traces.due, floor, RUNS_AT_ONCE):
        runs = [run for key in keys if (run := store.runs.by_key(key)).ended]
        with await asyncio.to_thread(_sender, store.park, settings) as sender:
            batches = sender.send(runs)
            while (sent := await asyncio.to_thread(next, batches, None)) is not None:
                traces.mark([(run.key, run.ended or 0) for run in sent])
    if began - floor > 2 * LATEST_COMMIT:
        traces.set_floor(began - LATEST_COMMIT)


def _sender(park: Park, settings: Telemetry) -> Sender:
    try:
        from agentpark.service.spans import Sender
    except ImportError:
        raise UsageError("Export needs the OpenTelemetry SDK. Install it: pip install 'agentpark[otel]'.") from None
    return Sender(Store.of(park), settings)
