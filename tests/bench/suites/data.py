"""Replays, evals, backups and prunes, each at two sizes. The model is a loopback server in the same process."""

import os
import time
from pathlib import Path

from tests.bench.harness import Probe, Row


def rows(quick):
    def pair(case, unit, name, figure, limit):
        for size in (100, 300) if quick else (100, 3000):
            probe = Probe(f"{__name__}:{name}", (size,), once=True)
            yield Row(case.format(f"{size:,}"), f"CPU ms {unit}", figure, probe, limit=limit)

    return [
        *pair("Replay {} agents", "an agent", "replaying", "ms", 10),
        *pair("Eval of {} cases", "a case", "evaluating", "ms", 20),
        *(
            row
            for name in ("backup", "prune", "restore")
            for row in pair(f"{name.title()}, {{}} runs", "a run", "caring", name, 3)
        ),
    ]


def _timed(work, count):
    began = time.process_time()
    result = work()
    return result, 1000 * (time.process_time() - began) / count


def replaying(count):
    from agentpark.service.replay.files import record_run
    from agentpark.service.replay.replay import replay_graph
    from agentpark.testing import ScriptedModel
    from tests.notebooks import write_graph

    graph = write_graph(f"each = Map(range({count}), body=lambda n: Agent(f'item {{n}}'), concurrency=16)")
    with ScriptedModel() as model:
        model.install()
        file = record_run(graph.park, graph.run().id)
    replay, ms = _timed(lambda: replay_graph(graph.park, file), count)
    assert replay.difference is None
    return {"ms": ms}


def evaluating(count):
    from agentpark.service.evals.cases import Case
    from agentpark.service.evals.evaluation import Evaluation
    from agentpark.testing import ScriptedModel
    from tests.notebooks import write_graph

    graph = write_graph("question = Trigger('')", "reply = Agent(question)")
    cases = [Case(str(n), f"case {n}", checks={"expected": f"case {n}"}) for n in range(count)]
    with ScriptedModel() as model:
        model.install()
        graph.run("loads the provider")
        (score,), ms = _timed(lambda: Evaluation([graph], cases).run(16), count)
    assert score.to_json()["passed"] == count
    return {"ms": ms}


def caring(count):
    from agentpark import Append, Park, Run
    from agentpark.service.care.backup import back_up
    from agentpark.service.care.prune import prune
    from agentpark.service.care.restore import restore
    from agentpark.store import Store

    for _ in range(count):
        with Run("bench"):
            Append(os.urandom(1000).hex(), text="!")
    store = Store.of(park := Park.find())
    store._database.change("UPDATE runs SET ended = 1")
    made, backup = _timed(lambda: back_up(park), count)
    gone, pruning = _timed(lambda: prune(park, days=30, keep=0), count)
    _, restoring = _timed(lambda: restore(park, Path(made.file)), count)
    assert len(gone.runs) == count - 1 and len(store.runs.newest(limit=count)) == count
    return {"backup": backup, "prune": pruning, "restore": restoring}
