"""A GuiAgent's step at 1920x1080. It needs the `desktop` extra and Xvfb."""

import json
import os
import statistics
import time
from itertools import pairwise

from tests.bench.harness import Probe, Row

PACKAGES = ("mss", "pyautogui", "pillow")


def steps(count):
    """From one request to the next, to a model that answers at once: acting, marking, looking and journaling."""
    from agentpark import GuiAgent, Park
    from agentpark.testing import ScriptedModel
    from tests.desktop.display import own_display

    arrivals = []

    def model(request):
        arrivals.append(time.perf_counter())
        return json.dumps({"action": "click", "x": 1020, "y": 610} if len(arrivals) <= count else {"action": "done"})

    with own_display(Park.find().root) as window, ScriptedModel(model) as server:
        os.environ.update(window.environment)
        server.install()
        window.state("reset()")
        GuiAgent("Press Save again and again", verify_on_finish=False, max_steps=count + 1)
        assert len(window.state()["events"]) == count
    return {"ms": 1000 * statistics.median(later - earlier for earlier, later in pairwise(arrivals))}


def rows(quick):
    probe = Probe("tests.bench.suites.desktop:steps", (5 if quick else 30,))
    return [Row("A GuiAgent step at 1920x1080", "ms beyond the model", "ms", probe, limit=150)]
