"""The child process: fetch the model if need be, then serve it until stdin closes.

The job, with the API key, is the first line of stdin. Events go back as JSON lines on stdout.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from agentpark.core.errors import ProviderError
from agentpark.providers.local.source import Source

CONTEXT_TOKENS = 8192  # llama.cpp lowers this to what the model was trained on
MAX_THREADS = 8  # past this, memory bandwidth is the limit
SMALL_MODEL_BYTES = 2 * 10**9
SMALL_REPLY_TOKENS = 1024
LARGE_REPLY_TOKENS = 4096  # room for a larger model to reason first


def main() -> None:
    # Libraries get neither pipe: their output joins stderr, and on Windows a pending read of stdin blocks imports.
    orders, events = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def emit(**event: object) -> None:
        os.write(events, json.dumps(event).encode() + b"\n")

    job = json.loads(orders.readline())
    source = Source(**{**job["source"], "path": Path(job["source"]["path"])})
    cleanup = ExitStack()
    threading.Thread(target=_exit_with_parent, args=(orders, cleanup), daemon=True).start()
    path = source.path
    try:
        if source.repo and not path.exists():
            from agentpark.providers.local.fetch import fetch

            path = fetch(source, emit, cleanup)
    except ProviderError as error:
        emit(error=str(error))
        return
    try:
        server = _serve(path, job["api_key"])
    except RuntimeError as error:
        sys.exit(str(error))  # a traceback would push llama.cpp's own account out of the tail
    emit(ready=f"{server.listening_address}/v1")
    threading.Event().wait()


def _exit_with_parent(orders: IO[bytes], cleanup: ExitStack) -> None:
    """The system closes the pipe however the parent ends, even by kill -9."""
    try:
        while os.read(orders.fileno(), 1):
            pass
        cleanup.close()
    finally:
        os._exit(0)


def _serve(path: Path, api_key: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.model_alias = {path.stem}
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [api_key]
    params.ui = params.endpoint_slots = params.warmup = False
    params.verbosity = 1  # errors only, so that the tail names the cause
    params.n_ctx = CONTEXT_TOKENS
    params.n_predict = SMALL_REPLY_TOKENS if path.stat().st_size < SMALL_MODEL_BYTES else LARGE_REPLY_TOKENS
    params.cache_ram_mib = 256
    for cpu in (params.cpuparams, params.cpuparams_batch):
        cpu.n_threads, cpu.poll = _thread_count(), 0
    # A small model drifts when sampled freely, and loops when sampled greedily.
    params.sampling.temp, params.sampling.penalty_repeat = 0.2, 1.05
    return xllamacpp.Server(params)


def _thread_count() -> int:
    import psutil

    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else MAX_THREADS
    return min(psutil.cpu_count(logical=False) or os.cpu_count() or 1, allowed, MAX_THREADS)


if __name__ == "__main__":
    main()
