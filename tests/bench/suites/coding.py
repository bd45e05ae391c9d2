"""What a coding task costs beyond git and its CLI, and many tasks on one repository."""

import time

from tests.bench.harness import Probe, Row


def _task(number):
    from agentpark import CodingTask

    return CodingTask("Do it", command=["sh", "-c", f"echo {number} > {number}.txt"], repo="shop")


def _park(size):
    from agentpark import Park
    from tests.coding.repos import new_repo

    root = Park.find().root
    (root / "agentpark.toml").write_text(f"[coding]\nmax_tasks = {size}\nworktrees = 'worktrees'\n")
    return new_repo(root / "shop")


def one_by_one(count):
    """The figure includes git and the shell, so our own share is less."""
    from agentpark import Run

    _park(5)
    _task("first")
    began = time.perf_counter()
    with Run():
        for number in range(count):
            assert f"+{number}" in _task(number).data["diff"]
    return {"ms": (time.perf_counter() - began) * 1000 / count}


def side_by_side(count):
    from agentpark import MergeBranch, Run
    from tests.coding.repos import files

    repo = _park(count)
    with Run():
        for number in range(count):
            MergeBranch(_task(number))
    return {"lost": count + 1 - len(files(repo))}


def rows(quick):
    alone, together = Probe(f"{__name__}:one_by_one", (5 if quick else 20,)), Probe(f"{__name__}:side_by_side", (20,))
    return [
        Row("A task, with git and a one-line agent", "ms", "ms", alone, limit=200),
        Row("20 tasks at once on one repository, each merged", "changes lost", "lost", together, limit=0),
        Row("20 tasks at once on one repository, each merged", "s", "seconds", together),
    ]
