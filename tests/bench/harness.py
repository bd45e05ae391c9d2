"""What suites share: probes that run in fresh processes, and rows that compare them."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROBE_SECONDS = 600


class ProbeFailed(Exception):
    pass


@dataclass(frozen=True)
class Probe:
    """`function` is "module:name". Called with `args`, it checks its own result and returns a dict of figures.

    The harness adds `seconds` (process start to return), `peak_mb`, and `disk` (bytes in memories/ after exit).
    Equal probes are measured once, however many rows use them.
    """

    function: str
    args: tuple = ()
    prepare: "Probe | None" = None  # runs first, in the same park and in a process of its own
    times_start: bool = False  # a first sample is thrown away, which warms the bytecode
    once: bool = False  # for figures that are slow to take or do not vary

    def __str__(self):
        return f"{self.function.rpartition('.')[2]}{self.args}"


@dataclass(frozen=True)
class Row:
    """`figure` is a key of the probes' figures, or a function of them. A ratio above 1 means that we do better."""

    case: str
    unit: str
    figure: str | Callable[[dict], float]
    ours: Probe
    peers: dict[str, Probe] = field(default_factory=dict)  # the row shows the best of them
    target: float | None = None  # the least ratio
    goal: float | None = None  # a further ratio to aim for
    limit: float | None = None  # a bound on our own figure, in place of `target`
    higher_is_better: bool = False


def sample(probe):
    """The figures of one fresh process in one fresh park."""
    with tempfile.TemporaryDirectory(prefix="agentpark-bench-") as folder:
        park = Path(folder)
        for name in ("workspaces", "providers", "memories"):
            (park / name).mkdir()
        if probe.prepare:
            _call(probe.prepare, park)
        figures = _call(probe, park)
        return {"disk": sum(file.stat().st_size for file in park.glob("memories/**/*") if file.is_file())} | figures


def _call(probe, park):
    # No key reaches a paid service, and no tracing slows a peer.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith(("_API_KEY", "_BASE_URL", "DONTWRITEBYTECODE"))
        and not name.startswith(("LANGSMITH_", "LANGCHAIN_", "AGENTPARK_"))
    }
    command = [sys.executable, "-m", "tests.bench.probe", probe.function, json.dumps(probe.args), str(time.time())]
    try:
        done = subprocess.run(
            command,
            cwd=ROOT,
            env=environment | {"AGENTPARK_HOME": str(park)},
            capture_output=True,
            text=True,
            timeout=PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ProbeFailed(f"{probe} took more than {PROBE_SECONDS} s.") from None
    if done.returncode:
        raise ProbeFailed(f"{probe} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def measure(rows, rounds):
    """One result a row. Each round samples every probe, in the reverse order of the round before."""
    probes = list(dict.fromkeys(probe for row in rows for probe in (row.ours, *row.peers.values())))
    samples, errors = defaultdict(list), {}
    for number in range(rounds):
        for probe in probes[:: -1 if number % 2 else 1]:
            if probe in errors or (probe.once and number):
                continue
            print(f"round {number + 1} of {rounds}: {probe}", file=sys.stderr)
            try:
                if probe.times_start and not number:
                    sample(probe)
                samples[probe].append(sample(probe))
            except ProbeFailed as error:
                errors[probe] = str(error)
                print(error, file=sys.stderr)
    return [_result(row, samples, errors) for row in rows]


def _result(row, samples, errors):
    error = next((errors[probe] for probe in (row.ours, *row.peers.values()) if probe in errors), None)
    result = {name: getattr(row, name) for name in ("case", "unit", "target", "goal", "limit", "higher_is_better")}
    result |= dict.fromkeys(("ours", "peer_name", "peer", "ratio", "met", "goal_met")) | {"error": error}
    if error:
        return result
    read = row.figure if callable(row.figure) else lambda figures: figures[row.figure]
    values = {name: list(map(read, samples[probe])) for name, probe in {"AgentPark": row.ours, **row.peers}.items()}
    medians = {name: statistics.median(taken) for name, taken in values.items()}
    ours = medians.pop("AgentPark")
    result |= {"ours": ours, "samples": values}
    if medians:
        best = (max if row.higher_is_better else min)(medians, key=medians.get)
        ratio = ours / medians[best] if row.higher_is_better else medians[best] / ours
        result |= {"peer_name": best, "peer": medians[best], "ratio": ratio}
        result |= {"met": row.target and ratio >= row.target, "goal_met": row.goal and ratio >= row.goal}
    if row.limit is not None:
        result["met"] = ours >= row.limit if row.higher_is_better else ours <= row.limit
    return result
