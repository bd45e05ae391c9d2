"""Decides what one message from a chat is: a pairing, an answer, the choice of a receiver, or a run's input."""

from __future__ import annotations

import asyncio
import re
from dataclasses import dataclass, field

from agentpark.channels.accounts import allowed_senders
from agentpark.channels.contract import Channel, ChannelError, Inbound
from agentpark.channels.courier import explain, log
from agentpark.core.addresses import Address
from agentpark.core.contract import OWNER
from agentpark.core.errors import Conflict, NotFound, UsageError
from agentpark.core.files import write_atomically
from agentpark.core.message import Data, Message, Meta, Part, Resource, Text
from agentpark.nodes._channels import ChannelReceiver, ReceiverSettings
from agentpark.notebook.queueing import enqueue, plan_for
from agentpark.notebook.uploads import place_for_upload
from agentpark.service.wakeups import wake
from agentpark.store import Store
from agentpark.store.chats import Arrival
from agentpark.store.requests import Request
from agentpark.store.triggers import ArmedTrigger

DOWNLOAD_TRIES = 3
_COMMAND = re.compile(r"\s*[/／]([^\s@]+)(?:@\w+)?\s*(.*)", re.DOTALL)  # Telegram adds @bot in a group


def receivers(store: Store) -> dict[str, list[ArmedTrigger]]:
    """Those that listen, by account."""
    found: dict[str, list[ArmedTrigger]] = {}
    for trigger in store.triggers.armed_of_type(ChannelReceiver.type_id):
        found.setdefault(ReceiverSettings(**trigger.settings).account, []).append(trigger)
    return found


def commands_of(listening: list[ArmedTrigger]) -> dict[str, ArmedTrigger]:
    """Each by the word that chooses it: its name or, among namesakes, its graph and name."""
    names = ["_".join(trigger.node.casefold().split()) for trigger in listening]
    return {
        name if names.count(name) == 1 else f"{'_'.join(trigger.graph.casefold().split())}_{name}": trigger
        for name, trigger in zip(names, listening, strict=True)
    }


