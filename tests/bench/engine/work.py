"""The functions that both sides run in their nodes, and the clock that times both."""

import asyncio
import gc
import random
import time

NAP_SECONDS = 0.1
LEAST_NODES = 300  # a small graph is run until this many nodes have been timed


async def increment(value: int) -> int:
    return value + 1


def increment_plain(value: int) -> int:
    return value + 1


def increment_on_a_thread(value: int) -> int:
    return sum([value, 1])


async def nap(value: int) -> int:
    await asyncio.sleep(NAP_SECONDS)
    return value + 1


def check(got, expected):
    if got != expected:
        raise AssertionError(f"Expected {str(expected)[:200]}, and got {str(got)[:200]}.")


def timed(execute, shape, size, runs):
    """`execute(runs)` does that many runs at once, and returns an iterable of their results."""
    expected = list(range(1, size + 1)) if shape == "fan" else [size]
    check(sorted(execute(1)), expected)
    repeats = 1 if shape == "fan" else max(1, LEAST_NODES // (size * runs))
    gc.collect()
    cpu, wall = time.process_time(), time.perf_counter()
    outcomes = [execute(runs) for _ in range(repeats)]
    cpu, wall = (time.process_time() - cpu) / repeats, (time.perf_counter() - wall) / repeats
    for outcome in outcomes:
        check(sorted(outcome), expected * runs)
    return {"cpu_ms": 1000 * cpu / (size * runs), "over_ms": 1000 * (wall - NAP_SECONDS), "runs_a_second": runs / wall}


def dialogue(turns):
    """Questions and their answers, each 1,000 characters of seeded random words."""
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(2, 9))) for _ in range(5000)]
    texts = [" ".join(chance.choices(words, k=400))[:999] + "." for _ in range(2 * turns)]
    return dict(zip(texts[::2], texts[1::2], strict=True))


def text_size(answers):
    return {"text": sum(map(len, (*answers, *answers.values())))}
