"""Safety rules: the commands, paths and secrets that an agent is stopped at or warned about."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from agentpark.core.errors import AgentParkError, UsageError, not_found
from agentpark.core.park import Park

ACTIONS = ("block", "warn", "off")
LONGEST_COMMAND = 100_000


class Rule(NamedTuple):
    kind: Literal["command", "path", "secret"]
    action: str
    about: str
    pattern: str


class Blocked(AgentParkError):
    """A safety rule forbids it."""

    retryable = False


_ARGS = r"[^;&|\n]{0,300}"  # within one command of a line
_GIT = r"\bgit (?:-[Cc] \S{1,300} ){0,5}"
_KEYS = (
    r"\b(?:AKIA|ASIA)(?![A-Z0-9]{9}EXAMPLE)[A-Z0-9]{16}\b|\bgh[pousr]_[A-Za-z0-9]{36,255}|\bgithub_pat_\w{60,255}"
    r"|(?<![\w-])sk-(?=[\w-]{0,99}[A-Z])(?=[\w-]{0,99}\d)[\w-]{32,255}|\b[sr]k_live_\w{20,255}"
    r"|\bxox[abprs]-\d[\w-]{20,255}|\bAIza[\w-]{35}|(?<![\w-])sk-(?:or-v1-)?[0-9a-f]{32,64}\b"
    r"|\b(?:hf|gsk)_[A-Za-z0-9]{30,60}\b|\bglpat-[\w-]{20,255}|(?<!\d)\d{8,10}:AA[\w-]{33}"
)
# An agent may use these, so no rule stops them. They must not be handed to other people.
_IN_URLS = (
    r"(?<=hooks\.slack\.com/services/)T\w{5,20}/B\w{5,20}/(?!X{8})\w{20,40}|(?<=/api/webhooks/)\d{15,22}/[\w-]{50,99}"
    r"|(?<=://)[\w.%-]{0,64}:(?=[^\s/@\"']{0,99}\d)(?![$<{%])[^\s/@\"']{8,99}(?=@)"
)
_PRIVATE_KEY = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\\n|[\s+]){1,20}[\w/=:,\\][\w/=:,\\+\s]{30,}"
RULES = {
    "delete_outside": Rule(
        "command",
        "block",
        "deletes the root, the home folder or a folder above",
        rf"\brm {_ARGS}(?<= )(?:/\w*|~|\$\{{?HOME\}}?|\.\.(?:/\.\.)*)/?\*?(?![^\s;&|)])",
    ),
    "disk": Rule(
        "command", "block", "overwrites a disk", r"\bmkfs\b|(?:\bof=|> ?)/dev/(?:sd|nvme|disk|[hv]d)|\bformat [a-z]:"
    ),
    "fork_bomb": Rule("command", "block", "starts processes without end", r": ?\(\) ?\{ ?: ?\| ?: ?&"),
    "pipe_to_shell": Rule(
        "command", "block", "runs a download unread", rf"\b(?:curl|wget) {_ARGS}\| ?(?:sudo )?(?:ba|z|da)?sh\b"
    ),
    "force_push": Rule(
        "command", "block", "overwrites a remote's history", rf"{_GIT}push\b{_ARGS} (?:--force|--mirror|-\w?f\b|\+\w)"
    ),
    "superuser": Rule("command", "warn", "runs as the superuser", r"\b(?:sudo|doas) "),
    "lose_changes": Rule(
        "command", "warn", "throws away uncommitted work", rf"{_GIT}(?:reset{_ARGS} --hard|clean{_ARGS} -\w{{0,4}}f)"
    ),
    "drop_data": Rule("command", "warn", "drops a table or database", r"\b(?:drop|truncate) (?:table|database)\b"),
    "open_permissions": Rule("command", "warn", "lets everyone write", rf"\bchmod {_ARGS}\b0?777\b"),
    "credential_files": Rule(
        "path",
        "block",
        "holds credentials",
        r"(?:^|/)(?:\.env(?:\.(?!example$|sample$|template$)[\w.]+)?|\.netrc|id_(?:rsa|ecdsa|ed25519))$"
        r"|(?:^|/)\.(?:ssh|aws|gnupg)(?:/|$)",
    ),
    "git_internals": Rule("path", "block", "is git's own", r"(?:^|/)\.git(?:/(?:hooks|config)\b|$)"),
    "agent_settings": Rule("path", "block", "can make a coding CLI run commands", r"(?:^|/)\.(?:codex|gemini)(?:/|$)"),
    "automation": Rule(
        "path",
        "warn",
        "is run by CI or obeyed by agents",
        r"(?:^|/)(?:\.github/workflows/|\.gitlab-ci\.yml$|\.husky/|\.claude/|\.mcp\.json$)",
    ),
    "private_key": Rule("secret", "block", "holds a private key", _PRIVATE_KEY),
    "api_key": Rule("secret", "block", "holds an API key", _KEYS),
    "park_secret": Rule("secret", "block", "holds one of this park's secrets", ""),
}


def mask(park: Park, text: str) -> str:
    """Without the park's secrets, and without what is shaped like a key."""
    return re.sub(f"{_KEYS}|{_PRIVATE_KEY}", "‹masked›", park.secrets.mask(text))


