"""What a node was called with: checked at the user's line, and resolved once the nodes among it have settled."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, KeysView, ValuesView
from datetime import date, time, timedelta
from enum import Enum
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from agentpark.core.contract import PROVIDER, WHOLE_MESSAGES, Settings, check_settings, refuse_unknown_settings
from agentpark.core.convert import converter_for
from agentpark.core.errors import UsageError
from agentpark.core.jsonio import dumps
from agentpark.core.message import Message
from agentpark.engine.port import Port, readables_in, with_values

if TYPE_CHECKING:
    from agentpark.engine.node import Node

_PLAIN = (str, int, float, type(None), PurePath, date, time, timedelta, Enum, BaseModel)


class Arguments:
    __slots__ = ("gates", "given", "inputs", "name", "node_type", "settings", "sources")

    def __init__(self, node_type: type[Node], inputs: tuple[object, ...], given: dict[str, Any]) -> None:
        self.node_type = node_type
        self.name: str | None = None
        self.gates: list[Port] = []  # ports in `after` and in settings
        self.sources: list[Port] = []  # ports in the inputs
        if node_type.is_join:
            inputs = tuple(item for value in inputs for item in _branches_in(value))
        self.inputs = [self._input(value) for value in inputs]
        self.given = given
        late = bool(given) and self._read_keywords(len(inputs))
        node_type.check_call(len(inputs), given)
        self.settings: Settings | None = None
        if late:  # the values can be checked only when the nodes among them have settled
            refuse_unknown_settings(node_type.__name__, node_type.settings_model(), given)
        else:
            self.settings = self._checked(given) if given else _default_settings(node_type)

    def _input(self, value: object) -> Any:
        if isinstance(value, Port):
            self.sources.append(value)
            return value
        if isinstance(value, (str, int, Message)):
            return Message.of(value)
        if isinstance(value, Iterator | range | KeysView | ValuesView):
            value = list(value)
        if isinstance(value, list | tuple | dict) and (inside := list(readables_in(value))):
            self.sources += [port for port in inside if isinstance(port, Port)]
            return _snapshot(value)
        return Message.of(value)

    def _read_keywords(self, count: int) -> bool:
        given, node_type = self.given, self.node_type
        if "name" in given and not node_type.takes_keyword("name", count):
            name = self.name = given.pop("name")
            if name is not None and not (isinstance(name, str) and name.isprintable() and name and "/" not in name):
                raise UsageError(f"{name!r} cannot be a node's name. Use one line of text without a slash.")
        if "after" in given and not node_type.takes_keyword("after", count):
            after = given.pop("after")
            self.gates = [] if after is None else list(after) if isinstance(after, list | tuple) else [after]
            if not all(isinstance(port, Port) for port in self.gates):
                raise UsageError("`after` takes a node, a port or a list of them. Pass the node, not its `.text`.")
        if "provider_id" in given and "provider" not in given:
            field = node_type.settings_model().model_fields.get("provider")
            if field and field.validation_alias == PROVIDER:
                given["provider"] = given.pop("provider_id")
        inside = list(readables_in(given))
        self.gates += [port for port in inside if isinstance(port, Port)]
        return bool(inside)

    def _checked(self, given: dict[str, Any]) -> Settings:
        return check_settings(self.node_type.__name__, self.node_type.settings_model(given), given)

    def setting_ports(self) -> list[Port]:
        return [port for port in readables_in(self.given) if isinstance(port, Port)]

    def count_plain(self) -> int:
        return sum(type(value) is Message for value in self.inputs)

    def resolve_inputs(self) -> list[Message | None]:
        """The inputs as messages; None for each that did not come."""
        return [value if type(value) is Message else _resolved_input(value) for value in self.inputs]

    def resolve_settings(self) -> Settings:
        if self.settings is not None:
            return self.settings
        fields = self.node_type.settings_model().model_fields
        return self._checked(
            {
                key: _as_messages(value)
                if key in fields and WHOLE_MESSAGES in fields[key].metadata
                else converter_for(fields[key].annotation)(_read(value))
                if isinstance(value, Port | Message)
                else with_values(value, _read)
                if any(True for _ in readables_in(value))
                else value
                for key, value in self.given.items()
            }
        )

    def recordable(self, settings: Settings) -> dict[str, Any]:
        """The given settings that are values. Functions and other code come from the source on every run."""
        return {key: value for key in self.given if is_plain(value := getattr(settings, key))}

    def with_recorded(self, settings: Settings, recorded: dict[str, Any]) -> Settings:
        """The settings as they were first journaled, with the code that is given now."""
        now = self.recordable(settings)
        code = {key: getattr(settings, key) for key in self.given if key not in now}
        # An unchanged value is kept as it is, since JSON would turn a tuple into a list.
        values = {
            key: now[key] if key in now and dumps(now[key]) == dumps(was) else was for key, was in recorded.items()
        }
        return self._checked(values | code)


def _branches_in(value: Any) -> list[Any]:
    """To a join, a list of nodes is that many inputs, each of which may be skipped."""
    is_list = isinstance(value, list | tuple) and any(isinstance(item, Port) for item in value)
    return list(value) if is_list else [value]


def _snapshot(value: Any) -> Any:
    """The caller may change its list before the nodes in it have settled."""
    if isinstance(value, list | tuple):
        return [_snapshot(item) for item in value]
    return {key: _snapshot(item) for key, item in value.items()} if isinstance(value, dict) else value


def _default_settings(node_type: type[Node]) -> Settings:
    if "_defaults" not in vars(node_type):
        node_type._defaults = check_settings(node_type.__name__, node_type.settings_model({}), {})
    return node_type._defaults


def _read(source: Port | Message) -> Message:
    message = source if isinstance(source, Message) else source._outcome.value_at(source._port)
    if message is None:
        raise LookupError
    return message


def _as_messages(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_messages(item) for item in value]
    return _read(value) if isinstance(value, Port) else value


def _resolved_input(value: Any) -> Message | None:
    try:
        return _read(value) if isinstance(value, Port) else Message.of(with_values(value, _read))
    except LookupError:
        return None


def is_plain(value: object) -> bool:
    """Whether JSON can hold it."""
    if isinstance(value, _PLAIN):
        return True
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_plain(item) for key, item in value.items())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return all(is_plain(getattr(value, field.name)) for field in dataclasses.fields(value))
    return False
