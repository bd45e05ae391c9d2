"""What a chat service has to do. Pairing, routing, splitting, pacing and retries are done for it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from agentpark.core.addresses import as_list
from agentpark.core.errors import AgentParkError
from agentpark.core.message import Resource
from agentpark.core.park import Park

Ids = Annotated[list[str], BeforeValidator(as_list)]


class ChannelError(AgentParkError):
    """The service refused or failed a call. With `unsure`, it may have been carried out all the same."""

    def __init__(self, message: str, *, retryable: bool = False, retry_after: float = 0, unsure: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        self.unsure = unsure


class AccountSettings(BaseModel):
    """A `[channels.NAME]` table of agentpark.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    token_env: str = Field("", pattern=r"^\w*$", description="The variable that holds the token.")
    base_url: str = Field("", pattern=r"^(https?://.+)?$", description="Another server than the service's own.")
    allow: Ids = Field([], description="Senders who may start runs, besides those who are paired.")
    approvers: Ids = Field([], description="Senders who may also answer the owner's requests.")
    to: str = Field("", description="The chat that notifications go to.")
    pace_seconds: float | None = Field(None, ge=0, le=60, description="The gap between messages to one chat.")
    options: dict[str, Any] = Field({}, description="Whatever else the channel takes.")


@dataclass(frozen=True)
class Account:
    park: Park
    name: str
    settings: AccountSettings
    login: dict[str, str] = field(repr=False)  # what `Channel.log_in` gave; its "token" may come from a variable

    @property
    def token(self) -> str:
        if not (token := self.login.get("token")):
            raise ChannelError(f"{self.name} is not logged in. Run `agentpark channels login {self.name}`.")
        return token


class Attachment(NamedTuple):
    """A file that is fetched only if its sender is allowed. `source` is JSON for `Channel.download`."""

    name: str
    source: Any


class Inbound(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str  # the same when it is delivered again
    chat: str
    sender: str
    sender_name: str = ""
    text: str = ""
    data: Any = None
    attachments: list[Attachment] = []
    context: str = ""  # given back with each message to this chat
    press: Any = None  # for a button, whose reply is `text`: JSON for `Channel.acknowledge`


class Recipient(NamedTuple):
    chat: str
    context: str = ""


class Button(NamedTuple):
    label: str
    reply: str


class Talk(Protocol):
    """The person who logs in, at a terminal or on the page."""

    def say(self, text: str) -> None: ...

    def show_qr(self, content: str) -> None: ...

    async def ask(self, question: str, *, secret: bool = False) -> str: ...


class Channel:
    """Write `send_text` and, to receive, `poll`. Raise `ChannelError` for whatever the service refuses."""

    name: ClassVar[str]
    token_variables: ClassVar[tuple[str, ...]] = ()
    longest_text: ClassVar[int] = 4000  # in UTF-16 units
    largest_file: ClassVar[int] = 50 << 20
    account_gap: ClassVar[float] = 0  # seconds between any two messages of an account

    def __init__(self, account: Account, timeout: float = 15) -> None:
        self.account = account
        self.timeout = timeout

    @classmethod
    def can(cls, method: str) -> bool:
        return getattr(cls, method) is not getattr(Channel, method)

    @property
    def identity(self) -> str:
        """Which bot this is, and no secret. When it changes, the cursor starts afresh."""
        return self.account.login.get("id", "")

    @property
    def needs_chat(self) -> bool:
        return True

    def chat_gap(self, chat: str) -> float:
        """Seconds between messages to this chat."""
        return 1

    async def log_in(self, talk: Talk) -> dict[str, str]:
        """What to keep: a "token" and, if a person's own account vouched for it, that "user", who is then paired."""
        return {"token": await talk.ask("Token", secret=True)}

    async def poll(self, cursor: str, seconds: float) -> tuple[list[Inbound], str]:
        """Wait up to `seconds` for what came after `cursor`, which is at first empty. Give it, and the next cursor."""
        raise ChannelError(f"{self.name} only sends. Receive through another channel, such as telegram.")

    async def download(self, source: Any) -> bytes:
        raise ChannelError(f"{self.name} cannot fetch files. Send text.")

    async def send_text(self, to: Recipient, text: str, buttons: list[Button]) -> str:
        """Send text as it is, never as markup, and give the message's id. Buttons may be ignored."""
        raise NotImplementedError(f"{type(self).__name__} needs an `async def send_text(self, to, text, buttons)`.")

    async def send_file(self, to: Recipient, file: Resource) -> str:
        raise ChannelError(f"{self.name} cannot send files. Send text or a link.")

    async def acknowledge(self, press: Any, text: str, *, settled: bool) -> None:
        """Tell who pressed a button what came of it. If the request is `settled`, take its buttons away."""
