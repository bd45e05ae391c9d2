"""The vendors' SDK clients. Each is given its key and address outright, so none takes them from the environment."""

from __future__ import annotations

import asyncio
import re
import threading
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import ValidationError

from agentpark.core.errors import ProviderError, UsageError
from agentpark.core.jsonio import loads
from agentpark.providers.abilities import BASE_URLS
from agentpark.providers.failures import not_a_reply, service_error
from agentpark.providers.reader import Reader

if TYPE_CHECKING:
    import httpx2

_connecting = threading.Lock()


class Endpoint(NamedTuple):
    provider: str
    api: str
    base_url: str
    api_key: str
    key_variable: str | None
    timeout: float
    loop: asyncio.AbstractEventLoop  # connections belong to the loop that opened them

    def unreachable(self, error: BaseException, timed_out: bool) -> ProviderError:
        cause = str(error.__cause__ or error) or type(error).__name__
        problem = f"could not be reached, or hung up ({cause}). Check the address and that the server is up"
        if timed_out:
            problem = "timed out. Try again, or raise timeout in its provider file"
        return ProviderError(f"Provider '{self.provider}' at {self.base_url} {problem}.", retryable=True)


def on_this_machine(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")


def connect(endpoint: Endpoint) -> Client | GeminiClient:
    """The endpoint's one client. The first call imports the SDK, so make it off the event loop."""
    with _connecting:
        return _client(endpoint)


@lru_cache(maxsize=64)
def _client(endpoint: Endpoint) -> Client | GeminiClient:
    return GeminiClient(endpoint) if endpoint.api == "gemini" else Client(endpoint)


def _sdk_for(api: str) -> Any:
    if api != "anthropic":
        import openai

        return openai
    try:
        import anthropic
    except ImportError:
        raise UsageError('Anthropic needs its SDK. Run: pip install "agentpark[anthropic]"') from None
    return anthropic


class Client:
    """OpenAI's or Anthropic's, used for the connection alone: their typed requests and chunks cost too much CPU."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._module = module = _sdk_for(endpoint.api)
        options = {
            "api_key": endpoint.api_key or "none",  # without one, the SDK would look for its own
            "max_retries": 0,
            "timeout": module.Timeout(endpoint.timeout, connect=min(endpoint.timeout, 15)),
        }
        proxied = not on_this_machine(endpoint.base_url)
        self._headers = {} if endpoint.api_key else {"Authorization": module.omit, "X-Api-Key": module.omit}
        self._headers |= {f"X-Stainless-{name}": module.omit for name in ("Async", "Retry-Count", "Read-Timeout")}
        if endpoint.api == "anthropic":
            vendor, http = "anthropic", module.DefaultAsyncHttpxClient(trust_env=proxied, follow_redirects=False)
            root = endpoint.base_url.removesuffix("/v1") + "/v1"
            self._sdk = module.AsyncAnthropic(base_url=root, http_client=http, **options)
        else:
            vendor, http = "openai", module.DefaultAsyncHttpx2Client(trust_env=proxied)
            self._sdk = module.AsyncOpenAI(base_url=endpoint.base_url, http_client=http, **options)
            self._sdk.admin_api_key = None
        if (endpoint.base_url, endpoint.key_variable) != (BASE_URLS[vendor], f"{vendor.upper()}_API_KEY"):
            # The SDK fills these from the environment, where they are meant for the vendor alone.
            self._sdk.organization = self._sdk.project = None
            self._sdk._custom_headers = {}
        self._sdk.platform_headers = dict  # they describe this machine, and every header costs CPU in each call
        self._root = "" if "?" in endpoint.base_url else str(self._sdk.base_url).rstrip("/")

    async def stream(self, path: str, body: bytes, reader: Reader) -> None:
        import httpx2

        with self._explained(reader):
            options = {"headers": self._headers}
            url = self._root + path  # which spares the SDK a slow join
            response = await self._sdk.post(url, cast_to=httpx2.Response, content=body, options=options, stream=True)
            try:
                await self._read(response, reader)
            finally:
                await response.aclose()

    async def models(self) -> list[dict[str, Any]]:
        import httpx2

        with self._explained():
            options = {"headers": self._headers, "params": {"limit": 1000} if self.endpoint.api == "anthropic" else {}}
            response = await self._sdk.get("/models", cast_to=httpx2.Response, options=options)
        return list(response.json()["data"])

    @contextmanager
    def _explained(self, reader: Reader | None = None) -> Iterator[None]:
        import httpx2

        module, endpoint = self._module, self.endpoint
        try:
            yield
        except module.APIStatusError as error:
            status, headers = error.status_code, error.response.headers
            raise service_error(endpoint.provider, error.body, status, headers, endpoint.key_variable) from None
        except (module.APIConnectionError, httpx2.RequestError) as error:
            if not (reader and reader.finish_reason):  # else the answer is whole; at most its token count is lost
                timed_out = isinstance(error, module.APITimeoutError | httpx2.TimeoutException)
                raise endpoint.unreachable(error, timed_out) from None

    async def _read(self, response: httpx2.Response, reader: Reader) -> None:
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


class GeminiClient:
    def __init__(self, endpoint: Endpoint) -> None:
        import httpx2
        from google import genai

        self.endpoint = endpoint
        version = re.search(r"/(v\d\w*)$", endpoint.base_url)
        options: Any = {
            "base_url": endpoint.base_url[: version.start()] if version else endpoint.base_url,
            "api_version": version[1] if version else "v1beta",
            "timeout": int(endpoint.timeout * 1000),
            "httpx_async_client": httpx2.AsyncClient(trust_env=not on_this_machine(endpoint.base_url)),
        }
        self._sdk = genai.Client(vertexai=False, api_key=endpoint.api_key or "none", http_options=options)

    async def stream(self, path: str, body: bytes, reader: Reader) -> None:
        extra = loads(body.decode())
        model, contents, config = (extra.pop(name) for name in ("model", "contents", "config"))
        if extra:
            config["httpOptions"] = {"extraBody": extra}
        with self._explained(reader):
            chunks: Any = await self._sdk.aio.models.generate_content_stream(
                model=model, contents=contents, config=config
            )
            async with aclosing(chunks):
                while event := await self._next_event(chunks):
                    reader.take(event)

    async def _next_event(self, chunks: Any) -> bytes:
        """The SDK reads each chunk itself, and has no error of its own for one of the wrong shape."""
        from google.genai import errors

        try:
            chunk = await anext(chunks, None)
            return b"" if chunk is None else chunk.model_dump_json(by_alias=True, exclude_none=True).encode()
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
            is_of_request = isinstance(error, ValidationError) and "Response" not in error.title
            if is_of_request or isinstance(error, errors.UnknownApiResponseError):
                raise
            raise not_a_reply(self.endpoint.provider, str(error)) from None

    async def models(self) -> list[dict[str, Any]]:
        with self._explained():
            found = [model async for model in await self._sdk.aio.models.list()]
        return [{**m.model_dump(exclude_none=True), "id": (m.name or "").removeprefix("models/")} for m in found]

    @contextmanager
    def _explained(self, reader: Reader | None = None) -> Iterator[None]:
        import httpx2
        from google.genai import errors

        endpoint = self.endpoint
        try:
            yield
        except errors.APIError as error:
            headers = getattr(error.response, "headers", None)
            raise service_error(endpoint.provider, error.details, error.code, headers, endpoint.key_variable) from None
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise UsageError(
                f"Gemini's SDK does not accept '{place}'. Check extra_body in providers/{endpoint.provider}.toml."
            ) from None
        except (httpx2.RequestError, errors.UnknownApiResponseError) as error:
            if not (reader and reader.finish_reason):
                raise endpoint.unreachable(error, isinstance(error, httpx2.TimeoutException)) from None
