"""The openai SDK's client, used for the connection alone: its typed requests and chunks cost too much CPU."""

from __future__ import annotations

import asyncio
import threading
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from agentpark.core.errors import ProviderError
from agentpark.providers.completions.stream import StreamReader
from agentpark.providers.config import BASE_URLS
from agentpark.providers.failures import service_error

if TYPE_CHECKING:
    import httpx2

_connecting = threading.Lock()


class Endpoint(NamedTuple):
    provider: str
    base_url: str
    api_key: str
    key_variable: str | None
    timeout: float
    loop: asyncio.AbstractEventLoop  # connections belong to the loop that opened them


def connect(endpoint: Endpoint) -> Client:
    """The endpoint's one client. The first call imports the SDK, so make it off the event loop."""
    with _connecting:
        return _client(endpoint)


@lru_cache(maxsize=64)
def _client(endpoint: Endpoint) -> Client:
    return Client(endpoint)


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        import openai

        self.endpoint = endpoint
        on_this_machine = urlsplit(endpoint.base_url).hostname in ("127.0.0.1", "localhost", "::1")
        self._sdk = sdk = openai.AsyncOpenAI(
            base_url=endpoint.base_url,
            api_key=endpoint.api_key or "none",  # without one, the SDK would take OPENAI_API_KEY
            max_retries=0,
            timeout=openai.Timeout(endpoint.timeout, connect=min(endpoint.timeout, 15)),
            http_client=openai.DefaultAsyncHttpx2Client(trust_env=not on_this_machine),
        )
        sdk.admin_api_key = None
        if (endpoint.base_url, endpoint.key_variable) != (BASE_URLS["openai"], "OPENAI_API_KEY"):
            # The SDK fills these from the environment, where they are meant for OpenAI alone.
            sdk.organization = sdk.project = None
            sdk._custom_headers = {}
        self._headers = {} if endpoint.api_key else {"Authorization": openai.omit}

    async def stream(self, body: bytes, reader: StreamReader) -> None:
        import httpx2
        import openai

        endpoint = self.endpoint
        try:
            response = await self._sdk.post(
                "/chat/completions",
                cast_to=httpx2.Response,
                content=body,
                options={"headers": self._headers},
                stream=True,
            )
            assert isinstance(response, httpx2.Response)
            try:
                await self._read(response, reader)
            finally:
                await response.aclose()
        except openai.APIStatusError as error:
            status, headers = error.status_code, error.response.headers
            raise service_error(endpoint.provider, error.body, status, headers, endpoint.key_variable) from None
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            if reader.finish_reason:
                return  # the answer is whole; at most its token count is lost
            if isinstance(error, openai.APITimeoutError | httpx2.TimeoutException):
                problem = "timed out. Try again, or raise timeout in its provider file"
            else:
                cause = str(error.__cause__ or error) or type(error).__name__
                problem = f"could not be reached, or hung up ({cause}). Check the address and that the server is up"
            raise ProviderError(
                f"Provider '{endpoint.provider}' at {endpoint.base_url} {problem}.", retryable=True
            ) from None

    async def _read(self, response: httpx2.Response, reader: StreamReader) -> None:
        content_type = response.headers.get("content-type", "")
        if content_type.startswith("text/html"):
            raise ProviderError(
                f"Provider '{self.endpoint.provider}' answered with a web page. Check its base_url: most end in /v1."
            )
        if content_type.startswith("application/json"):
            whole = await response.aread()
            return reader.take(whole) if whole.lstrip().startswith(b"{") else reader.feed(whole + b"\n")
        pieces = response.aiter_bytes()
        async for piece in pieces:
            reader.feed(piece)
            if reader.done:
                break
        else:
            return reader.feed(b"\n")
        # Only a response that was read to its end leaves its connection open for the next call.
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                async for _ in pieces:
                    pass
