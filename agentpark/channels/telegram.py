"""Telegram's Bot API."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agentpark.channels.contract import Attachment, Button, Channel, ChannelError, Inbound, Recipient, Talk
from agentpark.channels.http import call, refusal
from agentpark.core.message import Resource

LARGEST_PHOTO = 10_000_000
LARGEST_DOWNLOAD = 20 << 20
_FILES = {
    "document": "file",
    "video": "video.mp4",
    "video_note": "video.mp4",
    "audio": "audio.mp3",
    "voice": "voice.ogg",
}
_DATA = ("location", "venue", "contact", "poll")
_ADVICE = {
    401: "The token is wrong. Log in again.",
    403: "The recipient has to write to the bot first, and not block it.",
    404: "The token is wrong. Log in again.",
    409: "Another program polls this bot, or it has a webhook. Stop that, or give this park a bot of its own.",
}


class Telegram(Channel):
    name = "telegram"
    token_variables = ("TELEGRAM_BOT_TOKEN",)
    longest_text = 4096
    largest_file = 50_000_000
    account_gap = 1 / 30

    @property
    def identity(self) -> str:
        return self._token.partition(":")[0]

    def chat_gap(self, chat: str) -> float:
        return 3 if chat.startswith(("-", "@")) else 1  # a group takes 20 a minute

    async def log_in(self, talk: Talk) -> dict[str, str]:
        login = {"token": await talk.ask("The bot's token, from @BotFather", secret=True)}
        bot = await Telegram(replace(self.account, login=login))._call("getMe")
        return login | {"label": f"@{bot.get('username', '')}"}

    async def poll(self, cursor: str, seconds: float) -> tuple[list[Inbound], str]:
        asked = {"timeout": int(seconds), "allowed_updates": ["message", "callback_query"]}
        asked |= {"offset": int(cursor)} if cursor else {}
        updates = await self._call("getUpdates", json=asked, seconds=seconds + self.timeout)
        # An empty reply has confirmed the offset. Keeping it would hide the lower ids that may follow a quiet week.
        cursor = str(max(update["update_id"] for update in updates) + 1) if updates else ""
        return [message for update in updates if (message := _inbound(update))], cursor

    async def download(self, source: Any) -> bytes:
        path = (await self._call("getFile", json={"file_id": source}))["file_path"]
        reply = await call(self, "GET", f"{self._base}/file/bot{self._token}/{path}", largest=LARGEST_DOWNLOAD)
        if reply.status != 200:
            raise refusal(self, reply, "", "Send the file again.")
        return reply.body

    async def send_text(self, to: Recipient, text: str, buttons: list[Button]) -> str:
        # A preview would have Telegram fetch whatever link a model wrote.
        body: dict[str, Any] = {"chat_id": to.chat, "text": text, "link_preview_options": {"is_disabled": True}}
        if row := [{"text": label, "callback_data": reply} for label, reply in buttons if len(reply.encode()) <= 64]:
            body["reply_markup"] = {"inline_keyboard": [row]}
        return str((await self._call("sendMessage", json=body))["message_id"])

    async def send_file(self, to: Recipient, file: Resource) -> str:
        if file.mime in ("image/jpeg", "image/png", "image/webp") and file.path.stat().st_size <= LARGEST_PHOTO:
            try:
                return await self._upload("photo", to, file)
            except ChannelError as error:
                if error.retryable:  # else its shape may be one that only a document can have
                    raise
        return await self._upload("document", to, file)

    async def acknowledge(self, press: Any, text: str, *, settled: bool) -> None:
        with suppress(ChannelError):  # a press that waited for the service is too old to be answered
            await self._call("answerCallbackQuery", json={"callback_query_id": press["id"], "text": text[:200]})
        if settled:
            await self._call("editMessageReplyMarkup", json={key: press[key] for key in ("chat_id", "message_id")})

    async def _upload(self, kind: str, to: Recipient, file: Resource) -> str:
        with file.path.open("rb") as content:
            files = {kind: (file.name or file.path.name, content)}
            return str((await self._call(f"send{kind.title()}", data={"chat_id": to.chat}, files=files))["message_id"])

    @property
    def _base(self) -> str:
        return self.account.settings.base_url.rstrip("/") or "https://api.telegram.org"

    @property
    def _token(self) -> str:
        if not re.fullmatch(r"\d+:[\w-]+", token := self.account.token, re.ASCII):
            raise ChannelError("That is not a Telegram token, which looks like 123456:ABC. Copy it from @BotFather.")
        return token

    async def _call(self, method: str, **request: Any) -> Any:
        reply = await call(self, "POST", f"{self._base}/bot{self._token}/{method}", **request)
        body = reply.json() or {}
        if body.get("ok"):
            return body["result"]
        hints, advice = body.get("parameters") or {}, _ADVICE.get(reply.status, "")
        if moved := hints.get("migrate_to_chat_id"):
            advice = f"The group's id is now {moved}. Use that."
        raise refusal(self, reply, body.get("description"), advice, hints.get("retry_after", 0))


def _inbound(update: dict[str, Any]) -> Inbound | None:
    press = update.get("callback_query")
    message = (press or update).get("message") or {}
    sender = (press or message).get("from")
    if not (sender and message):
        return None
    chat = message["chat"]["id"]
    known = {
        "id": update["update_id"],
        "chat": chat,
        "sender": sender["id"],
        "sender_name": sender.get("first_name", ""),
    }
    if press:
        place = {"id": press["id"], "chat_id": chat, "message_id": message["message_id"]}
        return Inbound(**known, text=press.get("data", ""), press=place)
    files = [
        Attachment(message[kind].get("file_name") or name, message[kind]["file_id"])
        for kind, name in _FILES.items()
        if kind in message
    ]
    files += [Attachment("photo.jpg", largest["file_id"]) for largest in message.get("photo", [])[-1:]]
    text = message.get("text") or message.get("caption") or message.get("sticker", {}).get("emoji", "")
    data = {kind: message[kind] for kind in _DATA if kind in message}
    return Inbound(**known, text=text, data=data or None, attachments=files) if text or data or files else None
