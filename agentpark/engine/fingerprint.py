"""A hash of all that goes into a node: inputs, settings and code. It decides staleness, never identity."""

from __future__ import annotations

import os
import pickle
from contextlib import suppress
from hashlib import blake2b
from types import CodeType, FunctionType
from typing import Any

from pydantic import BaseModel

from agentpark.core.contract import Settings
from agentpark.core.failure import MANGLED, is_users_file
from agentpark.core.message import Message
from agentpark.engine.arguments import Arguments, is_plain
from agentpark.engine.port import Port
from agentpark.store.payloads import Payloads


class CodeDigest:
    """Sums up code with the globals that it reads, in the same way in every process and driver."""

    def __init__(self, value: object) -> None:
        self.ports: list[Port] = []  # nodes that the code reads from outside
        self._words: list[str] = []
        self._seen: set[int] = set()
        try:
            self._add(value)
        except RecursionError:  # a value that holds itself cannot be compared, so it counts as changed
            self._words.append(os.urandom(8).hex())
        self.digest = _hash(self._words)
        self._words, self._seen = [], set()

    def _add(self, value: Any) -> None:
        if isinstance(value, Port):
            self.ports.append(value)
        elif is_plain(value) or isinstance(value, bytes | Message):
            self._words.append(repr(value))
        elif isinstance(value, set | frozenset):
            self._words += sorted(repr(item) for item in value if is_plain(item))
        elif id(value) not in self._seen:
            self._seen.add(id(value))
            for piece in self._pieces_of(value):
                self._add(piece)

    def _pieces_of(self, value: Any) -> list[Any]:
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, dict):
            return [*value, *value.values()]
        if isinstance(value, CodeType):
            return [value.co_code, [MANGLED.sub("", name) for name in value.co_names], *value.co_consts]
        if isinstance(value, FunctionType) and is_users_file(value.__code__.co_filename):
            used = [value.__globals__[name] for name in _names_in(value.__code__) if name in value.__globals__]
            cells = [cell.cell_contents for cell in value.__closure__ or () if "empty" not in repr(cell)]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *used, *cells]
        if isinstance(value, type) and issubclass(value, BaseModel):
            return [[name, field.annotation, field.description] for name, field in value.model_fields.items()]
        if isinstance(value, type) and issubclass(value, Port):
            return [getattr(value, "function", None) or getattr(value, "run", None), getattr(value, "effect", "")]
        if hasattr(type(value), "_convert_value"):  # one of marimo's UI elements
            return [value._value]
        if hasattr(type(value), "__array__") or hasattr(type(value), "__arrow_c_stream__"):  # arrays and data frames
            with suppress(Exception):  # a cell of one may hold anything
                return [blake2b(pickle.dumps(value)).hexdigest()]
        if arguments := getattr(value, "__args__", None):  # list[X] and the like
            return list(arguments)
        return [MANGLED.sub("", getattr(value if callable(value) else None, "__name__", type(value).__name__))]


def _names_in(code: CodeType) -> list[str]:
    inner = [name for const in code.co_consts if isinstance(const, CodeType) for name in _names_in(const)]
    return [*code.co_names, *inner]


def _hash(words: list[str]) -> str:
    return blake2b("\n".join(words).encode("utf-8", "backslashreplace"), digest_size=10).hexdigest()


def code_of(arguments: Arguments) -> list[CodeDigest]:
    """The digests of a node's type, and of the functions and classes among its settings."""
    node_type = arguments.node_type
    if "_digest" not in vars(node_type):
        node_type._digest = CodeDigest(node_type)
    given = arguments.given
    code = {key: value for key, value in given.items() if not is_plain(value)} if given else {}
    if named := node_type.code_behind(given):
        code[""] = named
    return [node_type._digest, CodeDigest(code)] if code else [node_type._digest]


class Fingerprint:
    __slots__ = ("_payloads", "_ports", "_words")

    def __init__(
        self, payloads: Payloads, arguments: Arguments, inputs: list[Message | None], settings: Settings
    ) -> None:
        self._payloads = payloads
        self._ports: list[Port] = []
        self._words = [arguments.node_type.type_id]
        for digest in code_of(arguments):
            self._ports += digest.ports
            self._words.append(digest.digest)
        for message in inputs:
            self._words.append(payloads.put_message(message) if message else "")
        if arguments.given:
            self._words.append(payloads.put(dict(sorted(arguments.recordable(settings).items()))))

    def value(self) -> str:
        """Ask when the step has ended: only then have the nodes that its code reads all settled."""
        if not self._ports:
            return _hash(self._words)
        read = (port._outcome.value_at(port._port) for port in self._ports)
        return _hash([*self._words, *[self._payloads.put_message(message) if message else "" for message in read]])
