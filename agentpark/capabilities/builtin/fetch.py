"""The tool that reads a web page. It connects only to an address that it has checked."""

from __future__ import annotations

import asyncio
import socket
from contextlib import suppress
from functools import cache
from ipaddress import IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING, Any

from agentpark.core.errors import AgentParkError, UsageError
from agentpark.engine.context import Context
from agentpark.engine.function import node
from agentpark.engine.threads import in_thread

if TYPE_CHECKING:
    from ssl import SSLContext

    import httpx

MOST_REDIRECTS = 10
LARGEST_PAGE = 10_000_000
MOST_TAGS = 200_000  # each takes about a kilobyte to convert
SECONDS = 60
_CARRY_IPV4 = (ip_network("64:ff9b::/96"), ip_network("::ffff:0:0/96"))
_TEXT_TYPES = ("text/", "json", "xml", "javascript", "yaml")


@node(effect="pure")
async def fetch_url(ctx: Context[Any], url: str) -> dict[str, str]:
    """Read a web page as Markdown, or any other text at an http or https address.

    Args:
        url: The full address.
    """
    import httpx

    allowed = ctx.park.settings.get("fetch_allow", [])
    if not (isinstance(allowed, list) and all(isinstance(entry, str) for entry in allowed)):
        raise UsageError('fetch_allow in agentpark.toml is a list. Write fetch_allow = ["wiki.lan", "10.0.0.0/8"].')
    try:
        async with asyncio.timeout(SECONDS):
            target = httpx.URL(url.strip())
            for _ in range(MOST_REDIRECTS + 1):
                response, body = await _get(target, await _checked_addresses(target, allowed))
                if not response.has_redirect_location:
                    return {"url": str(target), "text": await in_thread(_readable, response, body)}
                target = target.join(response.headers["location"])
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        raise AgentParkError(f"{url} cannot be fetched: {str(error) or 'it timed out'}. Check the address.") from None
    raise AgentParkError(f"{url} redirects more than {MOST_REDIRECTS} times. Try another address.")


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip.is_site_local:
            return False
        ip = ip_address(ip.packed[-4:]) if any(ip in network for network in _CARRY_IPV4) else ip.sixtofour or ip
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _is_listed(host: str, address: str, allowed: list[str]) -> bool:
    for entry in allowed:
        with suppress(ValueError):
            if entry.lower() == host or ip_address(address) in ip_network(entry, strict=False):
                return True
    return False


async def _checked_addresses(url: httpx.URL, allowed: list[str]) -> list[str]:
    if url.scheme not in ("http", "https") or not url.host:
        raise UsageError(f"{url} is not a web address. Give one that starts with http:// or https://.")
    addresses = await resolve(url.raw_host.decode())
    if not all(is_public(address) or _is_listed(url.host, address, allowed) for address in addresses):
        raise UsageError(f"{url.host} is a private address. The owner can add it to fetch_allow in agentpark.toml.")
    return addresses


@cache
def _tls() -> SSLContext:
    import httpx

    return httpx.create_ssl_context()


async def _get(url: httpx.URL, addresses: list[str]) -> tuple[httpx.Response, bytes]:
    import httpx

    headers = {"Host": url.netloc.decode(), "User-Agent": "AgentPark", "Accept-Encoding": "identity"}
    named = {"sni_hostname": url.raw_host.decode()}  # the certificate is still checked against the name
    # No proxy, which would look the name up again.
    async with httpx.AsyncClient(verify=_tls(), trust_env=False, timeout=httpx.Timeout(SECONDS, connect=10)) as client:
        try:
            async with client.stream("GET", url.copy_with(host=addresses[0]), headers=headers, extensions=named) as got:
                body = bytearray()
                async for piece in got.aiter_bytes():
                    body += piece
                    if len(body) > LARGEST_PAGE:
                        raise AgentParkError(f"{url} is over {LARGEST_PAGE // 10**6} MB. Fetch a smaller page.")
                return got, bytes(body)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            if not addresses[1:]:
                raise
    return await _get(url, addresses[1:])


def _readable(response: httpx.Response, body: bytes) -> str:
    kind = response.headers.get("content-type", "text/plain").lower()
    if not response.is_success:
        raise AgentParkError(f"The server answered {response.status_code} {response.reason_phrase}. Check the address.")
    if "html" not in kind:
        if not any(word in kind for word in _TEXT_TYPES):
            raise AgentParkError(f"That is {kind}, which is not text. Fetch a web page or a text file.")
        return body.decode(response.encoding or "utf-8", "replace")
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    rest = body.split(b"<", MOST_TAGS)[MOST_TAGS:]
    kept = body[: -len(rest[0]) - 1] if rest else body
    page = BeautifulSoup(kept, "html.parser", from_encoding=response.charset_encoding)
    for clutter in page.select("script, style, noscript, template, svg, nav, img[src^='data:']"):
        clutter.extract()
    text = str(MarkdownConverter(heading_style="ATX", escape_underscores=False).convert_soup(page)).strip()
    return f"[The page is too long: this is only its first {MOST_TAGS:,} tags.]\n\n{text}" if rest else text
