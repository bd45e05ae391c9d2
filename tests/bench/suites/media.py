"""Waiting for generation jobs, and downloading what they made. The vendor is a loopback server in another process."""

import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

from tests.bench.harness import Probe, Row

POLL_SECONDS = 15  # the pace at which a long job settles


def rows(quick):
    seconds, megabytes = (POLL_SECONDS, 50) if quick else (2 * POLL_SECONDS, 500)
    waiting = Probe(f"{__name__}:polling", (100, seconds), once=True)
    fetching = Probe(f"{__name__}:downloading", (megabytes,), once=True)
    return [
        Row("100 jobs polling", "% of a core", "percent", waiting, limit=5),
        Row(f"A {megabytes} MB download", "MB of memory added", "added_mb", fetching, limit=50),
    ]


def serve():
    """Each line of input sets the tasks' state and the video's size, and is answered with the requests so far."""
    from agentpark import Park
    from tests.media.vendors import Ark, FileHost

    with FileHost() as host, Ark(host) as ark:
        ark.install(Park.find(), poll_interval=None)
        for line in sys.stdin:
            ark.state, megabytes = json.loads(line)
            host.files["a.mp4"] = [bytes(2**20)] * megabytes
            print(json.dumps([len(ark.paid), len(ark.requests)]), flush=True)


@contextmanager
def _vendor():
    def tell(state, megabytes=1):
        print(json.dumps([state, megabytes]), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    command = [sys.executable, "-c", f"from {__name__} import serve; serve()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield tell


def polling(jobs, seconds):
    """From the moment that all are submitted, so the quicker first polls count too."""
    from agentpark import Map, Run, VideoGeneration

    with _vendor() as tell:
        tell("running")
        with Run("bench"):
            clips = Map(range(jobs), body=lambda number: VideoGeneration(f"clip {number}"), concurrency=jobs)
            while tell("running")[0] < jobs:
                time.sleep(0.05)
            before, cpu, began = tell("running")[1], time.process_time(), time.monotonic()
            time.sleep(seconds)
            percent = 100 * (time.process_time() - cpu) / (time.monotonic() - began)
            polls = tell("done")[1] - before
        assert len(clips.files) == jobs == tell("done")[0] and polls >= jobs
    return {"percent": percent, "polls": polls}


def downloading(megabytes):
    import psutil

    from agentpark import VideoGeneration

    def watch():
        while not over.wait(0.005):
            samples.append(process.memory_info().rss)

    process, over = psutil.Process(), threading.Event()
    with _vendor() as tell:
        tell("done")
        VideoGeneration("a small one, which loads the libraries")
        tell("done", megabytes)
        samples = [process.memory_info().rss]
        threading.Thread(target=watch, daemon=True).start()
        (file,) = VideoGeneration("a large one").files
        over.set()
    assert file.path.stat().st_size == megabytes * 2**20
    return {"added_mb": (max(samples) - samples[0]) / 2**20}