def mask_for_others(park: Park, text: str) -> str:
    """For a file that is handed on: also without the passwords and tokens in addresses."""
    return re.sub(_IN_URLS, "‹masked›", mask(park, text))


class Safety:
    """The rules as the [safety] table of agentpark.toml sets them."""

    def __init__(self, park: Park) -> None:
        self._park = park
        given = park.settings.get("safety", {})
        if not isinstance(given, dict) or any(str(action).lower() not in ACTIONS for action in given.values()):
            raise UsageError('[safety] in agentpark.toml is wrong. Set each rule to "block", "warn" or "off".')
        for name in given.keys() - RULES.keys():
            raise not_found("safety rule", name, RULES)
        self._actions = {name: given.get(name, rule.action).lower() for name, rule in RULES.items()}

    def enforce(self, *, command: str = "", files: Iterable[tuple[str, str]] = ()) -> list[str]:
        """Judge a command, and files as (path, new text). Raise `Blocked`, or give the warnings."""
        if len(command) > LONGEST_COMMAND:
            raise Blocked(f"The command has over {LONGEST_COMMAND:,} characters. Put it in a script.")
        plain = re.sub(r"[ \t]+", " ", re.sub(r"\\\n|['\"]", "", command))
        found = self._broken("command", plain, "The command") + self._broken("secret", command, "The command")
        # Of the paths, only credentials: commands often name .git just to leave it out.
        for word in set(re.split(r"[\s;&|<>()=]+", plain)):
            found += [each for each in self._broken("path", word, word) if each[0] == "credential_files"]
        for path, text in files:
            found += self._broken("path", path.replace("\\", "/"), path) + self._broken("secret", text, path)
        if blocked := [said for name, said in found if self._actions[name] == "block"]:
            raise Blocked(f"A safety rule blocks this. {' '.join(blocked[:20])} Do it another way.")
        return [f"Warning: {said}" for _, said in found]

    def _broken(self, kind: str, text: str, subject: str) -> list[tuple[str, str]]:
        return [
            (name, mask(self._park, f"{subject} {rule.about}{self._which(rule, text)} ({name})."))
            for name, rule in RULES.items()
            if text and rule.kind == kind and self._actions[name] != "off" and self._matches(rule, text)
        ]

    def _which(self, rule: Rule, text: str) -> str:
        """Every value in .env counts as a secret, so the owner needs to know which one it is."""
        names = () if rule.pattern else re.findall(r"‹secret ([\w.-]+)›", self._park.secrets.mask(text))
        return f": the value of {', '.join(dict.fromkeys(names))}" if names else ""

    def _matches(self, rule: Rule, text: str) -> bool:
        if not rule.pattern:
            return self._park.secrets.mask(text) != text
        return bool(re.search(rule.pattern, text, 0 if rule.kind == "secret" else re.IGNORECASE))
