"""What a model is told of a tool's result: text without secrets, and of bounded length."""

from __future__ import annotations

import asyncio
from hashlib import blake2b

from agentpark.core.files import write_atomically
from agentpark.core.message import Message, Meta
from agentpark.store import Store

# In a result whose image the model must see to go on. Of several in one turn, only the last is shown.
FOR_THE_MODEL = Meta({"show_model": True}, private=True)


async def told_to_model(result: Message, limit: int, store: Store) -> str:
    """The result's text. If that is over `limit`, its start and its end, and the file that holds the whole."""
    text = result.text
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
