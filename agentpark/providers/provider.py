"""A provider: its checks, limit, fallbacks and price, around whichever protocol it speaks."""

from __future__ import annotations

import asyncio
import mimetypes
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from hashlib import blake2b
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from agentpark.core.errors import AgentParkError, ProviderError, UsageError
from agentpark.core.files import write_atomically
from agentpark.core.message import Resource
from agentpark.core.park import Park
from agentpark.providers.abilities import CHAT_MODES
from agentpark.providers.attachments import CannotTake
from agentpark.providers.chat import ChatRequest, OnDelta, Reply, Turn
from agentpark.providers.clients import Client, Endpoint, GeminiClient, connect
from agentpark.providers.completions.body import CompletionsWriter
from agentpark.providers.config import ProviderConfig
from agentpark.providers.failures import AccountSpent
from agentpark.providers.gemini import GeminiWriter
from agentpark.providers.messages import MessagesWriter
from agentpark.providers.prices import Tariff, cost_of, tariff_of
from agentpark.providers.reader import Reader
from agentpark.providers.responses import ResponsesWriter
from agentpark.providers.schemas import adapted_tools
from agentpark.providers.writer import Writer

MOST_PAUSES = 10  # of one reply, while the service searches
_WRITERS: dict[str, type[Writer]] = {
    "chat": CompletionsWriter,
    "responses": ResponsesWriter,
    "anthropic": MessagesWriter,
    "gemini": GeminiWriter,
}


class Peers(Protocol):
    """The park's other providers."""

    def named(self, name: str) -> Service: ...

    def offer(self, needs: Sequence[str]) -> str: ...


class Service:
    def __init__(self, id: str, config: ProviderConfig, park: Park, peers: Peers) -> None:
        self.id = id
        self.model = config.model or ("the starter model" if config.type == "local" else config.type)
        self.config = config
        self._park = park
        self._peers = peers
        self._writer = _WRITERS[config.abilities.api](id, config)
        # Doubao searches only through Responses.
        self._search_writer = ResponsesWriter(id, config) if config.abilities.vendor == "doubao" else self._writer
        self._client: Client | GeminiClient | None = None
        self._tariff: Tariff | None = None
        self._slots: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()

    def require(self, needs: tuple[str, ...]) -> None:
        """Raise unless it has these modes and features."""
        if lacking := self.config.abilities.lacking(needs):
            raise UsageError(f"Provider '{self.id}' has no {' and no '.join(lacking)}. {self._peers.offer(needs)}")

    def slot(self) -> AbstractAsyncContextManager[Any]:
        """Hold this during a call, to keep within the provider's `concurrency`."""
        if self.config.concurrency is None:
            return nullcontext()
        return self._slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(self.config.concurrency))

    def key(self) -> str:
        variable = self.config.api_key_env
        if not variable:
            return ""
        key = (self._park.secrets.get(variable) or "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ProviderError(f"{variable} is empty or holds characters that no key has. Paste the key again.")
        return key

    async def complete(self, request: ChatRequest, on_delta: OnDelta | None = None) -> Reply:
        if not self.config.fallback:
            return await self.attempt(request, on_delta)
        channels: set[str] = set()

        def watch(text: str, channel: Any) -> None:
            channels.add(channel)
            if on_delta:
                on_delta(text, channel)

        try:
            return await self.attempt(request, watch)
        except ProviderError as error:
            if not (error.retryable or isinstance(error, AccountSpent)):
                raise
            for name in self.config.fallback:
                if "text" in channels:  # a second answer must not run on from half of the first
                    break
                try:
                    watch(f"{error} Falling back to provider '{name}'.", "notice")
                    return await self._peers.named(name).attempt(request, watch)
                except AgentParkError as second:
                    watch(f"The fallback '{name}' did not help. {second}", "notice")
            raise

    async def attempt(self, request: ChatRequest, on_delta: OnDelta | None = None) -> Reply:
        """One call of this provider, without its fallbacks."""
        self.require(request.needs)
        if request.mode not in CHAT_MODES:
            raise UsageError(f"A chat cannot run in the mode '{request.mode}'. Use that mode's own node.")
        writer = self._search_writer if request.web_search else self._writer
        reader = writer.reader(self.id, on_delta, writer.origin)
        try:
            async with self.slot():
                await self._converse(request, writer, reader, on_delta)
        except ProviderError as error:
            error.args = (self._park.secrets.mask(str(error)),)  # some services quote the key that they refuse
            raise
        except CannotTake as error:
            raise UsageError(f"{error} {self._peers.offer([error.feature])}") from None
        files = await asyncio.to_thread(self._save, reader.images) if reader.images else ()
        return replace(reader.reply(files, self._cost(reader)), model=self.model)

    async def models(self) -> list[dict[str, Any]]:
        """The service's own list of models, each with an `id`."""
        client, _ = await self._connect(None)
        return await client.models()

    async def _converse(self, request: ChatRequest, writer: Writer, reader: Reader, on_delta: OnDelta | None) -> None:
        client, model = await self._connect(on_delta)
        tools = adapted_tools(request.tools, writer.vendor, on_delta)
        turns = request.turns
        for _ in range(MOST_PAUSES):
            if writer.reads_files(request):
                body = await asyncio.to_thread(writer.write, request, model, tools)
            else:
                body = writer.write(request, model, tools)
            await client.stream(writer.path, body, reader)
            if reader.finish_reason != "pause_turn":
                return
            request = replace(request, turns=[*turns, Turn("assistant", reader.reply().message)])
            reader.done, reader.finish_reason = False, ""
        raise ProviderError(f"Provider '{self.id}' was still searching after {MOST_PAUSES} rounds. Ask for less.")

    async def _connect(self, on_delta: OnDelta | None) -> tuple[Client | GeminiClient, str]:
        config = self.config
        url, key, model = (
            await self._start(on_delta) if config.type == "local" else (config.url, self.key(), self.model)
        )
        loop = asyncio.get_running_loop()
        endpoint = Endpoint(self.id, config.abilities.api, url, key, config.api_key_env, config.timeout, loop)
        client = self._client
        if client is None or client.endpoint != endpoint:
            client = await asyncio.to_thread(connect, endpoint)
            self._tariff = None if config.type == "local" else await asyncio.to_thread(tariff_of, config)
            self._client = client
        return client, model

    async def _start(self, on_delta: OnDelta | None) -> tuple[str, str, str]:
        from agentpark.providers.local import local_server

        def report(notice: str) -> None:
            if on_delta:
                on_delta(notice, "notice")

        server = await local_server(self.config.model, self._park.root, report)
        return server.base_url, server.api_key, server.model

    def _cost(self, reader: Reader) -> float | None:
        if self.config.type == "local":
            return 0.0
        if reader.billed is not None and not self.config.price:
            return reader.billed
        return cost_of(reader.tokens, self._tariff)

    def _save(self, images: list[tuple[str, bytes]]) -> list[Resource]:
        files = []
        for mime, content in images:
            name = blake2b(content, digest_size=8).hexdigest() + (mimetypes.guess_extension(mime) or ".bin")
            write_atomically(path := self._park.memories / "generated" / name, content)
            files.append(Resource(str(path), "audio" if mime.startswith("audio/") else "image", mime, name))
        return files
