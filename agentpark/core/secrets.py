"""A park's secrets, and the masking that keeps them out of all that is stored or shown."""

from __future__ import annotations

import io
import os
import re
from contextlib import suppress
from hashlib import pbkdf2_hmac
from pathlib import Path

from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.jsonio import quote

SHORTEST_SECRET = 4
LONG = 8  # a shorter value may well be ordinary text
_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|ACCESS_KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD)$", re.IGNORECASE)
_PASSWORD_NAME = re.compile(r"^password\.|(^|[_.-])(PASSWORD|PASSWD|PASS|PIN)(\.env)?$", re.IGNORECASE)
_KEY_NAME = re.compile(r"(KEY|TOKEN|SECRET|AUTHORIZATION)(\.env)?$", re.IGNORECASE)
_WORD_OR_NUMBER = re.compile(r"[a-z_]+|\d+", re.IGNORECASE)
_PART_OF_OTHERS = re.compile(r"[a-z]+|[\da-f]+", re.IGNORECASE)  # of longer words, numbers and hashes
_WORD_START = r"(?:(?<![A-Za-z\d])(?<!\d\.)|(?<=\\[nrtbf])|(?<=\\u[\da-f]{4}))"  # in JSON, also after an escape
_KEY_VARIABLE = re.compile(r"""\bapi_key_env["']?\s*=\s*["']\s*(\w+)""")
_PLACEHOLDER = re.compile(r"‹secret ([\w.-]+)›")
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*')
_MASKED_NUMBER = re.compile(r'"‹number ([\d.eE+-]+)›"')
# A message's own keys and kinds, which have to stay readable whatever someone chose as a password.
_MESSAGE_WORD = re.compile(r'"(resource|structured|tool_call|call_id|status|result|model|document|image|video|audio)"')


def _is_masked(name: str, value: str) -> bool:
    """A short value needs a secret's name. As a key it must not be a stand-in such as "dummy", or a count."""
    if len(value) >= LONG:
        return True
    if len(value) < SHORTEST_SECRET or value.lower() in ("true", "false", "none", "null"):
        return False
    return bool(_PASSWORD_NAME.search(name) or (_KEY_NAME.search(name) and not _WORD_OR_NUMBER.fullmatch(value)))


def _pattern_of(secret: str) -> str:
    if len(secret) < LONG and _PART_OF_OTHERS.fullmatch(secret):
        return rf"{_WORD_START}{re.escape(secret)}(?![A-Za-z\d])"
    return re.escape(secret)


class Secrets:
    """The values in `.env`, and the environment variables that are named like keys."""

    def __init__(self, env_file: Path, providers: Path) -> None:
        self._providers = providers
        self._env_file = str(env_file)
        self._seen: object = None
        self._from_file: dict[str, str] = {}
        self._declared: dict[str, str] = {}
        self._passwords: set[str] = set()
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
            if _is_masked(name, value)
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
        elif isinstance(value, str) and value not in self._passwords:
            # The same in every process, so that a resume can unmask it; too short and slow to give the value away.
            tag = pbkdf2_hmac("sha256", value.encode(errors="replace"), b"agentpark", 50_000, 3).hex()
            self._passwords.add(value)
            self.declare(f"password.{tag}", value)

    def child_environment(self) -> dict[str, str]:
        """The environment for a child process, without model keys or AgentPark's own token and database password."""
        withheld = {*self._declared, "AGENTPARK_TOKEN", "AGENTPARK_DATABASE_PASSWORD"}
        for file in self._providers.glob("*.[tT][oO][mM][lL]"):
            with suppress(UsageError):  # searched, not parsed, so that a file with a mistake still guards its key
                withheld.update(_KEY_VARIABLE.findall(read_text(file)))
        return {name: value for name, value in os.environ.items() if not (name in withheld or name.endswith("API_KEY"))}

    def mask(self, text: str) -> str:
        spellings = {secret: placeholder for secret, placeholder in reversed(self._spellings) if secret in text}
        if not spellings:
            return text
        # In one pass, since a password may be a word of another's placeholder.
        return re.sub("|".join(map(_pattern_of, reversed(spellings))), lambda found: spellings[found[0]], text)

    def mask_json(self, json: str) -> str:
        """Valid JSON in which a placeholder's opening mark is escaped everywhere else, so that no text poses as one."""
        for secret, _ in self._spellings:
            if secret in json:
                return _JSON_TOKEN.sub(self._mask_token, json)
        return json.replace("‹", "\\u2039")

    def _mask_token(self, found: re.Match[str]) -> str:
        token = found[0].replace("‹", "\\u2039")
        masked = token if _MESSAGE_WORD.fullmatch(token) else self.mask(token)
        return masked if masked == token or token[0] == '"' else f'"‹number {masked}›"'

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
        json = _PLACEHOLDER.sub(
            lambda found: quote(self._values.get(found[1]) or self.get(found[1]) or found[0])[1:-1], masked
        )
        return _MASKED_NUMBER.sub(r"\1", json)
