"""A park's accounts: their kinds, their settings, and their logins."""

from __future__ import annotations

import re
from importlib import import_module
from pathlib import Path

from agentpark.capabilities.plugins import plugin_folders
from agentpark.channels.contract import Account, AccountSettings, Channel, ChannelError
from agentpark.core.addresses import account_name
from agentpark.core.contract import validated
from agentpark.core.dropins import load_folder
from agentpark.core.errors import UsageError, not_found
from agentpark.core.files import read_text, write_atomically
from agentpark.core.jsonio import dumps, loads
from agentpark.core.park import Park
from agentpark.store import Store

BUILT_IN = ("weixin", "telegram", "slack")


def channel_type(park: Park, account: str) -> type[Channel]:
    """Plugins are loaded only for a name that is not built in."""
    kind = account.partition("/")[0]
    if kind in BUILT_IN:
        return getattr(import_module(f"agentpark.channels.{kind}"), kind.title())  # type: ignore[no-any-return]
    files = [file for folder in plugin_folders(park, "channels") for file in load_folder(folder)]
    members = [member for file in files for member in file.members.values() if isinstance(member, type)]
    found = {member.name: member for member in members if issubclass(member, Channel) and hasattr(member, "name")}
    if kind not in found:
        hint = " ".join(f"A plugin's channel is broken: {file.error}" for file in files if file.error)
        raise not_found("channel", kind, [*BUILT_IN, *found], hint)
    return found[kind]


def open_channel(park: Park, account: str, timeout: float = 15) -> Channel:
    """From here on, its token is masked in all that this process stores."""
    kind, file = channel_type(park, account), _login_file(park, account)
    settings = validated(AccountSettings, _tables(park).get(account, {}), f"[channels.{account}] in agentpark.toml")
    try:
        login = dict(loads(read_text(file))) if file.exists() else {}
    except (ValueError, TypeError):
        raise UsageError(f"{file} is damaged. Run `agentpark channels logout {account}`, and log in again.") from None
    variables = [settings.token_env] if settings.token_env else () if login or "/" in account else kind.token_variables
    if token := next(filter(None, map(park.secrets.get, variables)), None):
        login["token"] = token.strip()
    keep_secret(park, account, login.get("token", ""))
    return kind(Account(park, account, settings, login), timeout)


def keep_secret(park: Park, account: str, token: str) -> None:
    if token:
        park.secrets.declare(re.sub(r"\W", "_", f"channel_{account}"), token)


def known_accounts(park: Park) -> list[str]:
    files = (park.memories / ".channels").glob(".*.json")
    return list(dict.fromkeys([*BUILT_IN, *_tables(park), *sorted(file.stem[1:].replace("+", "/") for file in files)]))


def save_login(park: Park, account: str, login: dict[str, str]) -> None:
    file = _login_file(park, account)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(file, dumps(login).encode(), private=True)


def forget_login(park: Park, account: str) -> bool:
    existed = (file := _login_file(park, account)).exists()
    file.unlink(missing_ok=True)
    return existed


def allowed_senders(account: Account) -> dict[str, bool]:
    """Those who are paired or listed, and whether each may answer the owner's requests."""
    paired = Store.of(account.park).chats.senders(account.name)
    return dict.fromkeys(account.settings.allow, False) | paired | dict.fromkeys(account.settings.approvers, True)


def owners_chat(channel: Channel) -> str:
    """Where a notification goes that names no chat. It is never just whoever wrote last."""
    account = channel.account
    approvers = [sender for sender, approves in allowed_senders(account).items() if approves]
    chat = account.settings.to or account.login.get("user") or (approvers[0] if len(approvers) == 1 else "")
    if not chat and channel.needs_chat:
        raise ChannelError(f"No chat is named. Write {account.name}:CHAT, or set `to` under [channels.{account.name}].")
    return chat


def _tables(park: Park) -> dict[str, object]:
    tables = park.settings.get("channels", {})
    if not isinstance(tables, dict):
        raise UsageError("`channels` in agentpark.toml is wrong. Give each a table, such as [channels.telegram].")
    return {account_name(name): table for name, table in tables.items()}


def _login_file(park: Park, account: str) -> Path:
    """Hidden, and under memories/: file tools and file routes refuse both."""
    return park.memories / ".channels" / f".{account.replace('/', '+')}.json"