@dataclass
class Handling:
    """All that a message causes is recorded in one transaction with its being dealt with, so it happens once."""

    store: Store
    channel: Channel
    arrival: Arrival
    files: list[Resource] = field(default_factory=list)
    trouble: str = ""  # why its files did not come
    settled: bool = False  # it named a request that needs no more answers
    recorded: bool = False

    def __post_init__(self) -> None:
        self.message = Inbound.model_validate_json(self.store.park.secrets.unmask_json(self.arrival.body))
        self.address = Address(self.channel.account.name, self.message.chat)
        found = _COMMAND.fullmatch(self.message.text)
        self.command, self.rest = (found[1].casefold(), found[2]) if found else ("", "")

    async def finish(self) -> None:
        """Raises `QueueFull` or `StoreError` with nothing recorded. A further call fetches no file again."""
        if self.message.sender in allowed_senders(self.channel.account) and not self.trouble:
            await self._download()
        reply = await asyncio.to_thread(self.store.write, self._record, sync=True)
        self.recorded = True
        wake(self.store.park)
        if self.message.press:
            try:
                await self.channel.acknowledge(self.message.press, reply, settled=self.settled)
            except ChannelError as error:
                log.info("%s", error)

    def give_up(self) -> None:
        if not self.recorded:
            for file in self.files:
                file.path.unlink(missing_ok=True)

    async def _download(self) -> None:
        for name, source in self.message.attachments[len(self.files) :]:
            for attempt in range(1, DOWNLOAD_TRIES + 1):
                try:
                    content = await self.channel.download(source)
                    break
                except Exception as error:
                    if attempt == DOWNLOAD_TRIES or not getattr(error, "retryable", False):
                        self.trouble = f"{name} could not be fetched. {explain(self.store.park, error)}"
                        return
                    await asyncio.sleep(attempt)
            path = place_for_upload(self.store.park, name)
            await asyncio.to_thread(write_atomically, path, content)
            self.files.append(Resource.of(path))

    def _record(self) -> str:
        if not self.store.chats.settle(self.arrival.key):
            return ""
        reply = self._decide()
        if reply and not self.message.press:
            self.store.outbox.add(f"reply {self.arrival.key}", [str(self.address)], "text", text=reply)
        return reply

    def _decide(self) -> str:
        """Act, and give what the sender is told."""
        message, chats, account = self.message, self.store.chats, self.address.account
        approves = allowed_senders(self.channel.account).get(message.sender)
        granted = chats.use_code(account, self.rest.strip()) if self.command in ("pair", "start") else None
        if granted is not None:
            chats.pair(account, message.sender, granted or bool(chats.senders(account).get(message.sender)))
        elif approves is None:  # a stranger learns nothing, and costs nothing
            chats.set_state(account, refused=message.sender)
            return "You may not answer this." if message.press else ""
        if not message.press:
            chats.note(self.address, message.context, self.arrival.received)
        if message.context:  # it may be what the service was waiting for
            self.store.outbox.hasten(self.address)
        if granted is not None:
            return "Paired. You may also answer approvals." if granted else "Paired."
        if self.command == "pair":
            return "That code is wrong, used or too old. Ask for a new one."
        if self.command == "answer":
            return self._answer_named(bool(approves))
        return "That button is unknown." if message.press else self.trouble or self._route()

    def _answer_named(self, approves: bool) -> str:
        id, reply = _first_word(self.rest)
        if not self.store.outbox.was_shown(id.lower(), self.address, self.arrival.received):
            return "No such request was sent to this chat. Write /answer ID REPLY."
        request = self.store.requests.get(id.lower())
        if request.audience == OWNER and not approves:
            pair = f"agentpark channels pair {self.address.account} {self.message.sender} --approver"
            return f"Only an approver may answer this. The owner can make you one: {pair}"
        return self._answer(request, reply) or "Answered."

    def _answer(self, request: Request, reply: str) -> str:
        if not reply.strip():
            return "Please answer in words."
        comment = ""
        if request.choices and reply.strip().lower() not in request.choices:
            reply, comment = _first_word(reply)
        try:
            self.store.requests.answer(request.id, request.read_answer(reply, None, comment))
        except (UsageError, Conflict) as error:
            self.settled = isinstance(error, Conflict)
            return self.store.payloads.clean(str(error))
        self.settled = True
        return ""

    def _route(self) -> str:
        offered = commands_of(receivers(self.store).get(self.address.account, []))
        if trigger := offered.get(self.command):
            self.store.chats.choose(self.address, _name_of(trigger))
            return (
                self._start(trigger, self.rest) if self.rest or self.files else f"You are talking to /{self.command}."
            )
        for request in self.store.requests.pending(audience=str(self.address)):
            if self.store.outbox.was_shown(request.id, self.address, self.arrival.received):
                unused = "Your words were the answer. A file cannot be one, so it was not used." * bool(self.files)
                return self._answer(request, self.message.text) or unused
        chat, listening = self.store.chats.find(self.address), list(offered.values())
        if chat and chat.receiver:
            chosen = [one for one in listening if _name_of(one) == chat.receiver]
        else:
            chosen = [one for one in listening if one.settings.get("active")] or listening
        if len(chosen) == 1:
            return self._start(chosen[0], self.message.text)
        if not offered:
            return "Nothing is listening now. Send that again later."
        return f"Choose who to talk to, and send that again: {' '.join(f'/{word}' for word in offered)}"

    def _start(self, trigger: ArmedTrigger, text: str) -> str:
        message = self.message
        about = {"channel": self.address.account, "chat": message.chat, "sender": message.sender}
        parts: list[Part] = [Text(text)] if text else []
        parts += [] if message.data is None else [Data.of(message.data)]
        parts += [*self.files, Meta(about | {"sender_name": message.sender_name}, private=True)]
        if not (plan := plan_for(self.store, trigger, Message(*parts))):
            raise NotFound(f"{trigger.graph} has been stopped. Start it again.")
        enqueue(self.store, plan, conversation=str(self.address))
        self.store.triggers.count_firing(trigger)
        return ""


def _first_word(text: str) -> tuple[str, str]:
    first, rest, *_ = [*text.split(maxsplit=1), "", ""]
    return first, rest


def _name_of(trigger: ArmedTrigger) -> str:
    return f"{trigger.graph}/{trigger.node}"
