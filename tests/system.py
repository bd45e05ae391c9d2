"""Waiting, processes, ports and programs: what tests need of the machine."""

import os
import socket
import time

import psutil
import pytest


def wait_until(condition, seconds=60, pause=time.sleep):
    """Give the condition's first true value. It is asked less often as time goes by."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, "the condition never held"
        pause(min(0.003 + waited / 100, 0.02))
    return value


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def skip_outside_ci(reason):
    """For a missing program. CI installs them all, so there it is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
