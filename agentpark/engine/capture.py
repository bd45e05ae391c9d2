"""Collects a child's output as text, in bounded memory, and streams what it keeps."""

from __future__ import annotations

import codecs
import io
import os
import sys
from typing import IO, Any, Self

from agentpark.core.errors import UsageError
from agentpark.engine.context import Context

# In characters. Output longer than head and tail together loses its middle, and is kept whole in a file.
HEAD = 1_000_000
TAIL = 100_000
LONGEST_OUTPUT = 1_000_000_000


class Capture:
    """Feed it with `add`, inside a `with` block. Afterwards `text` is what was kept and streamed."""

    def __init__(self, ctx: Context[Any], channel: str, encoding: str = "utf-8") -> None:
        self.text = ""
        self._ctx = ctx
        self._channel = channel
        self._secrets = ctx.park.secrets
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=sys.platform == "win32")
        self._held = ""
        self._head = io.StringIO()
        self._tail = ""
        self._length = 0
        self._file: IO[str] | None = None

    def __enter__(self) -> Self:
        return self

    def add(self, data: bytes) -> None:
        text = self._held + self._decoder.decode(data)
        # No piece ends inside a secret, so each can be masked alone and the cut cannot expose half of one.
        end = len(text) - self._secrets.unfinished_tail(self._secrets.mask(text))
        self._held = text[end:]
        self._keep(text[:end])
        if self._length > LONGEST_OUTPUT:
            raise UsageError(f"The command printed over {LONGEST_OUTPUT:,} characters. Redirect its output to a file.")

    def _keep(self, text: str) -> None:
        self._length += len(text)
        if self._head.tell() < HEAD:
            self._head.write(text)
            self._ctx.stream(text, self._channel)
        elif self._file is None and len(self._tail) + len(text) <= TAIL:
            self._tail += text
        else:
            if self._file is None:
                self._file = self._open_file()
                text, self._tail = self._tail + text, ""
            text = self._secrets.mask(text)
            self._file.write(text)
            self._tail = (self._tail + text)[-TAIL:]

    def _open_file(self) -> IO[str]:
        path = self._ctx.park.memories / "output" / f"{os.urandom(6).hex()}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("x", encoding="utf-8", errors="replace", newline="")
        file.write(self._secrets.mask(self._head.getvalue()))
        self._ctx.notice(f"The output is long. All of it goes to {path}")
        return file

    def __exit__(self, *_: object) -> None:
        self._keep(self._held + self._decoder.decode(b"", final=True))
        rest = self._tail
        if self._file:
            self._file.close()
            rest = f"\n[Cut here. All {self._length:,} characters are in {self._file.name}]\n{rest}"
        self._ctx.stream(rest, self._channel)
        self.text = self._head.getvalue() + rest
