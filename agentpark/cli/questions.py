"""Shows requests for a person, and asks them on a terminal."""

from __future__ import annotations

import sys

from agentpark.cli.options import command_line
from agentpark.cli.terminal import is_terminal, say, write
from agentpark.core.errors import Conflict, UsageError
from agentpark.engine.run import Run
from agentpark.store.requests import Request


def can_ask() -> bool:
    return is_terminal(sys.stdin) and is_terminal(sys.stderr)


def describe(request: Request) -> str:
    """The question, below all that it is about."""
    about = [f"  | {line}" for line in request.message.text.splitlines()]
    files = [f"  | {file}" for file in request.message.files if file.uri not in request.message.text]
    return "\n".join([*about, *files, f"{request.path or request.graph} asks: {request.question}"])


def how_to_answer(request: Request) -> str:
    return "\n".join(f"  {command_line('answer', request.id, reply)}" for reply in request.choices or ["TEXT"])


def ask(run: Run, request: Request) -> bool:
    """Ask until the reply makes sense. False if the person ends the input instead, which leaves the run waiting."""
    say(describe(request), "bold")
    while True:
        write(sys.stderr, f"{' / '.join(request.choices)}> ")
        if not (line := sys.stdin.readline()):
            write(sys.stderr, "\n")
            return False
        if not (reply := line.strip()):
            continue
        comment = ""
        if request.choices:
            reply, _, comment = reply.partition(" ")
            reply = reply.rstrip(",.:!")
        try:
            request.read_answer(reply)
        except UsageError as error:
            say(str(error), "red")
            continue
        try:
            run.answer_request(request, reply, comment=comment.strip())
        except Conflict as error:  # it was answered elsewhere, or has expired
            say(str(error), "yellow")
        return True
