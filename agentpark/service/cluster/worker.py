"""`agentpark worker`: takes runs from Temporal and has them executed, until it is told to end."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial

from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from agentpark.core.limits import Limits
from agentpark.core.park import Park
from agentpark.service.cluster.errands import Errands
from agentpark.service.cluster.pool import Pool
from agentpark.service.cluster.temporal import cluster_of, connect, task_queue, unreachable
from agentpark.service.cluster.workflow import RunWorkflow
from agentpark.service.host import SWEEP_SECONDS, logged
from agentpark.service.workers import EXIT_SECONDS
from agentpark.store import Store


async def work(park: Park, queues: Sequence[str], runs: int, end: asyncio.Event, on_ready: Callable[[], None]) -> None:
    """Serve the queues, with up to `runs` runs of each at once. At the `end`, running steps may finish."""
    store = Store.of(park)
    heartbeat = timedelta(seconds=cluster_of(store).settings.heartbeat_seconds)
    client, pool = await connect(store), Pool(store)
    errands = Errands(store, pool)
    serve = partial(
        Worker,
        client,
        max_heartbeat_throttle_interval=heartbeat / 4,
        graceful_shutdown_timeout=timedelta(seconds=Limits.of(park).shutdown_seconds + EXIT_SECONDS),
    )
    try:
        steering = serve(
            task_queue=task_queue(store),
            workflows=[RunWorkflow],
            activities=[errands.stop],
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_cached_workflows=0,  # a cached workflow would wait for this worker after it has died
        )
        executing = [
            serve(task_queue=task_queue(store, queue), activities=[errands.execute], max_concurrent_activities=runs)
            for queue in dict.fromkeys(queues)
        ]
        await _serve([steering, *executing], pool, end, on_ready)
    except RuntimeError as error:
        raise unreachable(store, error) from None


async def _serve(workers: list[Worker], pool: Pool, end: asyncio.Event, on_ready: Callable[[], None]) -> None:
    running = [asyncio.create_task(worker.run()) for worker in workers]
    ending = asyncio.create_task(end.wait())
    try:
        await logged(pool.sweep)
        on_ready()
        while not (await asyncio.wait([ending, *running], timeout=SWEEP_SECONDS, return_when="FIRST_COMPLETED"))[0]:
            await logged(pool.sweep)
    finally:
        ending.cancel()
        alive = [worker for worker, task in zip(workers, running, strict=True) if not task.done()]
        await asyncio.gather(pool.close(), *(worker.shutdown() for worker in alive))
    await asyncio.gather(*running)
