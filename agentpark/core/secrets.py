"""A park's secrets, and the masking that keeps them out of all that is stored or shown."""

from __future__ import annotations

import io
import os
import re
from pathlib import Path

from agentpark.core.files import read_text
from agentpark.core.jsonio import quote

# Shorter values would match ordinary text.
SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|ACCESS_KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD)$", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"‹secret ([\w.-]+)›")


class Secrets:
    """The values in `.env`, and the environment variables that are named like keys."""

    def __init__(self, env_file: Path) -> None:
        self._env_file = str(env_file)
        self._seen: object = None
        self._from_file: dict[str, str] = {}
        self._declared: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._spellings: list[tuple[str, str]] = []
        self.refresh()

    def refresh(self) -> None:
        """Take in changes to `.env` and the environment."""
        modified = os.stat(self._env_file).st_mtime_ns if os.access(self._env_file, os.F_OK) else None
        # Decoding the whole environment would cost more than the rest of starting a run.
        seen = (modified, dict(getattr(os.environ, "_data", os.environ)))
        if seen == self._seen:
            return
        self._from_file = {}
        if modified is not None:
            from dotenv import dotenv_values

            parsed = dotenv_values(stream=io.StringIO(read_text(Path(self._env_file))), interpolate=False)
            self._from_file = {name: value for name, value in parsed.items() if value}
        self._seen = seen
        self._index()

    def _index(self) -> None:
        named_like_keys = {name: value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
        self._values = self._from_file | named_like_keys | self._declared
        shadowed = {f"{name}.env": value for name, value in self._from_file.items() if self._values[name] != value}
        self._values |= shadowed
        # Text is masked both plain and inside JSON.
        spellings = {
            (spelling, f"‹secret {name}›")
            for name, value in self._values.items()
            if len(value) >= SHORTEST_SECRET
            for spelling in (value, quote(value)[1:-1])
        }
        self._spellings = sorted(spellings, key=lambda pair: (-len(pair[0]), pair))

    def get(self, name: str) -> str | None:
        """A secret from the environment, else from `.env`. From now on it is masked, whatever its name."""
        self.refresh()
        value = os.environ.get(name) or self._from_file.get(name)
        if value:
            self.declare(name, value)
        return value

    def declare(self, name: str, value: str) -> None:
        if self._values.get(name) != value:
            self._declared[name] = value
            self._index()

    def declare_field(self, name: str, value: object) -> None:
        """Mask what was typed into a password field. Each value has its own name, since visitors share fields."""
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                self.declare_field(name, item)
        elif isinstance(value, str) and value not in self._values.values():
            self.declare(f"{name}.{os.urandom(3).hex()}", value)

    def child_environment(self) -> dict[str, str]:
        """The environment for a child process, without model keys or AgentPark's own token."""
        return {
            name: value
            for name, value in os.environ.items()
            if name not in self._declared and not name.endswith("API_KEY") and name != "AGENTPARK_TOKEN"
        }

    def mask(self, text: str) -> str:
        for secret, placeholder in self._spellings:
            if secret in text:
                text = text.replace(secret, placeholder)
        return text

    def unfinished_tail(self, text: str) -> int:
        """How many characters at the end of streamed text could be the start of a secret."""
        longest = 0
        for secret, _ in self._spellings:
            start = text.find(secret[0], max(0, len(text) - len(secret) + 1))
            while start != -1 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1)
            if start != -1:
                longest = max(longest, len(text) - start)
        return longest

    def unmask_json(self, masked: str) -> str:
        """Put the secrets back into journaled JSON, so that a resumed step sees what the first try saw."""
        if "‹secret " not in masked:
            return masked
        return _PLACEHOLDER.sub(
            lambda found: quote(self._values.get(found[1]) or self.get(found[1]) or found[0])[1:-1], masked
        )
