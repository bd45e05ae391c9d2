"""The provider that speaks Chat Completions, to a remote service or to the embedded local server."""

from __future__ import annotations

import asyncio

from agentpark.core.errors import ProviderError
from agentpark.core.park import Park
from agentpark.providers.chat import ChatRequest, OnDelta, Reply
from agentpark.providers.completions.body import BodyWriter
from agentpark.providers.completions.client import Client, Endpoint, connect
from agentpark.providers.completions.stream import StreamReader
from agentpark.providers.config import BASE_URLS, ProviderConfig


class ChatCompletions:
    def __init__(self, id: str, config: ProviderConfig, park: Park) -> None:
        self.id = id
        self.model = config.model or "the starter model"
        self.config = config
        self._park = park
        self._writer = BodyWriter(id, config)
        self._client: Client | None = None

    async def complete(self, request: ChatRequest, on_delta: OnDelta | None = None) -> Reply:
        base_url, key, model = await self._server(on_delta)
        if self._writer.reads_files(request):
            body = await asyncio.to_thread(self._writer.write, request, model)
        else:
            body = self._writer.write(request, model)
        config = self.config
        endpoint = Endpoint(self.id, base_url, key, config.api_key_env, config.timeout, asyncio.get_running_loop())
        if self._client is None or self._client.endpoint != endpoint:
            self._client = await asyncio.to_thread(connect, endpoint)
        reader = StreamReader(self.id, on_delta)
        try:
            await self._client.stream(body, reader)
        except ProviderError as error:
            error.args = (self._park.secrets.mask(str(error)),)  # some services quote the key that they refuse
            raise
        return reader.reply(free=config.type == "local")

    async def _server(self, on_delta: OnDelta | None) -> tuple[str, str, str]:
        """The address, the key and the model's name."""
        config = self.config
        if config.type != "local":
            return config.base_url or BASE_URLS[config.type], self._key(), self.model
        from agentpark.providers.local import local_server

        def report(notice: str) -> None:
            if on_delta:
                on_delta(notice, "notice")

        server = await local_server(config.model, self._park.root, report)
        return server.base_url, server.api_key, server.model

    def _key(self) -> str:
        variable = self.config.api_key_env
        if not variable:
            return ""
        key = (self._park.secrets.get(variable) or "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ProviderError(f"{variable} is empty or holds characters that no key has. Paste the key again.")
        return key
