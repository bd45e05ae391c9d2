"""An original node's type and settings as this AgentPark's, checked by the type's own model."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, get_origin

from pydantic import TypeAdapter, ValidationError

from agentpark.capabilities.builtin import MODULES
from agentpark.core.contract import Settings, explain_invalid
from agentpark.core.errors import UsageError
from agentpark.core.park import Park
from agentpark.core.safety import mask
from agentpark.nodes._registry import built_in
from agentpark.nodes._times import read_time, zone_named
from agentpark.notebook.edits.source import literal
from agentpark.service.importing.capabilities import TOOLS
from agentpark.service.importing.providers import Provider, snake_case
from agentpark.service.importing.source import Json, OldNode, Source

_INTERVAL = {f"interval_{unit}": unit for unit in ("days", "hours", "minutes", "seconds")}
# By type_id: the type here, and the settings whose names differ by more than their spelling.
TYPES: dict[str, tuple[str, dict[str, str]]] = {
    "agent_node": ("Agent", {}),
    "gui_agent_node": ("GuiAgent", {}),
    "image_generation_node": ("ImageGeneration", {}),
    "video_generation_node": ("VideoGeneration", {}),
    "video_change_person_node": ("VideoChangePerson", {}),
    "model_generation_node": ("ModelGeneration", {"tapose": "ta_pose"}),
    "model_texture_generation_node": ("ModelTextureGeneration", {}),
    "basic_trigger_node": ("Trigger", {"output_text": "text"}),
    "timer_trigger_node": ("TimerTrigger", {"output_text": "text", "schedule_at": "at"}),
    "clock_node": ("Clock", {"output_text": "text", "loop_count": "count", **_INTERVAL}),
    "loop_node": ("Loop", {"loop_count": "count"}),
    "event_node": ("Event", {"event_key": "key"}),
    "multi_input_node": ("MultiInput", {}),
    "echo_node": ("Echo", {"my_text": "prefix"}),
    "response_node": ("Response", {"my_text": "text"}),
    "append_node": ("Append", {"append_text": "text"}),
    "save_file_node": ("SaveFile", {}),
    "console_command_node": ("ConsoleCommand", {"timeout_seconds": "timeout"}),
    "channel_receiver_node": ("ChannelReceiver", {}),
    "channel_sender_node": ("ChannelSender", {"name": "sender_name"}),
    "input_output_test": ("InputOutputTest", {}),
}
# What keeps a node's behaviour where the defaults differ.
_AS_BEFORE: dict[str, Json] = {
    "Clock": {"minutes": 1},
    "Loop": {"count": 1},
    "TimerTrigger": {"missed": "skip"},  # it may have fired already
    "ConsoleCommand": {"timeout": 15, "check": False},
    "ChannelReceiver": {"auto_start": False},
}
_REQUIRED: dict[str, Json] = {"Loop": {"body": str, "count": 1}, "Event": {"key": "any"}}  # stand-ins, for checking
_PATHS = ("first_frame_path", "last_frame_path", "image_path", "video_path", "model_path", "working_path")
_PATH_LISTS = ("reference_images", "reference_videos", "reference_audios", "images")
_WORDS = {"enabled": True, "disabled": False}


@dataclass
class Translator:
    source: Source
    park: Park
    providers: dict[str, Provider]
    skills: dict[str, str]
    servers: set[str]

    def settings(self, node: OldNode, kind: str, where: str) -> Json:
        """Those that differ from the type's defaults. Besides, a trigger may have `text`, and a receiver `name`."""
        model, renames = built_in(kind).Settings, {"provider_id": "provider"} | TYPES[node.type_id][1]
        spelled = {renames.get(snake_case(key), snake_case(key)): key for key in node.settings}
        given = {new: node.settings[old] for new, old in spelled.items() if node.settings[old] not in (None, "")}
        provider = self.providers.get(str(given.get("provider")))
        given = _AS_BEFORE.get(kind, {}) | (provider.defaults.get(kind, {}) if provider else {}) | given
        _apply_switches(kind, given)
        extras = ["text"] * built_in(kind).is_trigger + ["name"] * (kind == "ChannelReceiver")
        found: Json = {key: str(given.pop(key)) for key in extras if key in given}
        checked: Json = {}
        for key, value in given.items():
            try:
                if key in model.model_fields:
                    checked[key] = self._resolved(key, _typed(model, key, value), where)
                elif value not in ([], {}):
                    raise UsageError(f"{kind} has no such setting.")
            except (ValueError, TypeError, OSError, RecursionError) as error:
                self._drop(where, spelled.get(key, key), error)
        for key, refusal in _refused(kind, checked):
            self._drop(where, spelled.get(key, key), refusal)
        defaults = {key: field.default for key, field in model.model_fields.items()}
        stated = {"count"} if kind == "Loop" else {"retries"}  # leaving these out means something else
        found |= {key: value for key, value in checked.items() if key in stated or value not in ([], defaults[key])}
        return {key: self._without_secrets(value, spelled.get(key, key), where) for key, value in found.items()}

    def _drop(self, where: str, setting: str, error: Exception) -> None:
        reason = explain_invalid(error) if isinstance(error, ValidationError) else str(error)
        self.source.note(where, f"Its setting {setting} was not carried over. {reason}")

    def _without_secrets(self, value: Any, setting: str, where: str) -> Any:
        if isinstance(value, str) and (masked := mask(self.park, value)) != value:
            self.source.note(where, f"Its setting {setting} held a key, which is masked. Read it from .env instead.")
            return re.sub("‹secret [^›]*›", "‹masked›", masked)
        return value

    def _resolved(self, key: str, value: Any, where: str) -> Any:
        """With the names of providers, tools, skills and files as they are here."""
        if key == "provider":
            if value not in self.providers:
                self.source.note(where, f"Its provider '{value}' was not imported. Add it, or choose another.")
            return self.providers[value].name if value in self.providers else value
        if key in _PATHS:
            return self._located(str(value), where)
        if key in _PATH_LISTS:
            return [self._located(str(path), where) for path in value]
        if key == "at":
            read_time(str(value), zone_named(None), time.time())
        if key not in ("tools", "skills", "mcp_servers", "plugins"):
            return value
        here = {name: self._named(key, name) for name in value}
        if missing := [name for name, names in here.items() if names is None]:
            self.source.note(where, f"These {key} have no counterpart here, and were left out: {', '.join(missing)}.")
        return list(dict.fromkeys(name for names in here.values() for name in names or ()))

    def _named(self, key: str, name: str) -> tuple[str, ...] | None:
        if key == "tools":
            return (name,) if name in MODULES else TOOLS.get(name.removesuffix(".py"))
        if key == "skills" and (skill := self.skills.get(name.replace("\\", "/").casefold())):
            return (skill,)
        return (name,) if key == "mcp_servers" and name in self.servers else None

    def _located(self, path: str, where: str) -> str:
        if "://" in path or path.startswith("data:"):
            return path
        if not os.path.exists(found := self.source.root / os.path.expanduser(path)):
            self.source.note(where, f"{path} does not exist on this machine.")
            return path
        return str(found)


