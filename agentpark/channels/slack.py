"""Slack, through an incoming webhook or a bot's token. It only sends."""

from __future__ import annotations

from html import escape
from typing import Any

from agentpark.channels.contract import Button, Channel, ChannelError, Recipient, Talk
from agentpark.channels.http import call, refusal

_PASSING = ("ratelimited", "rate_limited", "service_unavailable", "internal_error", "request_timeout")


class Slack(Channel):
    name = "slack"
    token_variables = ("SLACK_BOT_TOKEN", "SLACK_WEBHOOK_URL")

    @property
    def needs_chat(self) -> bool:
        return not self.account.token.startswith(("https://", "http://"))  # a webhook has its own

    async def log_in(self, talk: Talk) -> dict[str, str]:
        token = await talk.ask("An incoming webhook's URL, or a bot token with chat:write", secret=True)
        if not token.startswith(("https://", "http://", "xox")):
            raise ChannelError("That is neither a URL nor a token that begins with xox. Copy it from the app's page.")
        return {"token": token}

    async def send_text(self, to: Recipient, text: str, buttons: list[Button]) -> str:
        # Unescaped, <!channel> would notify everyone, and <url|words> would disguise a link.
        body: dict[str, Any] = {"text": escape(text, quote=False)}
        body |= dict.fromkeys(("mrkdwn", "unfurl_links", "unfurl_media"), False)
        if not self.needs_chat:
            reply = await call(self, "POST", self.account.token, json=body)
            if (reply.status, reply.body.strip()) != (200, b"ok"):
                raise refusal(self, reply, reply.body.decode(errors="replace"))
            return ""
        url = f"{self.account.settings.base_url.rstrip('/') or 'https://slack.com'}/api/chat.postMessage"
        headers = {"Authorization": f"Bearer {self.account.token}"}
        reply = await call(self, "POST", url, json=body | {"channel": to.chat}, headers=headers)
        if not (answer := reply.json() or {}).get("ok"):
            error = refusal(self, reply, answer.get("error"))
            error.retryable |= answer.get("error") in _PASSING
            raise error
        return str(answer["ts"])
