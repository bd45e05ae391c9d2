"""The base of every node type. An instance is a handle on one step."""

from __future__ import annotations

import inspect
import re
import sys
from typing import TYPE_CHECKING, Any, ClassVar

from agentpark.core import contract
from agentpark.core.contract import EFFECTS, FAILED, RESULT, Effect, NodeState
from agentpark.core.errors import AgentParkError, UsageError, not_found
from agentpark.core.failure import Failure
from agentpark.core.message import PART_KINDS
from agentpark.core.usage import Usage
from agentpark.engine.arguments import Arguments
from agentpark.engine.naming import Origin, origin_of
from agentpark.engine.port import NotAValue, Port
from agentpark.engine.scope import ambient_driver, current_scope

if TYPE_CHECKING:
    from agentpark.engine.context import Context
    from agentpark.engine.fingerprint import CodeDigest


class Node(Port):
    """Subclass it, declare the attributes below and write `run`. For a plain function, `@node` does that."""

    type_id: ClassVar[str] = "node"
    effect: ClassVar[Effect] = "external"
    idempotent: ClassVar[bool] = False  # an external step that is safe to repeat after a crash
    Settings: ClassVar[type[contract.Settings]] = contract.Settings
    inputs: ClassVar[tuple[int, int | None]] = (0, 1)  # the fewest and the most
    input_name: ClassVar[str] = ""  # a keyword that may stand for the first input
    ports: ClassVar[tuple[str, ...]] = ()  # besides its own result and `failed`
    accepts: ClassVar[tuple[str, ...]] = PART_KINDS
    produces: ClassVar[tuple[str, ...]] = PART_KINDS
    is_trigger: ClassVar[bool] = False
    is_container: ClassVar[bool] = False  # runs the user's nodes inside it, whose effects it cannot know
    keeps_time: ClassVar[bool] = False  # applies `timeout` itself, to its work and not to its waiting
    is_join: ClassVar[bool] = False  # runs even if some inputs were skipped
    only_asks: ClassVar[bool] = False  # external only so that nothing but a real run asks a person

    _defaults: ClassVar[contract.Settings]
    _digest: ClassVar[CodeDigest]
    __slots__ = ()

    def __init_subclass__(cls) -> None:
        if "type_id" not in vars(cls):
            cls.type_id = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower().removesuffix("_node") + "_node"
        if cls.effect not in EFFECTS:
            raise not_found("effect", cls.effect, EFFECTS)
        for port in cls.ports:
            if port.isidentifier() and not hasattr(cls, port):
                setattr(cls, port, property(lambda self, port=port: Port(self._outcome, port)))  # type: ignore[misc]

    def __init__(self, *inputs: object, **settings: Any) -> None:
        self._port = RESULT
        try:
            if current_scope.get() is None:
                ambient_driver()  # first, since a kernel tells how to read the caller's position
            self._join_run(inputs, settings, origin_of(sys._getframe(1)))
        except AgentParkError as error:
            error.__traceback__ = None  # so that it ends at the user's line
            raise

    def _join_run(self, inputs: tuple[object, ...], settings: dict[str, Any], origin: Origin) -> None:
        if settings and not inputs and self.input_name in settings:
            inputs = (settings.pop(self.input_name),)
        arguments = Arguments(type(self), inputs, settings)
        scope = current_scope.get()
        if scope is None:
            ambient_driver()(self, arguments, origin)
        else:
            scope.add(self, arguments, origin)

    async def run(self, ctx: Context[Any]) -> object:
        """Do the work, on the engine's event loop. Return a value, a `Message` or `Ports`."""
        raise NotImplementedError(f"{type(self).__name__} needs an `async def run(self, ctx)`.")

    @classmethod
    def settings_model(cls, given: dict[str, Any] | None = None) -> type[contract.Settings]:
        return cls.Settings

    @classmethod
    def effect_with(cls, settings: Any) -> Effect:
        """The strongest thing that it may do with these settings, the steps inside it included where known."""
        return cls.effect

    @classmethod
    def effect_to_warn_of(cls) -> Effect:
        """What people are told that it does."""
        return "pure" if cls.only_asks else cls.effect

    @classmethod
    def code_behind(cls, given: dict[str, Any]) -> list[Any]:
        """Code that these settings only name. When it changes, the node is stale."""
        return []

    @classmethod
    def check_call(cls, count: int, settings: dict[str, Any]) -> None:
        """Refuse a wrong number of inputs, or settings that do not go with them, at the user's line."""
        fewest, most = cls.inputs
        if count < fewest or (most is not None and count > most):
            wanted = f"at least {fewest}" if count < fewest else f"at most {most}"
            advice = "Pass a node or a value" if count < fewest else "Settings go by keyword; MultiInput joins inputs"
            raise UsageError(f"{cls.__name__} takes {wanted} input(s), and got {count}. {advice}.")

    @classmethod
    def takes_keyword(cls, keyword: str, count: int) -> bool:
        """Whether `name` or `after` is the node's own setting here, and not the one that all nodes take."""
        return False

    @classmethod
    def describe(cls) -> dict[str, Any]:
        """The type's entry in the node catalog."""
        from pydantic.json_schema import GenerateJsonSchema

        class Lenient(GenerateJsonSchema):
            def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
                return {"format": "python"}  # a function or a class: code, which a form cannot edit

        return {
            "id": cls.type_id,
            "name": cls.__name__,
            "description": inspect.cleandoc(cls.__doc__ or ""),
            "effect": cls.effect,
            "trigger": cls.is_trigger,
            "inputs": {"min": cls.inputs[0], "max": cls.inputs[1]},
            "ports": [*cls.ports, FAILED],
            "accepts": list(cls.accepts),
            "produces": list(cls.produces),
            "settings": cls.settings_model().model_json_schema(schema_generator=Lenient),
        }

    def port_names(self) -> tuple[str, ...] | None:
        """The ports that can be asked for with `[...]`; None if they are not known yet."""
        return self.ports

    @property
    def name(self) -> str:
        return self._outcome.path

    @property
    def status(self) -> NodeState:
        """Its state now. This does not wait."""
        self._outcome.peek()
        return self._outcome.status

    @property
    def error(self) -> Failure | None:
        return self._outcome.failure

    @property
    def usage(self) -> Usage:
        self._outcome.wait()
        return self._outcome.usage

    @property
    def failed(self) -> Port:
        """Fires with the error's text. Once this port is used, the node's failure does not fail the run."""
        self._outcome.use_failed_port()
        return Port(self._outcome, FAILED)

    def __getitem__(self, port: str | int) -> Port:
        if port == FAILED:
            return self.failed
        known = self.port_names()
        if known is not None and str(port) not in known:
            raise not_found(
                f"port of {self.name}", str(port), [*known, FAILED], "To index its value, use `.data[...]`."
            )
        return Port(self._outcome, str(port))

    def __bool__(self) -> bool:
        name = self.name
        example = f"`if {name}.{self.ports[0]}:`" if self.ports and self.ports[0].isidentifier() else None
        raise NotAValue(
            f"{name} is a node, so it is neither true nor false. Test its value, as in `if {name}.text:`, "
            f"or a port, as in {example or f'`if {name}.failed:`'}."
        )

    def __repr__(self) -> str:
        outcome = getattr(self, "_outcome", None)
        return f"<{type(self).__name__} {outcome.path}: {outcome.status}>" if outcome else object.__repr__(self)
