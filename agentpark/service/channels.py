"""Operations on channels, the same for every surface: status, logins and pairing."""

from __future__ import annotations

import secrets
import time
from typing import Any

from agentpark.channels import accounts
from agentpark.channels.contract import Talk
from agentpark.core.addresses import Address, account_name, read_notify_settings
from agentpark.core.errors import AgentParkError, NotFound, UsageError
from agentpark.core.park import Park
from agentpark.service.inbound import commands_of, receivers
from agentpark.service.listening import wanted_accounts
from agentpark.store import Store

CODE_SECONDS = 600
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that look alike


def list_channels(park: Park) -> dict[str, Any]:
    """Each account's status, where notifications go, and those that have not gone. It holds no token."""
    store, notify = Store.of(park), read_notify_settings(park)
    names = dict.fromkeys([*accounts.known_accounts(park), *sorted(wanted_accounts(store))])
    unsent = [
        {"to": str(Address(one.account, one.chat)).rstrip(":"), "kind": one.kind, "status": status, "error": one.error}
        for status, one in store.outbox.unsent()
    ]
    listed = [account_status(park, name) for name in names]
    return {"channels": listed, "notify": notify and notify.model_dump(), "unsent": unsent}


def account_status(park: Park, account: str) -> dict[str, Any]:
    store, name = Store.of(park), account_name(account)
    state, listening = store.chats.state(name), commands_of(receivers(store).get(name, []))
    status: dict[str, Any] = {"account": name, "logged_in": False, "receives": False, "label": "", "senders": []}
    status |= {"error": state.error if name in wanted_accounts(store) else "", "refused": ""}
    status["receivers"] = [{"graph": one.graph, "node": one.node, "command": word} for word, one in listening.items()]
    try:
        channel = accounts.open_channel(park, name)
    except AgentParkError as error:
        return status | {"error": str(error)}
    login, senders = channel.account.login, accounts.allowed_senders(channel.account)
    return status | {
        "logged_in": bool(login.get("token")),
        "receives": channel.can("poll"),
        "label": login.get("label") or login.get("id", ""),
        "senders": [{"id": id, "approver": approves} for id, approves in senders.items()],
        "refused": "" if state.refused in senders else state.refused,
    }


def channel_problems(park: Park) -> dict[str, str]:
    """For each account that is set up or in use, why it cannot work. No service is asked."""
    notify, problems = read_notify_settings(park), {}
    used = {Address.of(to).account for to in (notify.to if notify else ())}
    if any(park.memories.glob("[!.]*")):  # a check makes no store
        used |= wanted_accounts(Store.of(park))
    for name in sorted(used | set(accounts.known_accounts(park))):
        try:
            channel = accounts.open_channel(park, name)
            if name in used and (channel.token_variables or channel.can("log_in")):
                _ = channel.account.token
            if notify and f"{name}:" in notify.to:
                accounts.owners_chat(channel)
        except AgentParkError as error:
            problems[name] = str(error)
    return problems


class _Discreet:
    """Masks a secret from the moment that it is typed."""

    def __init__(self, park: Park, account: str, talk: Talk) -> None:
        self._park, self._account, self._talk = park, account, talk
        self.say, self.show_qr = talk.say, talk.show_qr

    async def ask(self, question: str, *, secret: bool = False) -> str:
        if not (answer := (await self._talk.ask(question, secret=secret)).strip("\ufeff \t\r\n\"'")):
            raise UsageError("The answer was empty. Log in again.")
        if secret:
            accounts.keep_secret(self._park, f"{self._account}_typed", answer)
        return answer


async def log_in(park: Park, account: str, talk: Talk) -> dict[str, Any]:
    """An earlier login stays until the new one has succeeded."""
    store, name = Store.of(park), account_name(account)
    channel = accounts.open_channel(park, name)
    if variable := channel.account.settings.token_env:
        raise UsageError(f"{name} takes its token from {variable}. Set that in .env, or remove `token_env`.")
    login = await channel.log_in(_Discreet(park, name, talk))
    accounts.save_login(park, name, login)
    if (user := login.get("user")) and user not in store.chats.senders(name):
        store.chats.pair(name, user, False)
    store.chats.set_state(name, error="")
    store.outbox.retry(name)
    return account_status(park, name)


def log_out(park: Park, account: str) -> None:
    if not accounts.forget_login(park, name := account_name(account)):
        raise NotFound(f"{name} has no saved login. If its token is in .env, remove it there.")


def pairing_code(park: Park, account: str, *, approver: bool = False) -> dict[str, Any]:
    """A message that pairs whoever sends it first to the bot."""
    name, code = _receiving(park, account), "".join(secrets.choice(_CODE_LETTERS) for _ in range(10))
    Store.of(park).chats.add_code(name, code, approver, expires := time.time() + CODE_SECONDS)
    return {"account": name, "message": f"/pair {code}", "approver": approver, "expires": expires}


def pair_sender(park: Park, account: str, sender: str, *, approver: bool = False) -> None:
    if len(sender.split()) != 1 or sender.strip().startswith("@"):
        raise UsageError(f"'{sender}' is not a sender's id. Have them write to the bot, and see `channels list`.")
    Store.of(park).chats.pair(_receiving(park, account), sender.strip(), approver)


def unpair_sender(park: Park, account: str, sender: str) -> None:
    name = account_name(account)
    was_paired = Store.of(park).chats.unpair(name, sender)
    if sender in accounts.allowed_senders(accounts.open_channel(park, name).account):
        raise UsageError(f"{sender} is listed under [channels.{name}] in agentpark.toml. Remove them there.")
    if not was_paired:
        raise NotFound(f"{sender} is not paired with {name}. `agentpark channels list` shows who is.")


def _receiving(park: Park, account: str) -> str:
    if not accounts.channel_type(park, name := account_name(account)).can("poll"):
        raise UsageError(f"{name} only sends, so nobody can be paired with it. Pair with telegram or weixin.")
    return name
