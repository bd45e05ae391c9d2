"""Imported once by the fork server, so that a process which is to be killed costs milliseconds."""

import gc
from importlib import import_module

from agentpark.nodes._registry import BUILT_IN

for module in (
    *("agentpark.cli", "agentpark.cli.attend", "agentpark.notebook.graph", "agentpark.providers.completions.stream"),
    *(BUILT_IN[name] for name in ("Agent", "Approval", "ConsoleCommand", "Loop", "Trigger")),
    *("tests.faults.test_limits", "tests.faults.test_store", "tests.faults.test_clock"),
    *("openai", "httpx2", "httpcore2", "anyio._backends._asyncio", "psutil", "tests.flows", "tests.faults.campaign"),
):
    import_module(module)
gc.freeze()
