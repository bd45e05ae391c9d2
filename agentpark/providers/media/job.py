"""What a vendor has to say about one kind of paid work."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from pydantic import Field, field_validator

from agentpark.core.budget import PaidSettings
from agentpark.core.contract import PROVIDER
from agentpark.core.errors import ProviderError, UsageError
from agentpark.core.message import Message, ResourceKind
from agentpark.core.park import Park
from agentpark.providers.config import api_root
from agentpark.providers.media.http import Api
from agentpark.providers.media.sources import Sources
from agentpark.providers.provider import Service

Task = dict[str, Any]  # JSON from which a later process can find the work again; `id` names it
_CHAT_MODEL = re.compile(r"doubao-(seed-)?\d|gpt-\d|o\d|gemini-(?!.*image)", re.IGNORECASE)
_CONTENT_REFUSED = re.compile(r"Sensitive|Inspection|Infringement|Invalid", re.IGNORECASE)


class JobSettings(PaidSettings):
    provider: str | None = Field(
        None, validation_alias=PROVIDER, description="A provider's id; the first that can do this work if unset."
    )
    filename_prefix: str = "generated"

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: object, info: Any) -> object:
        """An empty field of a form is unset, and a choice may be in any letter case."""
        declared = cls.model_fields[info.field_name]
        if not isinstance(value, str):
            return value
        if not value.strip():
            return declared.get_default()
        choices = re.findall(r"'([^']+)'", str(declared.annotation)) if "Literal" in str(declared.annotation) else []
        return next((choice for choice in choices if choice.lower() == value.strip().lower()), value)


class LinkSettings(JobSettings):
    public_base_url: str | None = Field(
        None, description="The address at which the vendor reaches `agentpark serve`, to fetch local files."
    )

    @field_validator("public_base_url")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        return url and api_root(url.strip())


S = TypeVar("S", bound=JobSettings)


class Output(NamedTuple):
    """A file to keep."""

    url: str
    kind: ResourceKind
    label: str = ""  # tells it from the job's other files
    name: str = ""  # its whole name, for files that refer to each other
    inline: bool = False  # it came inside the reply, and `url` is the name that `create` saved it under


@dataclass
class Status:
    state: Literal["queued", "running", "done"]
    outputs: list[Output] = field(default_factory=list)
    meta: dict[str, Any] = field(default_factory=dict)
    tokens: tuple[int, int] = (0, 0)  # in and out
    progress: tuple[int, int] | None = None  # parts done, and in all


class TaskFailed(ProviderError):
    """The work has ended without a result, so a further try has to submit it anew."""


@dataclass
class Order(Generic[S]):
    settings: S
    inputs: list[Message]
    park: Park
    sources: Sources
    notice: Callable[[str], None]


class Job(Generic[S]):
    mode: ClassVar[str]
    answers_at_once: ClassVar[bool] = False  # `create` does the whole work
    poll_seconds: ClassVar[tuple[float, float]] = (2, 15)  # the first pause and the longest

    def __init__(self, provider: Service, order: Order[S]) -> None:
        self.provider = provider
        self.order = order
        self.settings = order.settings
        self.sources = order.sources
        self.api = Api(provider)
        self.model = provider.config.model or ""

    async def prepare(self) -> None:
        """Check the vendor's limits and make the request ready. This costs nothing, and a resumed job skips it."""
        raise NotImplementedError

    async def create(self, folder: Path) -> Task:
        """The one paid call. Raise `Refused` only if it surely started nothing."""
        raise NotImplementedError

    async def poll(self, task: Task) -> Status:
        raise NotImplementedError

    async def cancel(self, task: Task) -> bool:
        """Whether the vendor has dropped the work."""
        return False

    def model_from(self, named: str | None, default: str, other_kind: str) -> str:
        """A provider's own `model` serves, unless it is plainly one for chat or for another kind of work."""
        own = self.provider.config.model
        return named or (own if own and not _CHAT_MODEL.match(own) and other_kind not in own else default)

    def failed(self, state: str, code: object = None, message: object = None) -> TaskFailed:
        reason = ": ".join(str(part).rstrip(".")[:600] for part in (code, message) if part) or "no reason given"
        refused = bool(_CONTENT_REFUSED.search(str(code)))
        advice = "Change the prompt or the media." if refused else "Run it again to submit it anew."
        text = f"Provider '{self.provider.id}' ended the task as {state.lower()} ({reason}). {advice}"
        return TaskFailed(text, retryable=not refused and "cancel" not in state.lower())


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise UsageError(complaint)


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def only(named: str | None, found: list[str], kind: str, setting: str) -> str:
    require(named or len(found) == 1, f"It needs one {kind}, and the inputs hold {len(found)}. Set `{setting}`.")
    return named or found[0]
