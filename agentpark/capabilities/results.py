"""What a model is told of a tool's result: text without secrets, and of bounded length."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterator
from hashlib import blake2b
from itertools import islice

from agentpark.core.files import write_atomically
from agentpark.core.message import Data, Message, Meta, Text
from agentpark.store import Store

# In a result whose image the model must see to go on. Of several in one turn, only the last is shown.
FOR_THE_MODEL = Meta({"show_model": True}, private=True)
MOST_COMPARED = 200  # values of a result's data that are looked for in its text


async def told_to_model(result: Message, limit: int, store: Store) -> str:
    """The result's text. If that is over `limit`, its start and its end, and the file that holds the whole."""
    text = result.text
    if (data := result.data_part) and any(type(part) is Text for part in result.parts) and _adds_to(text, data):
        text = f"{text}\n{data.json}".lstrip()
    text = "\n".join([text, *(file.uri for file in result.files if file.uri not in text)])
    text = store.payloads.clean(text) or "(no output)"  # before the cut, which could leave half a secret
    if len(text) <= limit:
        return text
    whole = text.encode()
    file = store.park.memories / "tool-results" / f"{blake2b(whole, digest_size=8).hexdigest()}.txt"
    await asyncio.to_thread(write_atomically, file, whole)
    mark = f"\n[Cut here: the result has {len(text):,} characters. The whole is in {file}]\n"
    room = max(limit - len(mark), 0)
    return text[: room - room // 4] + mark + text[len(text) - room // 4 :]


def _adds_to(text: str, data: Data) -> bool:
    """MCP servers mostly give one result twice, as text and as data. Some give a mere summary as the text."""
    for value in islice(_values_in(json.loads(data.json)), MOST_COMPARED):
        spellings = (str(value), json.dumps(value).strip('"'), json.dumps(value, ensure_ascii=False).strip('"'))
        if not any(spelling in text for spelling in spellings):
            return True
    return False


def _values_in(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values_in(item)
    elif value is not None:
        yield value
