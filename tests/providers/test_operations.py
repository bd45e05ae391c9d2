import io
import json
import os

import pytest

from agentpark.cli import main
from agentpark.core.errors import AgentParkError
from agentpark.service.providers import add_provider, change_provider, list_providers, remove_provider
from agentpark.testing import ScriptedModel

DEMO = {"base_url": "http://127.0.0.1:8080/v1", "model": "m"}


@pytest.mark.parametrize("before", [b"OTHER=kept", b"\xef\xbb\xbfDEMO_API_KEY=\r\nOTHER=kept\r\n"])
def test_a_key_goes_into_env_and_never_comes_back(park, before):
    (env := park.root / ".env").write_bytes(before)
    added = add_provider(park, "demo", DEMO, key=" dummy-key-#1\n")
    assert (park.secrets.get("DEMO_API_KEY"), park.secrets.get("OTHER")) == ("dummy-key-#1", "kept")
    assert os.name == "nt" or env.stat().st_mode & 0o777 == 0o600
    assert "dummy-key" not in f"{added}{list_providers(park)}{(park.providers / 'demo.toml').read_text()}"


def test_a_new_provider_does_not_share_a_ready_ones_key(park):
    assert add_provider(park, "openai", DEMO, key="dummy-key")["settings"]["api_key_env"] == "OPENAI_2_API_KEY"
    assert "api_key_env" not in add_provider(park, "gemini", DEMO)["settings"]


def test_change_keeps_comments_and_remove_deletes(park):
    (path := park.providers / "demo.toml").write_text(
        '# mine\nmodel = "m"\ntimeout = 5\n[price]\ninput = 1\noutput = 2\n'
    )
    changed = change_provider(park, "demo", DEMO | {"timeout": None})
    assert changed["settings"] == DEMO | {"price": {"input": 1, "output": 2}} and "# mine" in path.read_text()
    remove_provider(park, "demo")
    assert not path.exists()


@pytest.mark.parametrize(
    ("id", "settings", "key"),
    [("../x", DEMO, None), ("DEMO", DEMO, None), ("x", DEMO | {"api_key": "k"}, "dummy-key"), ("x", DEMO, "a\nB=c")],
)
def test_bad_input_writes_nothing(park, id, settings, key):
    add_provider(park, "demo", DEMO)
    before = sorted(park.root.rglob("*"))
    with pytest.raises(AgentParkError):
        add_provider(park, id, settings, key=key)
    assert sorted(park.root.rglob("*")) == before


def test_the_commands(capsys, monkeypatch):
    with ScriptedModel(api_key="dummy-key") as model:
        assert main(["providers", "add", "demo", "--base-url", model.base_url, "--model", "scripted"]) == 0
        assert main(["providers", "test", "demo"]) == 1
        monkeypatch.setattr("sys.stdin", io.StringIO("dummy-key\n"))
        assert main(["providers", "add", "demo", "--key"]) == 0
        assert main(["providers", "test", "demo"]) == main(["providers", "list"]) == 0
    printed = capsys.readouterr().out
    assert "did not call the tool" in printed and "answered on" in printed and "dummy-key" not in printed
    assert main(["providers", "list", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[-1]["test"]["models"] == ["scripted"]
