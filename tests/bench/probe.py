"""The process of one measurement: python -m tests.bench.probe MODULE:FUNCTION JSON_ARGS STARTED_AT"""

import json
import sys
import time
from importlib import import_module


def peak_mb():
    if sys.platform == "linux":  # getrusage would count the parent's peak too
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6
    if sys.platform == "win32":
        return import_module("psutil").Process().memory_info().peak_wset / 1e6
    resource = import_module("resource")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main(function, args, started):
    module, _, name = function.partition(":")
    figures = getattr(import_module(module), name)(*json.loads(args)) or {}
    print("\n" + json.dumps({"seconds": time.time() - float(started), "peak_mb": peak_mb()} | figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
