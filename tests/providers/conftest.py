import asyncio

import pytest

from agentpark.providers import ChatRequest, Turn, choose_provider
from tests.providers.turns import user


@pytest.fixture
def loop():
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture
def ask(park, loop):
    def ask(*turns, provider=None, on_delta=None, **options):
        request = ChatRequest([turn if isinstance(turn, Turn) else user(turn) for turn in turns], **options)
        return loop.run(choose_provider(park, provider).provider.complete(request, on_delta))

    return ask
