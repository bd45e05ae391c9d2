import asyncio
import shutil
from pathlib import Path

import pytest

from agentpark.core.errors import UsageError
from agentpark.core.message import Message
from agentpark.providers import ChatRequest, Turn, choose_provider, provider_files
from agentpark.providers.config import READY
from agentpark.testing import ScriptedModel

DEMO = 'type = "openai"\nbase_url = "http://127.0.0.1:8080/v1"\nmodel = "m"\n'


def ship(park):
    shutil.copytree(Path(__file__).parents[2] / "providers", park.providers, dirs_exist_ok=True)


def chosen(park, name=None):
    provider, reason = choose_provider(park, name)
    assert f"'{provider.id}'" in reason
    return provider.id, reason.partition("because ")[2]


def test_the_shipped_files_match_the_built_in_providers(park):
    ship(park)
    assert provider_files(park) == READY


@pytest.mark.parametrize("with_files", [True, False])
def test_the_order_of_choice(park, monkeypatch, with_files):
    ship(park) if with_files else park.providers.rmdir()
    assert chosen(park) == ("local", "no other provider is set up.")
    (park.root / ".env").write_text("DEEPSEEK_API_KEY=from-the-file\n")
    assert chosen(park) == ("deepseek", "DEEPSEEK_API_KEY is set.")
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    assert chosen(park)[0] == "openai"
    park.providers.mkdir(exist_ok=True)
    (park.providers / "zdemo.toml").write_text(DEMO)
    assert chosen(park) == ("zdemo", "providers/zdemo.toml sets it up.")
    (park.root / "agentpark.toml").write_text('default_provider = "ollama"')
    assert chosen(park)[0] == "ollama"
    assert chosen(park, "local")[0] == "local"


def test_an_edited_ready_file_wins_over_a_key_variable(park, monkeypatch):
    ship(park)
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    (park.providers / "ollama.toml").write_text(DEMO)
    assert chosen(park)[0] == "ollama"


@pytest.mark.parametrize("key", [None, "gateway-key"])
def test_openai_base_url_is_honoured(park, monkeypatch, key):
    with ScriptedModel(api_key=key) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.base_url + "/")
        monkeypatch.setenv("OPENAI_MODEL", "theirs")
        monkeypatch.setenv("OPENAI_API_KEY", key or "")
        provider = choose_provider(park).provider
        assert provider.config.base_url == model.base_url
        reply = asyncio.run(provider.complete(ChatRequest([Turn("user", Message.of("hi"))])))
    assert (reply.message.text, model.requests[0].body["model"]) == ("hi", "theirs")


def test_a_provider_is_kept_until_its_file_changes(park):
    path = park.providers / "demo.toml"
    path.write_bytes(b"\xef\xbb\xbf" + DEMO.replace("\n", "\r\n").replace("openai", "OpenAI").encode())
    assert choose_provider(park).provider is choose_provider(park).provider
    path.write_text(DEMO.replace('"m"', '"other"'))
    assert choose_provider(park).provider.model == "other"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (DEMO + 'api_key = "sk-hush"', "Put the key in the park's .env"),
        (DEMO + 'api_key_env = "sk-hush"', "not the key itself"),
        (DEMO.replace("//", "//me:sk-hush@"), "no password"),
        (DEMO.replace("model", "modle"), "Did you mean 'model'"),
        (DEMO.replace("openai", "opnai"), "Did you mean 'openai'"),
        (DEMO.replace("http://", ""), "full address"),
        (DEMO + 'api_key_env = "UNSET_API_KEY"', "UNSET_API_KEY"),
        ('type = "openai"', "names no model"),
        ("model = ", "not valid TOML"),
    ],
)
def test_a_bad_file_is_explained_and_harms_no_other(park, text, said):
    (park.providers / "bad.toml").write_text(text)
    (park.providers / "good.toml").write_text(DEMO)
    with pytest.raises(UsageError, match=said) as caught:
        choose_provider(park, "bad")
    name, reason = chosen(park)
    assert name == "good" and said in reason
    assert "sk-hush" not in reason + str(caught.value)


def test_an_unknown_name_gets_the_nearest(park):
    with pytest.raises(UsageError, match="Did you mean 'deepseek'"):
        choose_provider(park, "deepsek")
