"""A run's Temporal workflow. It holds the run's key and nothing of its content, which stays in the store."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

_UNTIL_DONE = RetryPolicy(initial_interval=timedelta(seconds=0.1), maximum_interval=timedelta(seconds=10))


@dataclass
class Job:
    run: int
    task_queue: str
    heartbeat_seconds: float


@workflow.defn(name="AgentParkRun")
class RunWorkflow:
    """Each `wake` has a worker execute the run until it ends or waits. Both activities say whether it has ended."""

    @workflow.init
    def __init__(self, job: Job) -> None:
        self._job = job
        self._is_due = True
        self._is_to_stop = False

    @workflow.signal
    def wake(self, job: Job) -> None:
        self._job, self._is_due = job, True

    @workflow.signal
    def stop(self) -> None:
        self._is_to_stop = True

    @workflow.run
    async def run(self, job: Job) -> None:
        try:
            await self._follow()
        except asyncio.CancelledError:  # by a person, in Temporal
            await self._start("stop", True)
            raise

    async def _follow(self) -> None:
        errand: workflow.ActivityHandle[bool] | None = None
        has_ended = False

        def has_news() -> bool:
            return self._is_to_stop or (errand.done() if errand else self._is_due)

        while self._is_due or not has_ended:
            await workflow.wait_condition(has_news)
            if self._is_to_stop:
                was_due, self._is_due, self._is_to_stop = self._is_due, False, False
                has_ended = await self._start("stop", False)
                self._is_due |= was_due and not has_ended  # else it would stay open until its queue has a worker
                if has_ended and errand:
                    errand.cancel()
                    errand = None
            elif errand:
                has_ended, errand = await errand, None
            else:
                if workflow.info().is_continue_as_new_suggested():
                    workflow.continue_as_new(self._job)
                self._is_due = has_ended = False
                errand = self._start("execute", task_queue=self._job.task_queue)

    def _start(self, activity: str, *more: object, task_queue: str | None = None) -> workflow.ActivityHandle[bool]:
        return workflow.start_activity(
            activity,
            args=[self._job.run, *more],
            task_queue=task_queue,
            start_to_close_timeout=timedelta(days=3650),
            heartbeat_timeout=timedelta(seconds=self._job.heartbeat_seconds),
            retry_policy=_UNTIL_DONE,
        )
