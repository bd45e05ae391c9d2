"""Runs a graph or a script against its recording, in a store that is thrown away."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from agentpark.core.errors import NodeFailed, UsageError
from agentpark.core.failure import Failure
from agentpark.core.message import Message
from agentpark.core.park import Park
from agentpark.engine.execution import Execution
from agentpark.engine.loop import block_on, engine
from agentpark.engine.run import Run
from agentpark.service.replay.compare import Difference, first_difference
from agentpark.service.replay.files import load_recording, with_text_replaced
from agentpark.service.replay.recording import Recording, outputs_of, recording_of
from agentpark.service.replay.stand_ins import ReplayedStep, StandIns
from agentpark.store import Store
from agentpark.store.memory import MemoryKey
from agentpark.store.queue import Cause
from agentpark.store.requests import Answer
from agentpark.store.runs import RunKind, RunRecord
from agentpark.store.steps import StepRecord


class OfAScript(UsageError):
    """Only the script itself can make its nodes again."""


@dataclass
class Replay:
    """`difference` is None if it went as recorded. `replay[path]` is the result of one of its steps."""

    file: Path
    recorded: Recording
    now: Recording
    difference: Difference | None = None

    def __getitem__(self, path: str) -> Message:
        return next(iter(outputs_of(self.now["steps"][path]).values()), Message())


def replay_graph(park: Park, file: Path) -> Replay:
    """Run the recording's graph as it is now."""
    from agentpark.notebook.cells import Notebook
    from agentpark.notebook.headless import Driver
    from agentpark.notebook.plan import Plan

    replay = Replay(file, recorded := load_recording(park, file), {})
    if "graph" not in recorded:
        raise OfAScript(f"{file} is the recording of a script. Replay it in pytest, with `replay.script(...)`.")
    notebook = Notebook.load(park.root / recorded["graph"])
    with _scratch_store(park) as store:
        earlier = _set_the_scene(store, recorded)
        plan = Plan(
            notebook,
            recorded.get("start") and notebook.outline.start_at(recorded["start"]),
            next(map(Message.from_json, recorded.get("input", ())), None),
            recorded.get("set", {}),
            recorded.get("page_values", {}),
            dict.fromkeys(recorded.get("passwords", ()), "‹secret password›"),
            dict.fromkeys(recorded.get("reuse", ()), earlier),
            recorded.get("only", False),
        )
        execution = Execution(store, _new_run(store, recorded, "notebook"), resumed=False)
        execution.base = earlier if recorded.get("branch") else None
        _stand_in(execution, recorded)
        execution.start(lambda root: Driver(plan, root).run())
        try:
            block_on(execution.over)
        except BaseException:
            engine.call(execution.stop)
            block_on(execution.over)
            raise
        _compare(replay, execution, park)
    return replay


@contextmanager
def replay_script(park: Park, file: Path) -> Iterator[Replay]:
    """Stands for the script's `with Run(...)`. The replay has its `difference` once the block is left."""
    replay = Replay(file, recorded := load_recording(park, file), {})
    with _scratch_store(park) as store:
        _set_the_scene(store, recorded)
        run = Run(recorded["name"], conversation=recorded["conversation"], park=store.park)
        try:
            with run:
                assert run._execution
                _stand_in(run._execution, recorded)
                yield replay
        except NodeFailed:
            pass  # the comparison says whether it failed in the recording too
        except Exception:
            if run.status != "cancelled":
                raise
        assert run._execution
        _compare(replay, run._execution, park)


@contextmanager
def _scratch_store(park: Park) -> Iterator[Store]:
    with TemporaryDirectory(prefix="agentpark-replay-", ignore_cleanup_errors=True) as folder:
        scratch = Park(park.root)
        scratch.memories = Path(folder)
        store = Store.of(scratch)
        try:
            yield store
        finally:
            store.close()


def _new_run(store: Store, recorded: Recording, kind: RunKind) -> RunRecord:
    run = store.runs.create(recorded["name"], recorded["conversation"], kind)
    assert run
    return run


def _set_the_scene(store: Store, recorded: Recording) -> int:
    """Make a run that stands for all earlier ones, with the memory and the results that were taken from them."""
    run, now = _new_run(store, recorded, "edit"), time.time()
    for number, row in enumerate(recorded.get("memory", ())):
        key = MemoryKey(run.graph, run.conversation, row["node"])
        store.memory.save_turn(key, run.key, str(number), [(row["role"], Message.from_json(row["message"]))])
    reused = []
    for path, step in recorded["steps"].items():
        if step.get("reused") or (recorded.get("branch") and step["status"] == "skipped"):
            was = StepRecord(store.payloads, run.key, path, 0, step["type"], step["status"], started=now, ended=now)
            was.set_outputs(outputs_of(step))
            was.error = Failure(step["error"]) if "error" in step else None
            reused.append(was)
    store.write(lambda: store.steps.save(reused))
    store.runs.release(run.key, "done", ended=now)
    return run.key


def _stand_in(execution: Execution, recorded: Recording) -> None:
    store, key = execution.store, execution.record.key
    execution.replay, execution.step_type = StandIns(recorded), ReplayedStep

    def give_up(unrecorded: object) -> None:
        engine.loop.call_soon(execution.stop)

    execution.on_waiting = give_up
    store.queue.set_cause(key, Cause(no_history=recorded.get("no_history", False)))
    for given in recorded.get("answers", ()):
        request = store.requests.open((key, given["path"], given["key"]), "recorded", "", "", (), Message(), None)
        store.requests.answer(request.id, Answer(given["choice"], given["text"], given["comment"]))


def _compare(replay: Replay, execution: Execution, park: Park) -> None:
    store = execution.store
    now = recording_of(store, store.runs.by_key(execution.record.key))
    replay.now = with_text_replaced(now, str(store.park.memories), str(park.memories))
    replay.difference = first_difference(replay.recorded, replay.now, execution.replay.replaced)
