"""Runs the real command, in a process of its own."""

import subprocess
import sys

from tests.system import wait_until

COMMAND = [sys.executable, "-m", "agentpark"]


def cli(*words, input=b"", **options):
    done = subprocess.run([*COMMAND, *map(str, words)], input=input, capture_output=True, timeout=100, **options)
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def start(*words, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *words], **pipes | options)


def pids_in(file, count):
    """Wait until a command has written that many process ids."""
    wait_until(lambda: file.exists() and file.read_text().count("\n") >= count)
    return [int(word) for word in file.read_text().split()]
