"""A talk with the companion: reads what is typed, and shows each turn."""

from __future__ import annotations

import sys
from collections.abc import Callable

from rich.console import Console

from agentpark.cli import questions
from agentpark.cli.attend import Watch
from agentpark.cli.markdown import MarkdownStream
from agentpark.cli.progress import Progress
from agentpark.cli.signals import stop_signals
from agentpark.cli.summary import usage_line
from agentpark.cli.terminal import excerpt, is_terminal, say, show
from agentpark.core.park import Park
from agentpark.notebook.graph import GraphRun
from agentpark.service.companion import NODE, tell_companion
from agentpark.store.events import RunEvent

COMMANDS = {
    "/clear": "forget this conversation",
    "/restart": "restart MCP servers and, with --serve, the server",
    "/help": "show this",
    "/exit": "leave, as Ctrl-D does",
}


class _Turn(Progress):
    """The answer as Markdown, with a line for each tool call."""

    def __init__(self, told: set[str], *, debug: bool) -> None:
        self._markdown = MarkdownStream(Console()) if is_terminal(sys.stdout) else None
        self._told = told
        self._debug = debug
        self.has_answered = False

    def take(self, events: list[RunEvent]) -> None:
        for event in events:
            step = event.path.removeprefix(f"{NODE}/")
            is_model = step.partition("[")[0] == "turn"
            if event.kind == "text":
                if is_model and event.channel == "text" and self._markdown:
                    self._markdown.put(event.text, event.offset)
                    self.has_answered = True
            elif self._debug:
                self._line(f"{event.kind} {event.path} {event.status} {event.text}")
            elif event.kind == "notice" and event.text not in self._told:
                self._told.add(event.text)
                self._line(event.text)
            elif event.kind == "step" and is_model and event.status == "done":
                self.rest()
            elif event.kind == "step" and not is_model and step != NODE and event.status in ("done", "failed"):
                self._line(f"{excerpt(step)}: {event.status}")
        if self._markdown:
            self._markdown.draw()

    def _line(self, text: str) -> None:
        self.rest()
        say(text, "dim")

    def rest(self) -> None:
        if self._markdown:
            self._markdown.finish()


def take_turn(park: Park, message: str, told: set[str], *, debug: bool) -> tuple[GraphRun, int]:
    """The turn's run, and the signal that stopped it, if one did. `told` holds the notices shown so far."""
    watch, turn = Watch(), _Turn(told, debug=debug)
    with stop_signals(watch.on_signal):
        run = tell_companion(park, message)
        try:
            watch.follow(run, turn, may_ask=questions.can_ask())
        except BaseException:
            run.stop()
            raise
        finally:
            turn.rest()
    if run.status == "done" and not turn.has_answered:
        show(next(iter(run[NODE].record.outputs().values())).text)
    for request in run.requests:
        say(f"{questions.describe(request)}\n{questions.how_to_answer(request)}")
    if run.status == "failed" and run.error:
        say(f"Error: {run.error.message}", "red")
    elif run.status == "cancelled":
        say("Stopped.", "yellow")
    if is_terminal(sys.stderr) and (usage := usage_line(run.usage)):
        say(usage, "dim")
    return run, watch.signal


def line_reader() -> Callable[[], str]:
    """It raises EOFError at the end of the input. History is not written to disk, since a line may hold a key."""
    if not (is_terminal(sys.stdin) and is_terminal(sys.stdout)):
        return input
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.key_binding import KeyBindings

    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    completer = WordCompleter(list(COMMANDS), meta_dict=COMMANDS, sentence=True)
    session: PromptSession[str] = PromptSession(
        "you> ", key_bindings=keys, completer=completer, complete_while_typing=False, reserve_space_for_menu=0
    )
    return session.prompt


def describe_terminal() -> str:
    import os

    console = Console()
    streams = ", ".join(f"{name}={is_terminal(getattr(sys, name))}" for name in ("stdin", "stdout", "stderr"))
    return (
        f"Terminal: {streams}; {console.width}x{console.height}; encoding {console.encoding}; "
        f"colours {console.color_system}; TERM={os.environ.get('TERM', '')}"
    )
