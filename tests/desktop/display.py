"""An Xvfb of our own, with the window of window.py on it."""

import json
import os
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen


class Window:
    def __init__(self, process, environment):
        self._process = process
        self.environment = environment

    def state(self, line=""):
        print(line, file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextmanager
def own_display(folder):
    server = ["Xvfb", "-displayfd", "1", "-screen", "0", "1920x1080x24", "-nolisten", "tcp", "-noreset"]
    with Popen(server, stdout=PIPE, stderr=DEVNULL, text=True) as xvfb:
        try:
            environment = {"DISPLAY": f":{int(xvfb.stdout.readline())}", "XDG_CACHE_HOME": str(folder)}
            environment["XAUTHORITY"] = os.devnull
            python = sys.executable if find_spec("_tkinter") else "/usr/bin/python3"
            command = [python, Path(__file__).with_name("window.py")]
            with Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=os.environ | environment) as process:
                yield Window(process, environment)
        finally:
            xvfb.terminate()
