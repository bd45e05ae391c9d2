"""PostgreSQL, Temporal and S3 servers on loopback, and workers, for tests and benchmarks."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import tomlkit

from tests.system import free_port, listens, wait_until

TOOLS = Path(__file__).parents[2] / ".tools"
S3_KEYS = {"AWS_ACCESS_KEY_ID": "test-access-key", "AWS_SECRET_ACCESS_KEY": "test-secret-key"}


class Missing(Exception):
    pass


def program(name):
    folders = [*TOOLS.glob("*/bin"), *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)]
    if found := shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]])):
        return found
    raise Missing(f"`{name}` is not installed; .ci/run installs it")


@contextmanager
def _server(command, folder, is_up, *, stop=signal.SIGKILL, **options):
    log = Path(folder, "log")
    with log.open("w") as out:
        process = subprocess.Popen(command, stdout=out, stderr=out, cwd=folder, env={"HOME": folder}, **options)
    try:
        wait_until(lambda: process.poll() is not None or is_up(), 90)
        assert process.poll() is None, log.read_text()
        yield
    finally:
        process.send_signal(stop)
        process.wait()


@contextmanager
def postgres(*, fsync=False):
    """Gives the address of its `postgres` database, which sorts text unlike SQLite."""
    user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    port = free_port()
    address = f"postgresql://park@127.0.0.1:{port}/postgres"

    def is_up():
        with suppress(psycopg.OperationalError), psycopg.connect(address):
            return True

    with tempfile.TemporaryDirectory(prefix="agentpark-pg-") as folder:
        if user:
            shutil.chown(folder, **user)
        options = "-D data -U park -A trust -E UTF8 --no-locale --locale-provider=icu --icu-locale=en --no-sync"
        subprocess.run([program("initdb"), *options.split()], cwd=folder, check=True, capture_output=True, **user)
        options = f"-D data -h 127.0.0.1 -p {port} -k {folder} -c fsync={fsync}"
        with _server([program("postgres"), *options.split()], folder, is_up, stop=signal.SIGQUIT, **user):
            yield address


def new_schema(server):
    """The address of an empty place on that server."""
    name = f"park_{os.urandom(4).hex()}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    return f"{server}?options=-csearch_path%3D{name}"


@contextmanager
def temporal(port=None):
    port = port or free_port()
    with tempfile.TemporaryDirectory(prefix="agentpark-temporal-") as folder:
        command = [program("temporal"), *f"server start-dev --headless --ip 127.0.0.1 --port {port}".split()]
        with _server(command, folder, lambda: f":{port}" in Path(folder, "log").read_text() and listens(port)):
            yield f"127.0.0.1:{port}"


@contextmanager
def s3():
    """Gives its URL, and the folder in which it keeps the bucket `park`. It checks each request's signature."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="agentpark-s3-") as folder:
        (bucket := Path(folder, "buckets", "park")).mkdir(parents=True)
        options = f"serve s3 buckets --addr 127.0.0.1:{port} --auth-key {','.join(S3_KEYS.values())}"
        with _server([program("rclone"), *options.split()], folder, lambda: listens(port)):
            yield f"http://127.0.0.1:{port}", bucket


def join(root, database, **settings):
    """Make the park at `root` one of a cluster."""
    if "files" not in settings:
        (shared := root.parent / "shared").mkdir(exist_ok=True)
        settings["files"] = str(shared)
    (root / "cluster.toml").write_text(tomlkit.dumps({"database": database, **settings}))


class Member:
    """A process of the cluster, with all that it has started."""

    def __init__(self, root, *arguments):
        self.log = root / f"{os.urandom(3).hex()}.log"
        environment = os.environ | {"AGENTPARK_HOME": str(root)}
        with self.log.open("w") as out:
            self.process = subprocess.Popen([sys.executable, *arguments], stdout=out, stderr=out, env=environment)

    def family(self):
        with suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                return [me := psutil.Process(self.process.pid), *me.children(recursive=True)]
        return []

    def signal(self, number):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def has(self, pid):
        return any(process.pid == int(pid) for process in self.family())

    def wait_for(self, words):
        wait_until(lambda: words in self.log.read_text() or self.process.poll() is not None, 90)
        assert words in self.log.read_text(), self.log.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.signal(signal.SIGKILL)
        self.process.wait()
        print(self.log.read_text(), end="", file=sys.stderr)


def worker(root, *options):
    return Member(root, "-m", "agentpark", "worker", *options)


def host(root):
    code = """
import asyncio
from agentpark import Park
from agentpark.service.host import Host

async def main():
    async with Host(Park.find()):
        print("Hosting", flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""
    return Member(root, "-c", code)


@contextmanager
def workers(root, count, *options):
    with ExitStack() as stack:
        started = [stack.enter_context(worker(root, *options)) for _ in range(count)]
        for member in started:
            member.wait_for("Taking runs")
        yield started
