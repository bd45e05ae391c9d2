"""What the routes share while the server runs, and the parameters that give it to them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Query
from starlette.requests import HTTPConnection

from agentpark.core.park import Park
from agentpark.service.host import Host
from agentpark.sidecar.auth import Auth
from agentpark.sidecar.channel_logins import ChannelLogin
from agentpark.sidecar.children import Children
from agentpark.sidecar.limits import RateLimit
from agentpark.sidecar.proxy import new_client
from agentpark.sidecar.pulse import Pulse
from agentpark.sidecar.sse import Topics
from agentpark.store import Store

if TYPE_CHECKING:
    from agentpark.mcp_server.http import McpOverHttp

PREFIX_HEADER = "x-forwarded-prefix"


class Sidecar:
    def __init__(self, park: Park, address: str, restart: Callable[[], None]) -> None:
        self.park = park
        self.address = address  # the one to give another device
        self.restart = restart
        self.store = Store.of(park)
        self.host = Host(park)
        self.auth = Auth(park)
        self.pulse = Pulse(self.store)
        self.topics = Topics(self.pulse, park.secrets)
        self.children = Children(park)
        self.client = new_client()
        self.visits = RateLimit()
        self.mcp: McpOverHttp | None = None  # from its first client on
        self.channel_logins: dict[str, ChannelLogin] = {}


async def _sidecar(connection: HTTPConnection) -> Sidecar:
    sidecar: Sidecar = connection.app.state.sidecar
    return sidecar


async def _park(connection: HTTPConnection) -> Park:
    return (await _sidecar(connection)).park


async def _prefix(connection: HTTPConnection) -> str:
    given = connection.headers.get(PREFIX_HEADER, "")
    return given if re.fullmatch(r"/pcs/[\w%-]+", given) else ""


Here = Annotated[Sidecar, Depends(_sidecar)]
ThePark = Annotated[Park, Depends(_park)]
Prefix = Annotated[str, Depends(_prefix)]  # what goes before a URL of ours, for a page that another PC serves
Conversation = Annotated[str, Query(min_length=1, max_length=200, description="The owner's is `main`.")]
