"""Runs the real `agentpark serve` on a park. Import the `sidecar` fixture, or use `serving` for more than one."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import httpx
import pytest

from agentpark.core.processes import kill_tree
from agentpark.service.devices import owner_token, pairing_link
from tests.system import wait_until

PATIENCE = 60


class Served:
    """`api` sends the owner's token; `stranger` sends nothing."""

    def __init__(self, park, process, log):
        self.park, self.process, self._log = park, process, log
        self.url = wait_until(self._address)
        self.token = owner_token(park)
        self.api = self.client(headers={"authorization": f"Bearer {self.token}"})
        self.stranger = self.client()

    def _address(self):
        assert self.process.poll() is None, self.output
        found = re.search(r"AgentPark is at (\S+)\n", self.output)
        return found and found[1]

    @property
    def output(self):
        with open(self._log, encoding="utf-8") as file:
            return file.read()

    def client(self, **options):
        return httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False, verify=False, **options)

    def login_link(self):
        """For a browser: it logs in and lands on the pages."""
        return pairing_link(self.park, self.url)

    def get(self, path, /, **params):
        return checked(self.api.get(path, params=params))

    def post(self, path, body=None, /, **params):
        return checked(self.api.post(path, json=body, params=params))

    def run(self, graph, **body):
        """Run a graph until it ends or asks."""
        return self.post(f"/api/graphs/{graph}/runs", {"wait": PATIENCE, **body})

    def rest(self, id):
        return self.get(f"/api/runs/{id}", wait=PATIENCE)

    @contextmanager
    def stream(self, path, client=None, **options):
        """Gives an iterator of (name, data, id)."""
        with (client or self.api).stream("GET", path, **options) as response:
            assert response.status_code == 200, response.read()
            yield events_in(response.iter_lines())


def checked(response):
    assert response.status_code == 200, response.text
    return response.json()


def events_in(lines):
    fields = {}
    for line in lines:
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
            continue
        if "data" in fields:
            yield fields.get("event", "message"), json.loads(fields["data"]), fields.get("id")
        fields = {}


@contextmanager
def serving(park, *options, port=0):
    command = [sys.executable, "-m", "agentpark", "serve", "--no-browser", "--port", str(port), *options]
    with tempfile.TemporaryDirectory() as folder, open(log := os.path.join(folder, "log"), "wb") as output:
        environment = {
            name: value for name, value in os.environ.items() if not name.endswith(("_API_KEY", "_BASE_URL"))
        }
        environment |= {"AGENTPARK_HOME": str(park.root), "XDG_CONFIG_HOME": folder, "XDG_STATE_HOME": folder}
        with subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process:
            try:
                served = Served(park, process, log)
                with served.api, served.stranger:
                    yield served
            finally:
                if process.poll() is None:
                    kill_tree(process.pid)
                with open(log, encoding="utf-8") as file:
                    print(file.read(), file=sys.stderr)


@pytest.fixture
def sidecar(park):
    with serving(park) as served:
        yield served


def waits_for(flag):
    """A setup cell with a node `slow`, which ends when that file is there."""
    return f"""
        import asyncio, os
        @node(effect="pure")
        async def slow(x: str):
            while not os.path.exists({str(flag)!r}):
                await asyncio.sleep(0.02)
            return x
    """
