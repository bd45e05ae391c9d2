"""Commands for what agents remember, and what they are always allowed."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from agentpark.cli.options import Json
from agentpark.cli.terminal import say, show, show_json, show_table
from agentpark.core.contract import OWNER
from agentpark.core.park import Park
from agentpark.service import memory as service

commands, memory = typer.Typer(), typer.Typer(no_args_is_help=True)
commands.add_typer(memory, name="memory", help="Browse, search, delete and export what agents remember.")

GraphId = Annotated[str, typer.Argument(metavar="GRAPH", help="As `memory list` shows it.")]
NodeName = Annotated[str, typer.Argument(metavar="NODE", help="The agent's name.")]
Conversation = Annotated[str, typer.Option(help="Whose memory.")]
Only = Annotated[str | None, typer.Option(help="Only this one.")]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, help="How many messages.")]


def _show_rows(rows: list[service.Json], columns: tuple[str, ...], as_json: bool) -> None:
    if as_json:
        show_json(rows)
    elif rows:
        show_table([[column.upper() for column in columns], *([str(row[name]) for name in columns] for row in rows)])
    else:
        say("There are none.")


@memory.command("list")
def list_(graph: Only = None, conversation: Only = None, as_json: Json = False) -> None:
    """List the agents that remember something."""
    found = service.list_memories(Park.find(), graph=graph, conversation=conversation)
    _show_rows(found, ("graph", "node", "conversation", "messages"), as_json)


@memory.command("show")
def show_(
    graph: GraphId,
    node: NodeName,
    conversation: Conversation = OWNER,
    limit: Limit = 50,
    before: Annotated[int | None, typer.Option(min=1, max=2**62, help="Only those before this id.")] = None,
    as_json: Json = False,
) -> None:
    """Show an agent's last messages."""
    service.require_memory(Park.find(), graph, node, conversation=conversation)
    messages = service.read_memory(Park.find(), graph, node, conversation=conversation, limit=limit, before=before)
    if as_json:
        show_json(messages)
        return
    for message in messages:
        show(f"{message['id']} {message['role']}: " + message["text"].replace("\n", "\n    "))


@memory.command()
def search(
    words: list[str],
    graph: Only = None,
    node: Only = None,
    conversation: Only = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """Find the messages that have all these words."""
    from agentpark.capabilities.builtin.conversation import around

    query = " ".join(words)
    found = service.search_memory(Park.find(), query, graph=graph, node=node, conversation=conversation, limit=limit)
    rows = found if as_json else [row | {"text": around(row["text"], query, 80)} for row in found]
    _show_rows(rows, ("id", "graph", "node", "conversation", "role", "text"), as_json)


@memory.command()
def delete(id: int) -> None:
    """Delete a message. Tool calls and their results go together."""
    show(f"Deleted: {', '.join(map(str, service.delete_message(Park.find(), id)))}")


@memory.command()
def clear(graph: GraphId, node: NodeName, conversation: Conversation = OWNER) -> None:
    """Delete all of an agent's messages in one conversation."""
    service.require_memory(Park.find(), graph, node, conversation=conversation)
    show(f"Deleted {service.clear_memory(Park.find(), graph, node, conversation=conversation)} messages.")


@memory.command()
def export(
    graph: GraphId,
    node: NodeName,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    conversation: Conversation = OWNER,
    keep: Annotated[int, typer.Option(min=0, help="Older messages go to archive/.")] = service.KEPT_ON_TOP,
) -> None:
    """Write an agent's memory as memory.md and messages.jsonl."""
    show("\n".join(service.export_memory(Park.find(), graph, node, folder, conversation=conversation, keep=keep)))


@memory.command()
def allowed(as_json: Json = False) -> None:
    """List the tool calls that you answered with "always"."""
    _show_rows(service.list_allowed(Park.find()), ("graph", "node", "conversation", "call"), as_json)


@memory.command()
def revoke(graph: GraphId, node: NodeName) -> None:
    """Have an agent ask again for all that you answered with "always"."""
    show(f"Revoked {service.revoke_allowed(Park.find(), graph, node)}.")
