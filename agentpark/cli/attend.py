"""Stays with a run until it ends or waits: shows it, asks its questions, and stops it on Ctrl-C."""

from __future__ import annotations

import time
from collections.abc import Callable

from agentpark.cli import questions
from agentpark.cli.options import command_line
from agentpark.cli.progress import Progress
from agentpark.cli.signals import Interrupted, raise_interrupted, stop_signals
from agentpark.cli.summary import failures, usage_line
from agentpark.cli.terminal import say, show_json, stdout_kept_clean
from agentpark.core.contract import RESULT
from agentpark.engine.feed import POLL_SECONDS
from agentpark.notebook.graph import GraphRun
from agentpark.service.runs import answering_step

_EXIT_CODES = {"done": 0, "waiting": 3}


def attend(begin: Callable[[], GraphRun], *, as_json: bool) -> int:
    """Call `begin`, follow the run that it gives, and return the exit code."""
    watch = Watch()
    with stdout_kept_clean(as_json), stop_signals(watch.on_signal):
        run = begin()
        if run.status == "queued" and run.store.has_queue_for(run.record.graph):
            say(f"Run {run.id} waits for a worker of its queue. `{command_line('cluster', 'status')}` lists them.")
        progress = Progress(answering_step(run), as_json=as_json)
        try:
            watch.follow(run, progress, may_ask=questions.can_ask() and not as_json)
        except OSError:  # nobody reads the output any more
            run.stop()
            raise
    if as_json:
        show_json(run.to_json())
    else:
        progress.finish(_answer(run))
    _close(run)
    return 128 + watch.signal if watch.signal and run.status != "done" else _EXIT_CODES.get(run.status, 1)


class Watch:
    def __init__(self) -> None:
        self.signal = 0
        self._since = time.time()

    def on_signal(self, number: int) -> None:
        """The first is only noted, so that it cannot land inside a write to the store. A second one does not wait."""
        if self.signal:
            raise Interrupted(number)
        self.signal = number

    def follow(self, run: GraphRun, progress: Progress, *, may_ask: bool) -> None:
        feed = run.events()
        while True:
            for events in feed.batches():
                progress.take([event for event in events if event.time >= self._since])
                if self.signal:
                    run.stop()
                time.sleep(0 if events else POLL_SECONDS)
            progress.rest()
            if run.wait(0).is_under_way:
                if self.signal:
                    run.stop()
                time.sleep(POLL_SECONDS)
                continue
            if run.status != "waiting":
                return
            if self.signal:
                run.stop()
            elif not (may_ask and self._ask(run)):
                return

    def _ask(self, run: GraphRun) -> bool:
        try:
            with stop_signals(raise_interrupted):
                if requests := run.requests:
                    return questions.ask(run, requests[0])
        except Interrupted as interrupted:
            self.signal = interrupted.signal
            return True
        return False


def _answer(run: GraphRun) -> str | None:
    result = run.result if run.status == "done" else None
    if result is None:
        return None
    masked = result.record.outputs()
    message = masked.get(RESULT) or next(iter(masked.values()), None)
    return message.text if message else None


def _close(run: GraphRun) -> None:
    status = run.status
    for failure in failures(run):
        say(failure, "red")
    for request in run.requests:
        say(f"{questions.describe(request)}\n{questions.how_to_answer(request)}")
    say(f"Run {run.id}: {', '.join(filter(None, [status, usage_line(run.usage)]))}", "bold")
    if status in ("failed", "cancelled", "interrupted"):
        say(f"To carry on from here: {command_line('resume', run.id)}", "dim")
