"""What must not reach a model's vendor, a child process or the journal."""

import sys

import pytest

from agentpark import Agent, ConsoleCommand, SaveFile
from agentpark.core.jsonio import dumps, loads
from agentpark.core.message import Message, Meta, Text
from agentpark.testing import Say


def test_only_the_users_own_meta_is_sent(park, scripted):
    model = scripted([Say("One.", thinking="hush"), "Two.", "Three."])
    saved = SaveFile(Agent(Message(Text("Hi"), Meta({"path": "north"}))), file_path="out")
    Agent(saved, name="chat")
    Agent("Again", name="chat")  # from memory
    assert model.requests[0].text == 'Hi\n\n<meta>{"path":"north"}</meta>'
    assert not any(word in str(model.requests[n].body) for n in (1, 2) for word in ("meta", "hush", str(park.root)))


def test_a_child_gets_no_providers_key_whatever_its_name(park, scripted, monkeypatch):
    scripted()
    for name in ("USED_TOKEN", "IDLE_CREDENTIAL"):
        monkeypatch.setenv(name, "key-of-a-provider")
        (park.providers / f"{name}.toml").write_text(f"api_key_env = '{name}'")
    monkeypatch.setenv("DEPLOY_TOKEN", "for-commands")
    park.secrets.get("USED_TOKEN")
    names = ConsoleCommand(command=f'"{sys.executable}" -S -c "import os; print(*os.environ)"').text.split()
    assert {"USED_TOKEN", "IDLE_CREDENTIAL", "DEPLOY_TOKEN"} & set(names) == {"DEPLOY_TOKEN"}


@pytest.mark.parametrize(
    ("line", "text", "masked"),
    [
        ("DB_PASSWORD=hunter2", "mysql -phunter2", "mysql -p*"),
        ("DB_PASSWORD=admin", "administrator\nadmin", "administrator\n*"),
        ("DOOR_PIN=4821", "4821, not 14821, 0.4821 or ab4821cd", "*, not 14821, 0.4821 or ab4821cd"),
        ("DEMO_API_KEY=sk-1a2", "key=sk-1a2", "key=*"),
        ("DEMO_API_KEY=test", "a test", "a test"),
        ("MAX_TOKEN=4096", "4096", "4096"),
        ("ASK_PASSWORD=true", "true", "true"),
        ("OPENAI_MODEL=gpt-5", "gpt-5", "gpt-5"),
    ],
)
def test_short_secrets_are_masked_and_ordinary_text_is_not(park, line, text, masked):
    (park.root / ".env").write_text(line)
    park.secrets.get(name := line.partition("=")[0])
    stored = park.secrets.mask_json(dumps(text))
    assert park.secrets.mask(text) == loads(stored) == masked.replace("*", f"‹secret {name}›")
    assert loads(park.secrets.unmask_json(stored)) == text
