from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Header, Query
from pydantic import BaseModel, Field

from agentpark.core.contract import RunState
from agentpark.engine.feed import EventFeed
from agentpark.engine.run import Run
from agentpark.service.runs import get_run, pause_of, pause_run, stop_run, summary_of
from agentpark.service.spending import spending
from agentpark.service.submit import queue_answer, queue_resume
from agentpark.sidecar.routes.bodies import LONGEST_WAIT, Json
from agentpark.sidecar.sse import KEEP_ALIVE, KEEP_ALIVE_SECONDS, EventStream, encode
from agentpark.sidecar.state import Here, Sidecar, ThePark

router = APIRouter(prefix="/api", tags=["runs"])
LARGEST_NUMBER = 2**53
Moment = Annotated[float | None, Query(allow_inf_nan=False, description="Of the run's start, in seconds since 1970.")]


class Resume(BaseModel):
    edited: bool = Field(
        default=False, description="Go on from the file as it is now, not from the source it began with."
    )
    set: Json = {}


@router.get("/runs")
def runs(
    here: Here,
    graph: str | None = None,
    conversation: str | None = None,
    status: RunState | None = None,
    since: Moment = None,
    until: Moment = None,
    brief: Annotated[bool, Query(description="Leave out the nodes and requests.")] = False,
    before: Annotated[str | None, Query(description="The last id of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 20,
) -> Json:
    """`{runs}`, newest first."""
    store = here.store
    key = store.runs.get(before).key if before else None
    records = store.history.runs(
        graph=graph, conversation=conversation, status=status, since=since, until=until, before=key, limit=limit
    )
    return {"runs": [summary_of(store, record) if brief else Run.of(store, record).to_json() for record in records]}


@router.get("/runs/{id:path}/events", response_class=EventStream)
def run_events(
    here: Here,
    id: str,
    after: Annotated[int, Query(ge=0, le=LARGEST_NUMBER)] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=LARGEST_NUMBER)] = None,
) -> EventStream:
    """Events `{seq, time, kind, node, path, status, channel, text, offset}`, then `end` when the run ends or waits.

    A client that reconnects with `Last-Event-ID` or `after` misses nothing.
    """
    run = get_run(here.park, id)
    return EventStream(_events(here, run, run.events(after if last_event_id is None else last_event_id)))


async def _events(here: Sidecar, run: Run, feed: EventFeed) -> AsyncIterator[str]:
    secrets = here.park.secrets
    async with aclosing(here.pulse.beats(KEEP_ALIVE_SECONDS, at_most_every=0.02)) as beats:
        async for has_changed in beats:
            record = run.record  # read first, so that no event can come after the end
            while events := feed.poll():
                yield "".join(encode(secrets, event.to_json(), id=event.seq) for event in events)
            will_be_adopted = record.status == "interrupted" and record.kind == "notebook"
            if record.status not in ("queued", "running") and not will_be_adopted:
                yield encode(secrets, {"id": record.id, "kind": "end", "status": record.status}, name="end")
                return
            if not has_changed:
                yield KEEP_ALIVE


@router.get("/runs/{id:path}")
async def run(here: Here, id: str, wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT)] = 0) -> Json:
    """What `agentpark run --json` prints. With `wait`, as soon as it ends or asks, or after that many seconds."""
    return (await here.host.at_rest(get_run(here.park, id), wait)).to_json()


@router.post("/runs/{id:path}/stop")
def stop(park: ThePark, id: str) -> Json:
    return stop_run(park, id).to_json()


@router.post("/runs/{id:path}/pause")
def pause(park: ThePark, id: str) -> Json:
    """Running steps finish, and no new one starts until `continue`."""
    return pause_run(park, id).to_json()


@router.post("/runs/{id:path}/continue")
def end_pause(park: ThePark, id: str) -> Json:
    return queue_answer(park, pause_of(park, id), "continue").to_json()


@router.post("/runs/{id:path}/resume")
def resume(park: ThePark, id: str, body: Resume | None = None) -> Json:
    return queue_resume(park, id, **dict(body or Resume())).to_json()


@router.get("/usage")
def usage(park: ThePark, by: str = "day", days: int | None = None, graph: str | None = None) -> Json:
    """`{usage}`: tokens and cost by day, graph, provider, model, conversation or run."""
    return {"usage": spending(park, by, days=days, graph=graph)}
