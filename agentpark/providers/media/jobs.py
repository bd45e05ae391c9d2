"""Submits a job once, polls it, and downloads what it made, across retries, stops and crashes.

The step's `outside` state is `{"stamp", "provider", "model"}` from just before the paid call, and gains `task` as
soon as that has answered. A stamp without a task is thus a call whose outcome nobody knows.
"""

from __future__ import annotations

import asyncio
import itertools
import mimetypes
import os
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar
from urllib.parse import urlsplit

from agentpark.core.errors import ProviderError, Skipped
from agentpark.core.filenames import safe_stem
from agentpark.core.message import Message, Meta, Resource
from agentpark.core.usage import Usage
from agentpark.engine.budgets import check_budgets
from agentpark.engine.context import Context
from agentpark.providers.media.http import Refused, download
from agentpark.providers.media.job import Job, Output, Status, TaskFailed

T = TypeVar("T")
TRIES = 3  # of a refused submission, or of a download
POLL_TRIES = 8
FIRST_PAUSE = 1.0
LONGEST_PAUSE = 120
STOP_SECONDS = 2.5  # a stopped step is given up on after 3
LARGEST_DOWNLOAD = 8 * 2**30
_USUAL_SUFFIX = {"image": ".png", "video": ".mp4"}


async def carry_out(ctx: Context[Any], job: Job[Any]) -> Message:
    try:
        return await _Work(ctx, job).run()
    except ProviderError as error:
        error.args = (ctx.park.secrets.mask(str(error)),)  # some services quote the key that they refuse
        raise


