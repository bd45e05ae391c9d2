"""Calls of a media service's API, and transfers to and from hosts that are never sent its key."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from agentpark.core.errors import ProviderError
from agentpark.providers.clients import on_this_machine
from agentpark.providers.failures import service_error
from agentpark.providers.provider import Service

if TYPE_CHECKING:
    import httpx

TRANSFER_SILENCE = 120  # seconds
_clients: dict[tuple[object, bool, bool], httpx.AsyncClient] = {}
_connecting = threading.Lock()


class Refused(ProviderError):
    """The service did not act on the request: it said no, or was never reached."""


async def _client(url: str, *, pooled: bool = False) -> httpx.AsyncClient:
    key = (asyncio.get_running_loop(), not on_this_machine(url), pooled)
    return _clients.get(key) or await asyncio.to_thread(_connect, key)


def _connect(key: tuple[object, bool, bool]) -> httpx.AsyncClient:
    import httpx

    _, proxied, pooled = key
    with _connecting:
        if key not in _clients:
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=8 if pooled else 0)
            _clients[key] = httpx.AsyncClient(trust_env=proxied, limits=limits, verify=_certificates())
        return _clients[key]


@lru_cache(maxsize=1)
def _certificates() -> Any:
    import httpx

    return httpx.create_ssl_context()


@contextmanager
def _explained(who: str) -> Iterator[None]:
    import httpx

    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        cause = str(error) or "timed out"
        raise Refused(f"{who} could not be reached ({cause}). Check the network.", retryable=True) from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise Refused(f"{who} is not an http(s) address. Check the link.") from None
    except httpx.RequestError as error:
        problem = "timed out" if isinstance(error, httpx.TimeoutException) else "hung up before the end"
        raise ProviderError(f"{who} {problem}.", retryable=True) from None


class Api:
    def __init__(self, provider: Service, root: str | None = None, key_header: str | None = None) -> None:
        self._provider = provider
        self._root = root or provider.config.url
        key = provider.key()
        self._headers = {} if not key else {key_header: key} if key_header else {"Authorization": f"Bearer {key}"}

    async def call(
        self, method: str, path: str, *, paid: bool = False, headers: dict[str, str] | None = None, **request: Any
    ) -> dict[str, Any]:
        """A paid call gets a new connection, since a stale one would leave its outcome in doubt."""
        provider, config = self._provider, self._provider.config
        client = await _client(self._root, pooled=not paid)
        with _explained(f"Provider '{provider.id}' at {self._root}"):
            response = await client.request(
                method,
                self._root + path,
                headers=self._headers | (headers or {}),
                timeout=(15, config.timeout if paid else min(config.timeout, 60), config.timeout, None),
                **request,
            )
        try:
            body = response.json() if response.content else {}
        except ValueError:
            body = response.text
        status = response.status_code
        if not response.is_success:
            error = service_error(provider.id, body, status, response.headers, config.api_key_env)
            said = str(error).replace("the agent's settings", "the node's settings")
            kind = Refused if status < 500 and status != 408 else ProviderError
            raise kind(said, retryable=error.retryable, retry_after=error.retry_after)
        if not isinstance(body, dict):
            raise ProviderError(f"Provider '{provider.id}' did not answer in JSON. Check its base_url.", retryable=True)
        return body


def _check(response: httpx.Response, who: str) -> None:
    if not response.is_success:
        status = response.status_code
        passing = status in (408, 429) or status >= 500
        raise ProviderError(f"{who} answered HTTP {status}.", retryable=passing)


async def upload(url: str, fields: dict[str, str], file: Path, name: str) -> None:
    client, who = await _client(url), f"The upload host {urlsplit(url).hostname}"
    with _explained(who), file.open("rb") as content:
        response = await client.post(url, data=fields, files={"file": (name, content)}, timeout=TRANSFER_SILENCE)
    _check(response, who)


async def download(url: str, draft: Path, largest: int) -> str:
    """Stream a URL into a file and sync it. Gives its content type. Errors leave out the URL, which may be signed."""
    client, who = await _client(url), f"The download host {urlsplit(url).hostname}"
    options: Any = {"headers": {"Accept-Encoding": "identity"}, "follow_redirects": True, "timeout": TRANSFER_SILENCE}
    with _explained(who), draft.open("wb") as file:
        async with client.stream("GET", url, **options) as response:
            _check(response, who)
            async for piece in response.aiter_bytes():
                if file.tell() + len(piece) > largest:
                    raise ProviderError(f"{who} sent more than {largest // 2**20:,} MB, which is over the limit.")
                file.write(piece)
        content_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        if not file.tell() or content_type == "text/html":
            raise ProviderError(f"{who} sent a web page or nothing in place of the file.", retryable=True)
        file.flush()
        await asyncio.to_thread(os.fsync, file.fileno())
    return str(content_type)
