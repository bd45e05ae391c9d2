"""The text that a running step streams. It reaches the journal in batches, and leaves it when the result holds it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from zlib import crc32

from agentpark.core.contract import RESULT
from agentpark.core.message import Message

if TYPE_CHECKING:
    from agentpark.engine.execution import Execution


def text_of_channel(outputs: dict[str, Message], channel: str) -> str:
    """Where a finished step keeps what it streamed: its result, the port of that name, or the result's meta."""
    message = outputs.get(RESULT if channel == "text" else channel)
    return message.text if message else str(outputs[RESULT].meta.get(channel, "")) if RESULT in outputs else ""


@dataclass(slots=True)
class _Channel:
    unsent: list[str] = field(default_factory=list)
    length: int = 0  # of the masked text that was sent
    checksum: int = 0
    first_seq: int = 0


class Streams:
    def __init__(self, execution: Execution, path: str) -> None:
        self._execution = execution
        self._path = path
        self._channels: dict[str, _Channel] = {}

    def add(self, text: str, name: str) -> None:
        channel = self._channels.get(name) or self._channels.setdefault(name, _Channel())
        channel.unsent.append(text)
        self._execution.journal.send_later(self)

    def send(self, *, last: bool = False) -> None:
        execution = self._execution
        for name, channel in self._channels.items():
            text = execution.store.payloads.clean("".join(channel.unsent))
            # A secret may be split between chunks, so what could be its start is held back.
            keep = len(text) if last else len(text) - execution.store.park.secrets.unfinished_tail(text)
            text, channel.unsent = text[:keep], [text[keep:]]
            if text:
                seq = execution.emit("text", self._path, name, text, channel.length)
                channel.first_seq = channel.first_seq or seq
                channel.length += len(text)
                channel.checksum = crc32(text.encode(), channel.checksum)

    def restart(self) -> None:
        """A retry begins, so what was streamed no longer counts."""
        for name, channel in self._channels.items():
            if channel.length:
                self._execution.emit("text", self._path, name, "", 0)
            self._channels[name] = _Channel(first_seq=channel.first_seq)

    def close(self, outputs: dict[str, Message] | None) -> str:
        """End the streams, and name the channels whose whole text readers are to take from the outputs."""
        execution, clean = self._execution, self._execution.store.payloads.clean
        held = []
        for name, channel in list(self._channels.items()):
            streamed = crc32(clean("".join(channel.unsent)).encode(), channel.checksum)
            if outputs and streamed == crc32(clean(text_of_channel(outputs, name)).encode()):
                held.append(name)
                del self._channels[name]
                if channel.first_seq and not execution.frozen:
                    execution.journal.dropped_text.append((execution.record.key, channel.first_seq, self._path, name))
        self.send(last=True)
        self._channels = {}
        return " ".join(held)
