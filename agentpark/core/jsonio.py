"""The one JSON dialect of the journal: compact, with pydantic's spelling of models, dates, paths and sets."""

from __future__ import annotations

import json
from typing import Any

from agentpark.core.errors import UsageError


def _plain(value: object) -> Any:
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, by_alias=True)


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain).encode
_encode_spaced = json.JSONEncoder(ensure_ascii=False, default=_plain).encode
loads = json.JSONDecoder().decode
quote = json.encoder.encode_basestring


def dumps(value: object, *, spaced: bool = False) -> str:
    try:
        if type(value) is int:  # the encoder takes longer to set up than to run
            return str(value)
        return _encode_spaced(value) if spaced else _encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(
            f"A {type(value).__name__} cannot be recorded ({error}). "
            "Use text, JSON values or a pydantic model, or write it to a file and pass the Path."
        ) from None


def encodable(json: str) -> str:
    """Half of a surrogate pair, as left by a cut emoji, has no UTF-8 form. It becomes its escape."""
    return json if json.isascii() else json.encode("utf-8", "backslashreplace").decode()