class _Work:
    def __init__(self, ctx: Context[Any], job: Job[Any]) -> None:
        self.ctx = ctx
        self.job = job
        self.record: dict[str, Any] = ctx.state.get("outside") or {}
        self._creating: asyncio.Future[None] | None = None
        self._folder = ctx.park.memories / "generated"

    async def run(self) -> Message:
        if self.record and "task" not in self.record:
            await self._ask_about_unknown()
        try:
            async with self.job.provider.slot():
                if self.record:
                    self.ctx.notice(f"Going on with task {self.record['task']['id']}, which is already paid for.")
                else:
                    await self._submit()
                return await self._collect()
        except TaskFailed:
            self._keep({})
            raise
        except asyncio.CancelledError:
            await self._wind_up()
            raise

    def _keep(self, record: dict[str, Any]) -> None:
        self.record = record
        self.ctx.remember(outside=record)

    async def _ask_about_unknown(self) -> None:
        ctx = self.ctx
        answer = await ctx.ask(
            f"{ctx.path} sent its request to provider '{self.record['provider']}' but recorded no answer, so it may "
            "have been charged. Look in the provider's console. Retry, which may pay again, or skip it?",
            kind="unknown",
            choices=("retry", "skip"),
            message=ctx.input,
            key=f"unknown {self.record['stamp']}",
        )
        if answer is None or answer.choice == "skip":
            raise Skipped
        ctx.step.set_status("running")
        self._keep({})

    async def _submit(self) -> None:
        with self.job.sources:
            await self.job.prepare()
            await self._patiently(self._send, TRIES)

    async def _send(self) -> None:
        job = self.job
        await check_budgets(self.ctx)
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}"
        self._keep({"stamp": stamp, "provider": job.provider.id, "model": job.model})
        await self.ctx.committed(sync=True)
        # Shielded, so that a stop can still learn the id of the task that it has to cancel.
        self._creating = asyncio.ensure_future(self._create())
        await (self._creating if job.answers_at_once else asyncio.shield(self._creating))

    async def _create(self) -> None:
        try:
            task = await self.job.create(self._folder)
        except Refused:
            self._keep({})
            raise
        except TaskFailed as error:
            self._spend(calls=1)
            error.retryable = False
            raise
        except (ProviderError, LookupError, TypeError, ValueError) as error:
            self._spend(calls=1)
            cause = str(error) if isinstance(error, ProviderError) else f"The reply could not be read ({error!r:.200})."
            raise ProviderError(
                f"{cause.removesuffix(' Try again later.')} The request may have been accepted and charged, so it "
                "was not sent again. Look in the provider's console, then resume the run or start a new one."
            ) from None
        self._keep(self.record | {"task": task})
        self._spend(calls=1)
        await self.ctx.committed(sync=True)

    def _spend(self, calls: int = 0, tokens: tuple[int, int] = (0, 0)) -> None:
        provider = self.job.provider
        price = provider.config.job_price.get(self.job.mode)
        self.ctx.spend(Usage(calls, *tokens, price and price * calls), provider.id, self.record["model"])

    async def _collect(self) -> Message:
        task = self.record["task"]
        try:
            status = await self._wait()
            files = [await self._patiently(partial(self._save, output), TRIES) for output in status.outputs]
        except TaskFailed:
            raise
        except (ProviderError, OSError) as error:
            raise ProviderError(
                f"{error} Task {task['id']} is kept: resume the run to go on with it, without paying again.",
                retryable=getattr(error, "retryable", False),
            ) from None
        if any(status.tokens):
            self._spend(tokens=status.tokens)
        about = {"provider": self.record["provider"], "model": self.record["model"], "task_id": task["id"]}
        return Message(*files, Meta(about | status.meta, private=True))

    async def _wait(self) -> Status:
        job, task, shown = self.job, self.record["task"], None
        fixed = job.provider.config.poll_interval
        pause, longest = (fixed, fixed) if fixed else job.poll_seconds
        if self._creating and not job.answers_at_once:
            self.ctx.notice(f"Submitted as task {task['id']}.")
            await asyncio.sleep(pause)
        while True:
            status = await self._patiently(partial(job.poll, task), POLL_TRIES)
            if status.progress and shown != (status.state, status.progress):
                self.ctx.remember(passes=status.progress[0], total=status.progress[1])
            if status.state == "done":
                return status
            if shown != (shown := (status.state, status.progress)):
                parts = " {} of {} stages are done.".format(*status.progress) if status.progress else ""
                self.ctx.notice(f"The task is {status.state}.{parts}")
            pause = min(pause * 1.5, longest)
            await asyncio.sleep(pause * random.uniform(0.9, 1.1))  # jobs begun together drift apart

    async def _patiently(self, attempt: Callable[[], Awaitable[T]], tries: int) -> T:
        first = self.job.provider.config.poll_interval or FIRST_PAUSE
        for number in itertools.count(1):
            try:
                return await attempt()
            except ProviderError as error:
                pause = error.retry_after or min(first * 2 ** (number - 1), LONGEST_PAUSE)
                if number == tries or not error.retryable or isinstance(error, TaskFailed) or pause > LONGEST_PAUSE:
                    raise
                self.ctx.notice(f"{error} Trying again in {pause:g} s.")
            await asyncio.sleep(pause)
        raise AssertionError

    async def _save(self, output: Output) -> Resource:
        key, saved = output.name or output.label, self.record.get("saved", {})
        if not (key in saved and os.path.exists(saved[key])):
            saved = saved | {key: str(await self._fetch(output))}
            self._keep(self.record | {"saved": saved})
        file = Resource.of(saved[key])
        return Resource(file.uri, output.kind, file.mime, file.name)

    async def _fetch(self, output: Output) -> Path:
        stem = f"{safe_stem(self.job.settings.filename_prefix)}_{self.record['stamp']}"
        folder = self._folder / stem if output.name else self._folder
        name = safe_stem(output.name) if output.name else f"{stem}_{output.label}".rstrip("_")
        folder.mkdir(parents=True, exist_ok=True)
        if output.inline:
            place = folder / f"{name}{Path(output.url).suffix}"
            return place if place.exists() else (folder / output.url).replace(place)
        draft = folder / f".{name}.part"  # the same name on every try, so a crash leaves no pile of them
        try:
            content_type = await download(output.url, draft, LARGEST_DOWNLOAD)
            return draft.replace(folder / (name if output.name else name + _suffix(output, content_type)))
        finally:
            draft.unlink(missing_ok=True)

    async def _wind_up(self) -> None:
        """Only a stop cancels at the vendor. After a timeout, a suspension or an exit, the work is taken up again."""
        ctx, creating = self.ctx, self._creating
        with suppress(ProviderError, TimeoutError):
            async with asyncio.timeout(STOP_SECONDS):
                if creating and not creating.done() and not ctx.execution.frozen:
                    await creating
                if ctx.stopped and "task" in self.record and not self.job.answers_at_once:
                    task = self.record["task"]
                    if await self.job.cancel(task):
                        self._keep({})
                        ctx.notice(f"Task {task['id']} was cancelled at the provider.")
                    else:
                        ctx.notice(f"Task {task['id']} cannot be cancelled any more. Resume the run to collect it.")
        if creating:
            creating.cancel()


def _suffix(output: Output, content_type: str) -> str:
    in_url = PurePosixPath(urlsplit(output.url).path).name
    for mime in (content_type, mimetypes.guess_type(in_url)[0] or ""):
        if mime.startswith(f"{output.kind}/") and (suffix := mimetypes.guess_extension(mime)):
            return suffix
    return _USUAL_SUFFIX[output.kind]
