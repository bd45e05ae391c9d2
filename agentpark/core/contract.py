"""What every node type declares and takes, and the states that steps and runs pass through."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from agentpark.core.errors import UsageError, not_found
from agentpark.core.message import Message

Model = TypeVar("Model", bound=BaseModel)
Effect = Literal["pure", "paid", "external"]
EFFECTS: tuple[Effect, ...] = ("pure", "paid", "external")  # weakest first

NodeState = Literal[
    "idle", "queued", "running", "waiting", "done", "skipped", "failed", "cancelled", "unknown", "stale"
]
RunState = Literal["queued", "running", "waiting", "done", "failed", "cancelled", "interrupted"]
SETTLED = frozenset({"done", "skipped", "failed", "cancelled", "stale"})
ENDED = frozenset({"done", "failed", "cancelled"})

OWNER = "main"  # the owner's conversation
MCP_PREFIX = "mcp-"  # of a run that an MCP client started
EVAL_PREFIX = "eval-"  # of a run that is one case of an eval, and a conversation by itself
RESULT = ""  # the port that is the node itself
FAILED = "failed"
WHOLE_MESSAGES = "whole messages"  # in a setting's Annotated type: its validator reads nodes' results for itself
PROVIDER = AliasChoices("provider", "provider_id")  # the two spellings of that setting


class Settings(BaseModel):
    """The settings that every node takes. A node type's own settings extend them."""

    model_config = ConfigDict(extra="forbid", defer_build=True, frozen=True, arbitrary_types_allowed=True)

    retries: int = Field(0, ge=0, le=100, description="How many more times to try after a failure.")
    timeout: float | None = Field(None, gt=0, description="Seconds that one try may take.")
    working_path: Path | None = Field(None, description="The folder that relative paths start from; the park if unset.")
    idempotent: bool = Field(False, description="Safe to repeat: after a crash, run it again without asking.")
    skills: list[str] = Field([], description="Skills that the node may use.")
    plugins: list[str] = Field([], description="Plugins that the node may use.")


class Ports:
    """A result for a node with several ports. Those that are not named do not fire; `result` is the node's own."""

    __slots__ = ("fired",)

    def __init__(self, result: object = None, /, fired: dict[str, Any] | None = None, **named: object) -> None:
        values = {**({} if result is None else {RESULT: result}), **(fired or {}), **named}
        self.fired = {str(port): Message.of(value) for port, value in values.items()}


def refuse_unknown_settings(type_name: str, model: type[Settings], given: dict[str, Any]) -> None:
    aliases = (field.validation_alias for field in model.model_fields.values())
    spellings = [name for alias in aliases if isinstance(alias, AliasChoices) for name in alias.choices]
    for key in given:
        if key not in model.model_fields and key not in spellings:
            if key == "model" and "provider" in model.model_fields:  # the nearest name, `mode`, would mislead
                raise UsageError(f"{type_name} has no `model`. Name it in providers/<id>.toml, and pass provider=<id>.")
            raise not_found(f"{type_name} setting", key, [*model.model_fields, "name", "after"])


def check_settings(type_name: str, model: type[Settings], given: dict[str, Any]) -> Settings:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        refuse_unknown_settings(type_name, model, given)
        raise UsageError(f"{type_name} has a wrong setting. {explain_invalid(error)}") from None


def validated(model: type[Model], given: object, source: str, advice: str = "") -> Model:
    """What a person wrote in `source`, such as a table of agentpark.toml, or an error that says what is wrong there."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise UsageError(f"{source} is wrong. {explain_invalid(error)} {advice}".rstrip()) from None


def explain_invalid(error: ValidationError) -> str:
    """Pydantic's complaints on one line, without the values, which may be large or private."""
    complaints = []
    for problem in error.errors()[:5]:
        # For a union, pydantic puts a description of each member's schema among the names.
        place = ".".join(str(key) for key in problem["loc"] if not str(key).endswith("]") or key == "[key]")
        said = problem["msg"].removeprefix("Value error, ").rstrip(".")
        complaints.append(f"{place}: {said}." if place else f"{said}.")
    return " ".join(complaints)
