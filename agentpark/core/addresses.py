"""Where a message can be sent, and the `[notify]` table of agentpark.toml, which says what goes where."""

from __future__ import annotations

import logging
import re
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from agentpark.core.contract import validated
from agentpark.core.errors import UsageError
from agentpark.core.files import stamp_of
from agentpark.core.park import Park

_ACCOUNT = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}(/[a-z0-9][a-z0-9_@.-]{0,79})?")
_ALIASES = {"openclaw-weixin": "weixin", "wechat": "weixin"}


def account_name(channel: str, account: str | None = None) -> str:
    """The one spelling of an account: "telegram" for a channel's first, "telegram/work" for another."""
    kind, _, named = channel.strip().lower().partition("/")
    named = (account or named).strip().lower()
    name = _ALIASES.get(kind, kind) + (f"/{named}" if named not in ("", "default") else "")
    if not _ACCOUNT.fullmatch(name):  # not echoed, since it may be a token typed in the wrong place
        raise UsageError("That is not the name of a channel. Write it as telegram, or telegram/work for a second bot")
    return name


class Address(NamedTuple):
    """As text, it is also the chat's conversation. The colon keeps it apart from the owner's."""

    account: str
    chat: str = ""

    @classmethod
    def of(cls, text: str) -> Address:
        account, _, chat = text.partition(":")
        if chat.startswith("//"):
            raise UsageError("A URL is no address, and may be a secret. Put it in .env, and write the channel's name")
        return cls(account_name(account), chat.strip())

    def __str__(self) -> str:
        return f"{self.account}:{self.chat}"


def as_list(value: object) -> object:
    return [value] if isinstance(value, str | int) and not isinstance(value, bool) else value


def _spelled(addresses: list[str]) -> list[str]:
    return list(dict.fromkeys(str(Address.of(address)) for address in addresses))


Addresses = Annotated[list[str], BeforeValidator(as_list), AfterValidator(_spelled)]


class NotifySettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    to: Addresses = []
    on: Annotated[list[Literal["done", "failed", "waiting"]], BeforeValidator(as_list)] = ["done", "failed", "waiting"]
    graphs: Annotated[list[str], BeforeValidator(as_list)] = []

    def wanted(self, occasion: str, graph: str) -> list[str]:
        return self.to if occasion in self.on and (not self.graphs or graph in self.graphs) else []


def read_notify_settings(park: Park) -> NotifySettings | None:
    if (given := park.settings.get("notify")) is None:
        return None
    return validated(NotifySettings, given, f"[notify] in {park.root / 'agentpark.toml'}")


def notify_settings(park: Park) -> NotifySettings | None:
    """For the end of every run: it costs one look at the file, and a mistake in it is logged, not raised."""
    stamp = stamp_of(f"{park.root}/agentpark.toml")
    return _settings_as_of(park, stamp) if stamp else None


@lru_cache(maxsize=8)
def _settings_as_of(park: Park, version: object) -> NotifySettings | None:
    try:
        return read_notify_settings(park)
    except UsageError as error:
        logging.getLogger("agentpark.channels").warning("No notification is sent. %s", error)
        return None
