"""One driver for each CLI. Each runs one turn, and gives the agent's last words or raises."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from agentpark.coding.drivers import claude, codex, gemini, template
from agentpark.coding.drivers.turn import Turn


class Driver(NamedTuple):
    run: Callable[[Turn], Awaitable[str]]
    prefixes: tuple[str, ...]  # of the environment variables that are its own
    login: str


DRIVERS = {
    "claude": Driver(claude.run, ("ANTHROPIC_", "CLAUDE_"), "Run `claude` and type /login, or set ANTHROPIC_API_KEY."),
    "codex": Driver(codex.run, ("CODEX_", "OPENAI_"), "Run `codex login`."),
    "gemini": Driver(gemini.run, ("GEMINI_", "GOOGLE_"), "Run `gemini` and sign in, or set GEMINI_API_KEY."),
    "command": Driver(template.run, (), "Log in to that program."),
}
