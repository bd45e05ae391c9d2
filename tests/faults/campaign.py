"""What the parts of the campaign share: its size and seed, and processes that start at once."""

import multiprocessing
import os
import random
import sqlite3
import sys
import time
from contextlib import closing, contextmanager, suppress

import psutil

from agentpark import Park

IS_LONG = "FAULTS_LONG" in os.environ
SEED = os.environ.get("FAULTS_SEED", "0")
PATIENCE = 300 if IS_LONG else 60

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.faults.preloaded"])


def either(short, long):
    return long if IS_LONG else short


def size(short, long):
    """How much to try, which `--scale` multiplies."""
    return max(short, round(long * float(os.environ["FAULTS_LONG"]))) if IS_LONG else short


def chance_for(*names):
    return random.Random(repr((SEED, *names)))


@contextmanager
def forked(function, *args):
    """Call a function in a new process in the park, which has AgentPark imported already. Leaving kills it."""
    process = _forks.Process(target=_enter, args=(dict(os.environ), function, args))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _enter(environment, function, args):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(environment["AGENTPARK_HOME"])
    log = os.open(_log(), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.exit(function(*args))


def _log():
    return Park.find().root.parent / "output"


def output():
    """What the forked processes have printed."""
    return _log().read_text(errors="replace")[-4000:]


def forget_output():
    _log().write_text("")


def finish(function, *args):
    """The exit code and output of a forked call."""
    forget_output()
    with forked(function, *args) as process:
        process.join(PATIENCE)
        assert process.exitcode is not None, f"It hangs.\n{output()}"
        return process.exitcode, output()


def command(*words):
    from agentpark.cli import main

    return main(words)


def script(source):
    file = Park.find().root / f"script_{os.getpid()}.py"
    file.write_text(source, encoding="utf-8")
    exec(compile(source, str(file), "exec"), {"__name__": "script"})


def wait_for_a_random_point(park, chance, goes_on):
    """A few marks from now and a moment more, or else while the process starts."""
    file, deadline = park.root / "marks", time.monotonic() + PATIENCE
    wanted = file.read_bytes().count(b"\n") + chance.choice([0, 1, 1, 2, 3, 5, 8])
    moment = chance.uniform(0, 0.01 if wanted > file.read_bytes().count(b"\n") else 0.2)
    while goes_on() and file.read_bytes().count(b"\n") < wanted:
        assert time.monotonic() < deadline, f"It hangs.\n{output()}"
        time.sleep(0.003)
    time.sleep(moment)


def processes_in(park):
    """Those that work in the park's folder, whoever their parent is by now."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd() == str(park.root):
                found.append(process)
    return found


def expect_no_process(park, among=lambda process: True):
    deadline = time.monotonic() + 30
    while (left := [*filter(among, processes_in(park))]) and time.monotonic() < deadline:
        time.sleep(0.02)
    commands = [process.cmdline() for process in left]
    for process in left:
        with suppress(psutil.Error):
            process.kill()
    assert not commands, "These outlived their owner."


def connect(park):
    return closing(sqlite3.connect(park.memories / "agentpark.db", isolation_level=None, timeout=PATIENCE))


def expect_sound_store(park):
    with connect(park) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
