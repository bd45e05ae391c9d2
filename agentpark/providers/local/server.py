"""One server a model, shared by every caller in this process, on whichever event loop."""

from __future__ import annotations

import asyncio
import atexit
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from agentpark.core.errors import ProviderError
from agentpark.providers.local.child import Child
from agentpark.providers.local.source import STARTER, Source, locate

STARTER_NOTICE = (
    f"{STARTER} is a small starter model and often gets things wrong. For better answers set an API key such as "
    "OPENAI_API_KEY, or name a larger GGUF file as `model` in providers/local.toml."
)

_children: dict[Path, Child] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class LocalServer:
    base_url: str
    api_key: str = field(repr=False)
    model: str
    pid: int


async def local_server(model: str | None, root: Path, report: Callable[[str], None]) -> LocalServer:
    """The running server for `model`, which is fetched and started if need be.

    `model` is None for the starter, a GGUF path relative to `root`, or a Hugging Face name.
    Call this before each request: it is quick while the server lives, and replaces one that died.
    """
    source = await asyncio.to_thread(locate, model, root)
    child = _join(source)
    try:
        base_url = await _follow(child, report)
    finally:
        if _leave(child):
            await asyncio.to_thread(child.wait)
    return LocalServer(base_url, child.api_key, source.name, child.pid)


@atexit.register
def stop_local_servers() -> None:
    """End every server of this process and free its memory. The next call starts a new one."""
    with _lock:
        children = list(_children.values())
        _children.clear()
    for child in children:
        child.stop()
    for child in children:
        child.wait()


def _join(source: Source) -> Child:
    with _lock:
        child = _children.get(source.path)
        if child is None or not child.usable:
            _require_extra()
            child = _children[source.path] = Child(source)
            if source.name == STARTER:
                child.notices.append(STARTER_NOTICE)
            child.start()
        child.waiters += 1
        return child


def _leave(child: Child) -> bool:
    """Stop waiting for `child`. The last to give up on one that is not ready stops it, and is told so."""
    with _lock:
        child.waiters -= 1
        abandoned = child.waiters == 0 and child.base_url is None
        if abandoned:
            child.stop()
        return abandoned


async def _follow(child: Child, report: Callable[[str], None]) -> str:
    if child.base_url:
        return child.base_url
    told = 0
    while True:
        base_url, failure = child.base_url, child.failure
        for notice in child.notices[told:]:
            told += 1
            report(notice)
        if base_url:
            return base_url
        if failure:
            raise ProviderError(failure)
        await asyncio.sleep(0.05)


def _require_extra() -> None:
    if missing := [name for name in ("xllamacpp", "gguf", "numpy", "huggingface_hub") if find_spec(name) is None]:
        raise ProviderError(
            f"The local model needs {', '.join(missing)}. Run `pip install 'agentpark[local]'` "
            "(in a checkout, `pip install -e '.[local]'`), or set an API key such as OPENAI_API_KEY."
        )