def _apply_switches(kind: str, given: Json) -> None:
    """Settings that only say how to read another."""
    with suppress(ValidationError):  # the setting stays, and is reported
        if kind == "Loop" and "is_infinite_loop" in given:
            given |= {"count": None} if _flag(given["is_infinite_loop"]) else {}
            del given["is_infinite_loop"]
        if kind == "Clock" and "is_loop" in given:
            given |= {} if _flag(given["is_loop"]) else {"count": 1}
            del given["is_loop"]
    if kind == "Clock" and str(given.get("count")) == "0":
        del given["count"]
    if kind == "MultiInput":
        given.pop("input_count", None)  # the links say it


def _flag(value: Any) -> bool:
    return TypeAdapter(bool).validate_python(_WORDS.get(str(value).strip().lower(), value))


@cache
def _adapter(model: type[Settings], key: str) -> TypeAdapter[Any]:
    return TypeAdapter(model.model_fields[key].annotation or Any)


def _typed(model: type[Settings], key: str, value: Any) -> Any:
    """The original saves numbers, switches and lists as text."""
    annotation: Any = model.model_fields[key].annotation
    if isinstance(value, str) and key == "capture_region":
        value = json.loads(value) or None
    elif isinstance(value, str) and (key in _PATH_LISTS or get_origin(annotation) in (list, tuple)):
        lines = [line.strip() for line in value.splitlines() if line.strip()]
        value = json.loads(value) if value.lstrip().startswith("[") else lines
    elif annotation in (bool, bool | None):
        value = _flag(value.get("type") if isinstance(value, dict) else value)
    elif annotation in (int, int | None, float, float | None):
        value = _adapter(model, key).validate_python(value)
        value = int(value) if isinstance(value, float) and value.is_integer() else value
    elif type(value) in (int, float):
        value = str(value)
    if key in ("tools", "skills", "mcp_servers", "plugins", *_PATH_LISTS):
        value = TypeAdapter(list[str]).validate_python(value)
    literal(value)
    return value


def _refused(kind: str, settings: Json) -> Iterator[tuple[str, Exception]]:
    """Take out what the type's model refuses, and say why."""
    while settings:
        try:
            built_in(kind).Settings.model_validate(_REQUIRED.get(kind, {}) | settings)
            return
        except ValidationError as error:
            blamed = [problem["loc"][0] for problem in error.errors() if problem["loc"]]
            key = next((str(key) for key in blamed if key in settings), list(settings)[-1])
            del settings[key]
            yield key, error
