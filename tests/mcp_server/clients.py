"""The SDK's own client, for plain tests."""

import json
import os
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


class Connected:
    def __init__(self, portal, client, notices):
        self.portal, self.client, self.notices = portal, client, notices

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def _call(self, tool, arguments, *, fails):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert result.is_error == fails, result.content[0].text
        return json.loads(result.content[0].text)

    def __call__(self, tool, /, **arguments):
        return self._call(tool, arguments, fails=False)

    def failure(self, tool, /, **arguments):
        return self._call(tool, arguments, fails=True)

    def error(self, tool, /, **arguments):
        return self.failure(tool, **arguments)["error"]


@contextmanager
def connected(transport, **options):
    notices = []

    async def note(message):
        notices.append(getattr(message, "method", message))

    client = Client(transport, cache=None, read_timeout_seconds=100, message_handler=note, **options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Connected(portal, client, notices)


def stdio(park):
    words = ["-m", "agentpark", "mcp", "--park", str(park.root)]
    return StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))


def sse(url, token):
    return sse_client(f"{url}/mcp/sse", {"authorization": f"Bearer {token}"})


@asynccontextmanager
async def http(url, token):
    async with (
        httpx2.AsyncClient(headers={"authorization": f"Bearer {token}"}, timeout=100, trust_env=False) as client,
        streamable_http_client(f"{url}/mcp", http_client=client) as streams,
    ):
        yield streams
