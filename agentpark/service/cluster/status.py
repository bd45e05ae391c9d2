"""Who serves a cluster's queues."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.service import RPCError

from agentpark.core.park import Park
from agentpark.service.cluster.temporal import cluster_of, connect, task_queue, unreachable
from agentpark.service.host import is_hosted
from agentpark.store import Store
from agentpark.store.cluster.settings import DEFAULT_QUEUE

POLL_SECONDS = 70  # an idle worker asks Temporal for work once a minute


async def cluster_status(park: Park) -> dict[str, Any]:
    """For each queue, its queued and running runs, and the workers that have lately asked it for work."""
    store = Store.of(park)
    cluster, client = cluster_of(store), await connect(store)
    settings = cluster.settings
    runs = Counter((settings.queue_of(run.graph), run.status) for run in store.runs.unfinished() if run.plan)
    queues = []
    for queue in dict.fromkeys([DEFAULT_QUEUE, *settings.queues.values()]):
        request = DescribeTaskQueueRequest(
            namespace=settings.namespace,
            task_queue=TaskQueue(name=task_queue(store, queue)),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
        try:
            pollers = (await client.workflow_service.describe_task_queue(request)).pollers
        except RPCError as error:
            raise unreachable(store, error) from None
        workers = sorted({one.identity for one in pollers if time.time() - one.last_access_time.seconds < POLL_SECONDS})
        queues.append(
            {"queue": queue, "queued": runs[queue, "queued"], "running": runs[queue, "running"], "workers": workers}
        )
    return {"store": cluster.database.place, "files": settings.files, "hosted": is_hosted(park), "queues": queues}
