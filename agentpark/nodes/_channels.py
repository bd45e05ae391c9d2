"""Nodes that hear from a chat, and write to one."""

from __future__ import annotations

import asyncio
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from agentpark.channels.accounts import open_channel, owners_chat
from agentpark.channels.contract import Channel, ChannelError
from agentpark.channels.sending import Piece, check_file, send_piece, split_text, text_of
from agentpark.core import contract
from agentpark.core.addresses import Address, account_name
from agentpark.core.errors import UsageError
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.nodes._triggers import Trigger

TRIES = 3
LONGEST_WAIT_SECONDS = 60
MOST_PIECES = 50


class ReceiverSettings(contract.Settings):
    channel: str = Field("weixin", description="weixin, telegram, or a plugin's channel.")
    account_id: str | None = Field(None, description="Which of the channel's accounts, if it has several.")
    active: bool = Field(False, description="Of an account's receivers, the one for chats that chose none by /name.")
    auto_start: bool = Field(True, description="Listen as soon as the graph is started.")
    poll_timeout_seconds: int = Field(35, ge=1, le=60, description="How long one poll waits for messages.")

    @property
    def account(self) -> str:
        return account_name(self.channel, self.account_id)

    @model_validator(mode="after")
    def _can_receive(self) -> Self:
        if self.account.partition("/")[0] == "slack":
            raise ValueError("slack only sends. Receive through telegram or weixin")
        return self


class SenderSettings(contract.Settings):
    channel: str | None = Field(None, description="weixin, telegram, slack, or a plugin's; that of the chat if unset.")
    account_id: str | None = Field(None, description="Which of the channel's accounts, if it has several.")
    to_user_id: str | int | None = Field(None, description="The recipient; the chat that started the run if unset.")
    sender_name: str = Field("", max_length=100, description="A name to put before the text.")
    timeout_seconds: float = Field(15, ge=1, le=120, description="How long each call to the service may take.")

    @field_validator("to_user_id")
    @classmethod
    def _names_someone(cls, given: str | int | None) -> str | int | None:
        if isinstance(given, str) and not given.strip():  # it must not fall to whoever wrote last
            raise ValueError("It is empty. Name a recipient, or leave the setting out")
        return given


class ChannelReceiver(Trigger):
    """Starts a run for each message from a paired or listed sender. In a chat, `/name` chooses it by its name."""

    type_id = "channel_receiver_node"
    Settings = ReceiverSettings


class ChannelSender(Node):
    """Sends its input's text and files to a chat, by default the one that started the run, and gives the result."""

    inputs = (1, 1)
    produces = ("data",)
    Settings = SenderSettings

    async def run(self, ctx: Context[SenderSettings]) -> dict[str, Any]:
        channel, chat = _destination(ctx)
        pieces, sent = _pieces(ctx, channel), list(ctx.state.get("sent", ()))
        for piece in pieces[len(sent) :]:  # another try goes on where the last one stopped
            sent.append(await _send(ctx, channel, chat, piece))
            ctx.remember(sent=sent, to=str(Address(channel.account.name, chat)))
            await ctx.committed()
        kind, _, account = channel.account.name.partition("/")
        return {"channel": kind, "account_id": account or "default", "to_user_id": chat, "message_ids": sent}


def _destination(ctx: Context[SenderSettings]) -> tuple[Channel, str]:
    settings, chats = ctx.settings, ctx.store.chats
    own = chats.of_conversation(ctx.run.conversation)
    if "to" in ctx.state:
        account, chat = Address.of(ctx.state["to"])
        return open_channel(ctx.park, account, settings.timeout_seconds), chat
    if settings.channel:
        account = account_name(settings.channel, settings.account_id)
        if own and not settings.account_id and own.account.startswith(f"{account}/"):
            account = own.account
    elif known := own or (settings.to_user_id is None and chats.latest()):
        account = account_name(known.account, settings.account_id)
    else:
        raise UsageError("No chat started this run. Give ChannelSender a `channel` and a `to_user_id`.")
    channel = open_channel(ctx.park, account, settings.timeout_seconds)
    if settings.to_user_id is not None:
        return channel, str(settings.to_user_id).strip()
    if (known := own or chats.latest(account)) and known.account == account:
        return channel, known.chat
    return channel, owners_chat(channel)


def _pieces(ctx: Context[SenderSettings], channel: Channel) -> list[Piece]:
    """All of it is checked before any is sent."""
    text, name = text_of(ctx.input), ctx.settings.sender_name
    text = ctx.park.secrets.mask(f"{name}: {text}" if name and text.strip() else text)
    files = [file for file in ctx.input.files if not file.uri.startswith(("http://", "https://"))]
    for file in files:
        check_file(channel, file)
    pieces: list[Piece] = [*split_text(text, channel.longest_text), *files]
    if not pieces:
        raise UsageError("There is nothing to send: the input has no text and no file. Check the node before this one.")
    if len(pieces) > MOST_PIECES:
        raise UsageError(f"That is {len(pieces)} messages, and the limit is {MOST_PIECES}. Send it as a file.")
    return pieces


async def _send(ctx: Context[SenderSettings], channel: Channel, chat: str, piece: Piece) -> str:
    for attempt in range(TRIES - 1):
        try:
            return await send_piece(channel, chat, piece)
        except ChannelError as error:
            if not error.retryable or error.unsure or error.retry_after > LONGEST_WAIT_SECONDS:
                raise
            ctx.notice(str(error))
            await asyncio.sleep(error.retry_after or 0.5 * 2**attempt)
    return await send_piece(channel, chat, piece)
