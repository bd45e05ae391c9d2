"""HTTP for channels. Their URLs hold tokens, so none reaches a log or an error."""

from __future__ import annotations

import logging
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

import httpx

from agentpark.channels.contract import Channel, ChannelError
from agentpark.core.jsonio import loads

LARGEST_REPLY = 16 << 20
_private = ContextVar("private_request", default=False)
logging.getLogger("httpx").addFilter(lambda _: not _private.get())
_ssl_context = cache(httpx.create_ssl_context)


class NoReply(ChannelError):
    """The request went out, and the time ran out."""


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes

    def json(self) -> dict[str, Any] | None:
        try:
            value = loads(self.body.decode())
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None


async def call(
    channel: Channel, method: str, url: str, *, seconds: float = 0, largest: int = LARGEST_REPLY, **request: Any
) -> Reply:
    name, seconds, entered = channel.account.name, seconds or channel.timeout, _private.set(True)
    try:
        is_local = httpx.URL(url).host in ("127.0.0.1", "localhost", "::1")
        async with (
            httpx.AsyncClient(verify=_ssl_context(), timeout=seconds, trust_env=not is_local) as client,
            client.stream(method, url, **request) as response,
        ):
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > largest:
                    raise ChannelError(f"{name} sent over {largest >> 20} MB, the limit. Send something smaller.")
            return Reply(response.status_code, response.headers, bytes(body))
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError):
        raise ChannelError(f"The token or base_url of {name} is malformed. Check it, or log in again.") from None
    except httpx.ReadTimeout:
        raise NoReply(f"{name} did not reply in {seconds:g} s. Try again.", retryable=True, unsure=True) from None
    except httpx.HTTPError as error:
        unsure = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
        said = f"{name} cannot be reached ({type(error).__name__}). Check the network."
        raise ChannelError(said, retryable=True, unsure=unsure) from None
    finally:
        _private.reset(entered)


def refusal(channel: Channel, reply: Reply, said: object, advice: str = "", retry_after: float = 0) -> ChannelError:
    """The error for a reply that is no success, in the service's own words."""
    passing, asked = reply.status == 429 or reply.status >= 500, reply.headers.get("retry-after", "")
    words = channel.account.park.secrets.mask(str(said or f"HTTP {reply.status}"))[:300].rstrip(". \n")
    advice = advice or ("Try again later." if passing else "Check the recipient and the account's settings.")
    retry_after = retry_after or (float(asked) if asked.isdecimal() else 0)
    message = f"{channel.account.name} refused: {words}. {advice}"
    return ChannelError(message, retryable=passing or retry_after > 0, retry_after=retry_after)
