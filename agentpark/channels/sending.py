"""Sends a message in pieces that the service takes, at a pace that it allows."""

from __future__ import annotations

import asyncio

from agentpark.channels.contract import Button, Channel, ChannelError, Recipient
from agentpark.core.addresses import Address
from agentpark.core.confine import confine
from agentpark.core.message import Message, Resource, Text
from agentpark.store import Store

Piece = str | Resource


def split_text(text: str, longest: int) -> list[str]:
    """Pieces of at most `longest` UTF-16 units, cut after a paragraph, line, sentence or word where one is near."""
    pieces, start = [], 0
    while start < len(text):
        piece = (
            text[start : start + longest].encode("utf-16-le", "replace")[: 2 * longest].decode("utf-16-le", "ignore")
        )
        if start + len(piece) < len(text):
            ends = (piece.rfind(mark, len(piece) // 2) + len(mark) for mark in ("\n\n", "\n", "。", ". ", " "))
            piece = piece[: next((end for end in ends if end > len(piece) // 2 + 1), len(piece))]
        pieces.append(piece)
        start += len(piece)
    return [piece for piece in pieces if piece.strip()]


def text_of(message: Message) -> str:
    """Its text, else its data, and its links. Never the paths of its files."""
    has_data = message.data_part and not message.only_lists_files
    said = message.text if has_data or any(isinstance(part, Text) for part in message.parts) else ""
    links = [file.uri for file in message.files if file.uri.startswith(("http://", "https://"))]
    return "\n".join(filter(None, [said, *(link for link in links if link not in said)]))


def check_file(channel: Channel, file: Resource) -> None:
    name = file.name or "A file"
    if not channel.can("send_file"):
        raise ChannelError(f"{channel.name} cannot send files, such as {name}. Send only the `.text`.")
    path = file.path.resolve()
    confine(channel.account.park, path.parent, path.name)
    if not path.is_file():
        raise ChannelError(f"{name} is not there any more. Make it again.")
    if not 0 < path.stat().st_size <= channel.largest_file:
        raise ChannelError(f"{name} is empty or over {channel.largest_file // 10**6} MB. Send a link to it.")


async def send_piece(channel: Channel, chat: str, piece: Piece, buttons: list[Button] | None = None) -> str:
    """Wait for the chat's turn, send, and give the message's id."""
    account = channel.account
    chats, address, pace = Store.of(account.park).chats, Address(account.name, chat), account.settings.pace_seconds
    gaps = (channel.chat_gap(chat), channel.account_gap) if pace is None else (pace, min(pace, channel.account_gap))
    for lane, gap in zip((str(address), account.name), gaps, strict=True):
        while gap and (seconds := chats.wait_for_turn(lane, gap)):
            await asyncio.sleep(seconds)
    known = chats.find(address)
    to = Recipient(chat, known.context if known else "")
    return await (
        channel.send_text(to, piece, buttons or []) if isinstance(piece, str) else channel.send_file(to, piece)
    )
