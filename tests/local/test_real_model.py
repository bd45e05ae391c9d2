"""The starter itself, the smallest model that calls tools. These are the only tests that download."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import suppress

import openai
import psutil
import pytest

from agentpark.providers.local import STARTER, local_server, stop_local_servers
from agentpark.providers.local.source import locate

pytestmark = pytest.mark.timeout(600)
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "A city's weather.", "parameters": CITY}}]


@pytest.fixture(autouse=True)
def no_server_left():
    yield
    stop_local_servers()


def start(model, root, report=lambda notice: None):
    return asyncio.run(local_server(model, root, report))


def client(server):
    return openai.OpenAI(base_url=server.base_url, api_key=server.api_key, max_retries=0)


def ask(server, text, **options):
    messages = [{"role": "user", "content": text}]
    return client(server).chat.completions.create(
        model=server.model, messages=messages, temperature=0, max_tokens=32, **options
    )


def wait_until_dead(pid):
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
            assert time.monotonic() < deadline, "the server is still running"
            time.sleep(0.05)


def test_the_starter_is_shared_streams_and_calls_tools(park, capfd):
    notices = []

    async def three_callers():
        return await asyncio.gather(*(local_server(None, park.root, notices.append) for _ in range(3)))

    (server,) = set(asyncio.run(three_callers()))
    assert any("starter model" in notice for notice in notices)
    assert {path.suffix for path in locate(None, park.root).path.parent.iterdir()} <= {".gguf", ".lock"}

    stream = ask(server, "What is the capital of France?", stream=True)
    pieces = [chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices]
    assert len(pieces) > 2 and "Paris" in "".join(pieces)
    (call,) = ask(server, "What is the weather in Lima?", tools=TOOLS).choices[0].message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("weather", {"city": "Lima"})

    assert server.base_url.startswith("http://127.0.0.1:") and server.model == STARTER
    assert server.api_key not in repr(server) + " ".join(psutil.Process(server.pid).cmdline())
    with pytest.raises(openai.AuthenticationError):
        client(server).with_options(api_key="wrong").chat.completions.create(model="any", messages=[])
    assert capfd.readouterr() == ("", "")


def test_a_gguf_path_is_served_and_a_dead_server_is_replaced(park):
    first = start(None, park.root)
    cached = locate(None, park.root).path
    psutil.Process(first.pid).kill()
    wait_until_dead(first.pid)

    second = start(cached.name, cached.parent)
    assert second.pid != first.pid and second.model == cached.name
    assert "Paris" in ask(second, "What is the capital of France?").choices[0].message.content


def test_the_server_dies_with_a_killed_parent():
    program = (
        "import asyncio, pathlib; from agentpark.providers.local import local_server\n"
        "print(asyncio.run(local_server(None, pathlib.Path(), str)).pid, flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        server = psutil.Process(int(parent.stdout.readline()))
        assert server.status() != psutil.STATUS_ZOMBIE
        parent.kill()
    wait_until_dead(server.pid)
