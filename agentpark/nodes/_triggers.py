"""Nodes at which a run can start. The service fires them; in a run, each gives its text or the run's input."""

from __future__ import annotations

import time
from datetime import date, datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from agentpark.core import contract
from agentpark.core.errors import UsageError
from agentpark.core.message import Message
from agentpark.engine.context import Context
from agentpark.engine.naming import Origin
from agentpark.engine.node import Node
from agentpark.nodes._times import cron_times, read_time, zone_named

SHORTEST_INTERVAL = 0.1
LONGEST_INTERVAL = 3660 * 86_400


class Trigger(Node):
    """Starts a run by hand, from the CLI or through the API. The run's input replaces its text."""

    type_id = "basic_trigger_node"
    effect = "pure"
    is_trigger = True
    input_name = "text"

    async def run(self, ctx: Context[Any]) -> Message:
        return ctx.input


class TimedSettings(contract.Settings):
    timezone: str | None = Field(None, description="A zone such as Europe/Paris; this machine's if unset.")
    missed: Literal["skip", "once", "all"] = Field(
        "once", description="What to do about times that passed while nothing was running."
    )
    max_lateness: float | None = Field(None, gt=0, description="Seconds after which a missed time is not made up.")


class TimerSettings(TimedSettings):
    at: str | datetime | date = Field("now", description="When, as in '2030-03-04 17:30' or 'tomorrow 9am'.")

    def moment(self, now: float) -> float:
        return read_time(self.at, zone_named(self.timezone), now)


class ClockSettings(TimedSettings):
    days: float = Field(0, ge=0, description="Days between runs, of 24 hours each.")
    hours: float = Field(0, ge=0, description="Hours between runs.")
    minutes: float = Field(0, ge=0, description="Minutes between runs; 1 if nothing else says when.")
    seconds: float = Field(0, ge=0, description="Seconds between runs.")
    cron: str | None = Field(None, description="In place of an interval: minute, hour, day, month and weekday.")
    count: int | None = Field(None, ge=1, description="How many runs to start; endless if unset.")
    overlap: Literal["skip", "queue", "allow"] = Field(
        "skip", description="What to do when the last run is still going."
    )

    @property
    def interval(self) -> float:
        if not self.model_fields_set & {"days", "hours", "minutes", "seconds"}:
            return 0 if self.cron else 60
        return ((self.days * 24 + self.hours) * 60 + self.minutes) * 60 + self.seconds

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        zone = zone_named(self.timezone)
        if self.cron and self.interval:
            raise ValueError("Give an interval or `cron`, not both")
        if self.cron and next(cron_times(self.cron, zone, time.time()), None) is None:
            raise ValueError(f"'{self.cron}' never comes. Check its day and month")
        if not self.cron and not SHORTEST_INTERVAL <= self.interval <= LONGEST_INTERVAL:
            raise ValueError(f"The interval must be from {SHORTEST_INTERVAL} seconds to ten years")
        return self


class WebhookSettings(contract.Settings):
    secret_env: str | None = Field(
        None, description="The variable with the HMAC-SHA256 key that signs each body. If unset, the URL is secret."
    )
    signature_header: str = Field("X-Hub-Signature-256", description="The header that holds the signature.")
    id_header: str | None = Field(None, description="The header that names a delivery, if it is none of the usual.")
    wait: float = Field(0, ge=0, le=600, description="Seconds that the sender is kept waiting for the result.")


class EventSettings(contract.Settings):
    key: str = Field(min_length=1, max_length=200, description="The event's name, shared by all graphs.")


class TimerTrigger(Trigger):
    """Starts one run at a date and time, once its graph is started."""

    type_id = "timer_trigger_node"
    Settings = TimerSettings


class Clock(Trigger):
    """Starts runs at an interval or by a cron line, while its graph is started."""

    type_id = "clock_node"
    Settings = ClockSettings


class Webhook(Trigger):
    """Starts a run for each HTTP delivery, and gives its JSON, form, text or files."""

    type_id = "webhook_node"
    Settings = WebhookSettings


class OnEvent(Trigger):
    """Starts a run with the input of each `Event` that has its key, while its graph is started."""

    type_id = "on_event_node"
    inputs = (0, 0)
    input_name = ""
    Settings = EventSettings

    def _join_run(self, inputs: tuple[object, ...], settings: dict[str, Any], origin: Origin) -> None:
        if len(inputs) + ("key" in settings) != 1:
            raise UsageError('OnEvent takes one key, as in OnEvent("report-ready").')
        super()._join_run((), {"key": inputs[0], **settings} if inputs else settings, origin)
