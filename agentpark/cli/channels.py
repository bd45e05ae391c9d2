"""Commands for chat channels and notifications."""

from __future__ import annotations

import sys
from typing import Annotated, Any

import typer

from agentpark.cli.options import Json, command_line
from agentpark.cli.terminal import is_terminal, say, show, show_json, show_table
from agentpark.core.park import Park

commands = typer.Typer()
channels = typer.Typer(no_args_is_help=True, help="Log in to chat channels, and say who may write to them.")
commands.add_typer(channels, name="channels")
Account = Annotated[str, typer.Argument(metavar="CHANNEL", help="weixin, telegram or slack; or as in telegram/work.")]


class _Terminal:
    def say(self, text: str) -> None:
        say(text)

    def show_qr(self, content: str) -> None:
        import segno

        segno.make_qr(content).terminal(compact=True, border=2)
        say(f"Or open {content}")

    async def ask(self, question: str, *, secret: bool = False) -> str:
        if not is_terminal(sys.stdin):
            return sys.stdin.readline()
        return str(typer.prompt(question, hide_input=secret, err=True))


@channels.command()
def login(account: Account) -> None:
    """Log in: by QR code for Weixin, else with a token that is typed or piped."""
    import asyncio

    from agentpark.service.channels import log_in

    status = asyncio.run(log_in(Park.find(), account, _Terminal()))
    show(f"{status['account']} is logged in. {status['label']}".strip())
    if status["receives"] and not status["senders"]:
        say(f"Nobody may write to it yet. Run `{command_line('channels', 'pair', status['account'])}`.")


@channels.command()
def logout(account: Account) -> None:
    """Delete a saved login."""
    from agentpark.service.channels import log_out

    log_out(Park.find(), account)
    say("Logged out.")


@channels.command("list")
def list_(as_json: Json = False) -> None:
    """List the accounts, their senders and receivers, and the notifications that have not gone out."""
    from agentpark.service.channels import list_channels

    found = list_channels(Park.find())
    if as_json:
        show_json(found)
        return
    show_table(
        (one["account"], "logged in" if one["logged_in"] else "not logged in", _details(one))
        for one in found["channels"]
    )
    for letter in found["unsent"]:
        show(f"Not sent to {letter['to']} ({letter['status']}): {letter['error'] or letter['kind']}")


def _details(account: dict[str, Any]) -> str:
    details = [f"{sender['id']}{' (approver)' * sender['approver']}" for sender in account["senders"]]
    details += [f"/{receiver['command']} in {receiver['graph']}" for receiver in account["receivers"]]
    return ", ".join(filter(None, [*details, account["refused"] and f"refused {account['refused']}", account["error"]]))


@channels.command()
def pair(
    account: Account,
    sender: Annotated[str | None, typer.Argument(help="A sender's id. Without one, a one-time code is shown.")] = None,
    approver: Annotated[bool, typer.Option("--approver", help="They may also answer your approvals.")] = False,
) -> None:
    """Let someone start runs from a chat."""
    from agentpark.service.channels import channel_problems, pair_sender, pairing_code

    if sender is not None:
        pair_sender(Park.find(), account, sender, approver=approver)
        say(f"{sender} is paired.")
        return
    code = pairing_code(Park.find(), account, approver=approver)
    show(code["message"])
    if problem := channel_problems(Park.find()).get(code["account"]):
        say(problem, "yellow")
    say(f"Send that to the bot within 10 minutes, while `{command_line('serve')}` runs. It works once.")


@channels.command()
def unpair(account: Account, sender: str) -> None:
    """Take a sender's access away."""
    from agentpark.service.channels import unpair_sender

    unpair_sender(Park.find(), account, sender)
    say(f"{sender} is no longer paired.")


@channels.command()
def retry() -> None:
    """Send now the notifications that failed."""
    from agentpark.channels.courier import send_in_background
    from agentpark.store import Store

    say(f"Trying {Store.of(Park.find()).outbox.retry()} again.")
    send_in_background(Park.find())
