"""The words of each notification."""

from __future__ import annotations

from agentpark.channels.contract import Button, Channel
from agentpark.channels.sending import Piece, check_file, split_text, text_of
from agentpark.core.contract import OWNER
from agentpark.core.errors import AgentParkError
from agentpark.store import Store
from agentpark.store.outbox import Letter
from agentpark.store.requests import Request

MOST_PIECES = 4  # of a request's text, and as many of its files


def compose(store: Store, channel: Channel, letter: Letter) -> tuple[list[Piece], list[Button]]:
    """Its pieces, and the buttons of the last. There are none if it is no longer news."""
    if letter.kind == "request":
        request = store.requests.get(letter.subject)
        return _ask(channel, request) if request.status == "pending" else ([], [])
    text = letter.text
    if letter.kind != "text":
        run = store.runs.get(letter.subject)
        cause = f"\n{run.error.message[:1000]}" if run.error else ""
        text = (
            f"{run.graph} is done (run {run.id})." if letter.kind == "done" else f"{run.graph} failed (run {run.id})."
        )
        text += cause if letter.kind == "failed" else ""
    return [*split_text(store.park.secrets.mask(text), channel.longest_text)], []


def _ask(channel: Channel, request: Request) -> tuple[list[Piece], list[Button]]:
    is_owners, mask = request.audience == OWNER, channel.account.park.secrets.mask
    files: list[Piece] = []
    left_out = []
    for file in (file for file in request.message.files if file.is_local):
        try:
            check_file(channel, file)
            files.append(file) if len(files) < MOST_PIECES else left_out.append(file.name)
        except AgentParkError:
            left_out.append(file.name)
    heading = f"{request.graph} waits at {request.path} (run {request.run})." if is_owners else ""
    missing = f"Not attached: {', '.join(left_out)}" if left_out else ""
    text = mask("\n\n".join(filter(None, [heading, request.question, text_of(request.message), missing])))
    choices, most = "|".join(request.choices), MOST_PIECES * channel.longest_text
    if is_owners and len(text) > most:
        text = f"{text[:most]}\n\n[{len(text) - most:,} more characters. Read them in AgentPark before you answer.]"
    if is_owners:
        text += f"\n\n{'Reply: /' if channel.can('poll') else 'Run: agentpark '}answer {request.id} {choices or 'TEXT'}"
    elif choices:
        text += f"\n\nReply: {choices}"
    buttons = [Button(choice.capitalize(), f"/answer {request.id} {choice}") for choice in request.choices]
    return [*files, *split_text(text, channel.longest_text)], buttons
