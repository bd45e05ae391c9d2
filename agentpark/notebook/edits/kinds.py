"""Every edit as data, for requests and tool calls."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter, ValidationError

from agentpark.core.contract import explain_invalid
from agentpark.core.errors import UsageError
from agentpark.core.park import Park
from agentpark.notebook.edits import arguments, names, nodes
from agentpark.notebook.edits.draft import Draft

_Slot = Annotated[int | str | None, Field(description="An input's position from 0, a setting, or 'after'.")]


class _Edit(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class AddNode(_Edit):
    op: Literal["add"] = "add"
    type: str = Field(description="A node type's name or id.")
    name: str | None = None
    inputs: list[JsonValue] = []
    settings: dict[str, JsonValue] = {}
    source: str | None = Field(None, description="A node to take its input from.")
    port: str = Field("", description="Of `source`; empty for its own result.")


class DeleteNode(_Edit):
    """The nodes that it feeds are disconnected. It is refused if code reads the node."""

    op: Literal["delete"] = "delete"
    node: str
    ungate: bool = Field(False, description="Delete it although nodes that it holds back would then always run.")


class DuplicateNode(_Edit):
    op: Literal["duplicate"] = "duplicate"
    node: str
    name: str | None = None


class RenameNode(_Edit):
    op: Literal["rename"] = "rename"
    node: str
    name: str


class SetSetting(_Edit):
    op: Literal["set"] = "set"
    node: str
    key: str
    value: JsonValue


class ClearSetting(_Edit):
    op: Literal["clear"] = "clear"
    node: str
    key: str


class SetInput(_Edit):
    op: Literal["input"] = "input"
    node: str
    index: int = Field(0, ge=0)
    value: JsonValue


class Connect(_Edit):
    op: Literal["connect"] = "connect"
    source: str
    target: str
    port: str = Field("", description="Empty for the node's own result.")
    slot: _Slot = None


class Disconnect(_Edit):
    op: Literal["disconnect"] = "disconnect"
    source: str
    target: str
    port: str | None = None
    slot: _Slot = None


Edit = Annotated[
    AddNode | DeleteNode | DuplicateNode | RenameNode | SetSetting | ClearSetting | SetInput | Connect | Disconnect,
    Field(discriminator="op"),
]
_EDIT: TypeAdapter[Edit] = TypeAdapter(Edit)
_FUNCTIONS: dict[str, Callable[..., Draft]] = {
    "add": nodes.add_node,
    "delete": nodes.delete_node,
    "duplicate": nodes.duplicate_node,
    "rename": names.rename_node,
    "set": arguments.set_setting,
    "clear": arguments.clear_setting,
    "input": arguments.set_input,
    "connect": arguments.connect,
    "disconnect": arguments.disconnect,
}


def edit_source(source: str, edit: Edit | dict[str, Any], path: Path, park: Park) -> str:
    """The source after the edit. `path` only names it in errors; `park` has the drop-in types."""
    try:
        fields = dict(_EDIT.validate_python(edit))
    except ValidationError as error:
        raise UsageError(f"That is not an edit. {explain_invalid(error)}") from None
    return _FUNCTIONS[fields.pop("op")](Draft(source, path, park), **fields).text
