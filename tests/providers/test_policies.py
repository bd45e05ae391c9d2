"""Modes, limits, fallbacks and prices."""

import asyncio
import threading

import pytest

from agentpark import Agent
from agentpark.core.errors import ProviderError, UsageError
from agentpark.providers import ChatRequest, choose_provider
from agentpark.providers.config import READY
from agentpark.providers.prices import cost_of, tariff_of
from agentpark.testing import Call, Fail, Raw, Say
from tests.providers.turns import user
from tests.providers.vendors import Anthropic, Compatible, Gemini


def test_what_is_lacking_fails_before_any_call_and_names_who_has_it(park, ask):
    with Compatible([]) as model:
        model.install()
        with pytest.raises(UsageError, match=r"no web_search.*anthropic \(set ANTHROPIC_API_KEY\)"):
            ask("hi", web_search=True)
        with pytest.raises(UsageError, match=r"no model_generation.*hyper3d"):
            choose_provider(park, "vendor", mode="model_generation")


def test_the_choice_follows_the_mode(park):
    (park.root / ".env").write_text("HYPER3D_API_KEY=dummy-one\nDASHSCOPE_API_KEY=dummy-two\n")
    assert choose_provider(park).provider.id == "local"
    (park.root / "agentpark.toml").write_text('default_provider = "local"')
    assert choose_provider(park, mode="model_generation").provider.id == "hyper3d"
    with pytest.raises(UsageError, match=r"doubao \(set ARK_API_KEY\)"):
        choose_provider(park, mode="video_generation")
    (park.providers / "own.toml").write_text('base_url = "http://127.0.0.1:8080"\nmodel = "m"\nmodes = ["GUIAgent"]')
    assert choose_provider(park, mode="gui_agent").provider.id == "own"
    with pytest.raises(UsageError, match="no chat"):
        choose_provider(park, "own")


def test_openai_speaks_responses_unless_it_has_another_address():
    assert READY["openai"].abilities.api == "responses"
    assert READY["openai"].changed(base_url="http://127.0.0.1:8080/v1").abilities.api == "chat"


def test_concurrency_is_limited(park, loop):
    gate = threading.Event()

    async def main(model):
        provider = choose_provider(park).provider
        calls = asyncio.gather(*(provider.complete(ChatRequest([user("hi")])) for _ in range(6)))
        await asyncio.to_thread(model.wait_for_requests, 2)
        gate.set()
        await calls
        assert (len(model.requests), len(model._connections)) == (6, 2)

    with Compatible(lambda _: Say("x", gate=gate)) as model:
        model.install(more="concurrency = 2")
        loop.run(main(model))


@pytest.mark.parametrize("failure", [Fail(503), Fail(429, code="insufficient_quota")])
def test_a_fallback_answers_and_is_announced(ask, failure):
    notices = []
    with Compatible([failure]) as first, Anthropic(["hello"]) as second:
        first.install(more='fallback = ["missing", "second"]')
        second.install(id="second", more='fallback = ["vendor"]')
        reply = ask("hi", provider="vendor", on_delta=lambda text, channel: notices.append(text))
    assert (reply.message.text, reply.provider) == ("hello", "second")
    assert "Falling back to provider 'second'" in notices[-2]


@pytest.mark.parametrize("failure", [Fail(400), Fail(401), Say("half", cut=True)])
def test_no_fallback_after_a_refusal_or_half_an_answer(ask, failure):
    with Compatible([failure]) as first, Anthropic([]) as second, pytest.raises(ProviderError):
        first.install(more='fallback = "second"')
        second.install(id="second")
        ask("hi", provider="vendor")


def test_listed_prices_count_the_cache_and_unknown_is_not_zero(ask):
    no_usage = Raw([{"choices": [{"delta": {"content": "x"}, "finish_reason": "stop"}]}])
    with Compatible([Say("x", tokens=(1000, 100), cached=800), no_usage, "x"]) as model:
        model.install(model="gpt-4o")
        assert ask("hi").usage.cost == pytest.approx((200 * 2.5 + 800 * 1.25 + 100 * 10) / 1e6)
        assert ask("hi").usage.cost is None
        model.install(model="gpt-99-unheard-of")
        assert ask("hi").usage.cost is None


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "deepseek", "zhipu"])
def test_the_ready_models_are_priced(name):
    tokens, tariff = {"input_tokens": 1000, "output_tokens": 10}, tariff_of(READY[name])
    assert 0 < cost_of(tokens | {"cache_read_tokens": 900}, tariff) < cost_of(tokens, tariff)


def test_an_agent_searches_thinks_and_draws():
    def note():
        return "noted"

    searched = Say(calls=[Call("note")], citations={"https://example.com": "Moons"})
    with Gemini([searched, "Two.", Say(images=[b"png"])]) as model:
        model.install()
        found = Agent("Moons?", tools=[note], web_search=True, thinking=True, reasoning_effort="Low")
        assert (found.text, found.files[0].uri) == ("Two.", "https://example.com")
        assert Agent("Draw them.", mode="imagechat").files[0].path.read_bytes() == b"png"
    assert "googleSearch" in str(model.requests[0].body) and "LOW" in str(model.requests[0].body)


def test_an_option_that_geminis_sdk_does_not_know_is_named(ask):
    with Gemini([]) as model, pytest.raises(UsageError, match=r"nonsense.*extra_body"):
        model.install(more="extra_body = { config = { nonsense = 1 } }")
        ask("hi")
