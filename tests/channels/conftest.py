import pytest

from agentpark.channels import courier
from agentpark.channels.accounts import save_login
from agentpark.service import listening
from tests.channels.chatting import add_settings
from tests.channels.services import Slack, Telegram, Weixin


@pytest.fixture(autouse=True)
def quick_and_alone(park, monkeypatch):
    """Short waits, no token from outside, and no courier left over for the next test."""
    for name in ("TELEGRAM_BOT_TOKEN", "SLACK_BOT_TOKEN", "SLACK_WEBHOOK_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(courier, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(courier, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(listening, "LOOK_SECONDS", 0.02)
    monkeypatch.setattr(listening, "RETRY_SECONDS", (0.02,))
    yield
    if thread := courier._threads.get(park):
        monkeypatch.setattr(courier, "GIVE_UP_SECONDS", 0)  # its servers have gone
        thread.join(30)
        assert not thread.is_alive()


@pytest.fixture
def telegram(park):
    """1 is an approver, 2 and 3 may start runs, and all others are strangers."""
    with Telegram() as server:
        (park.root / ".env").write_text(f"TELEGRAM_BOT_TOKEN={server.token}\n")
        add_settings(park, "channels.telegram", base_url=server.url, allow=[2, 3], approvers=[1], pace_seconds=0)
        yield server


@pytest.fixture
def weixin(park):
    """Not logged in yet."""
    with Weixin() as server:
        add_settings(park, "channels.weixin", base_url=server.url, pace_seconds=0)
        add_settings(park, "channels.weixin.options", cdn_url=f"{server.url}/c2c")
        yield server


@pytest.fixture
def slack(park):
    """`slack` is a bot, and `slack/hook` a webhook."""
    with Slack() as server:
        save_login(park, "slack", {"token": server.token})
        save_login(park, "slack/hook", {"token": server.webhook})
        add_settings(park, "channels.slack", base_url=server.url, pace_seconds=0)
        add_settings(park, 'channels."slack/hook"', pace_seconds=0)
        yield server
