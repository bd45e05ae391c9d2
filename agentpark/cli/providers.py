"""Commands for providers."""

from __future__ import annotations

import sys
from typing import Annotated, Any

import typer

from agentpark.cli.options import Json, command_line
from agentpark.cli.terminal import is_terminal, plain, show, show_json, show_table
from agentpark.core.park import Park

commands = typer.Typer()
_providers = typer.Typer(help="List, test and add model providers.", no_args_is_help=True)
commands.add_typer(_providers, name="providers")

Id = Annotated[str, typer.Argument(metavar="ID", help="The provider's id, which is its file's name.")]


@_providers.command("list")
def list_(as_json: Json = False) -> None:
    """List the providers, their modes and what each still needs."""
    from agentpark.service.providers import list_providers

    found = list_providers(Park.find())
    if as_json:
        show_json(found)
    else:
        show_table((row["id"], row["model"] or "-", _state(row), ", ".join(row["modes"])) for row in found)


@_providers.command()
def test(id: Id, as_json: Json = False) -> None:
    """Make up to ten small, paid calls to see what a provider accepts."""
    from agentpark.service.providers import test_provider

    report = test_provider(Park.find(), id)
    if as_json:
        show_json(report)
    else:
        show_table((name, check["status"], plain(check["detail"])) for name, check in report["checks"].items())
        limits = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in report["limits"].items())
        cost = report["usage"]["cost"]
        show(f"Models listed: {len(report['models'])}. Limits: {limits or 'not stated'}.")
        show(f"Cost of this test: {'unknown' if cost is None else f'${cost:.4f}'}")
    if report["ok"] is False:
        raise typer.Exit(1)


@_providers.command()
def add(
    id: Id,
    type: Annotated[str | None, typer.Option(help="openai (any compatible server), anthropic, gemini, ...")] = None,
    model: Annotated[str | None, typer.Option(help="The model's name.")] = None,
    base_url: Annotated[str | None, typer.Option(help="The API's root; the vendor's own if left out.")] = None,
    api: Annotated[str | None, typer.Option(help="chat or responses.")] = None,
    api_key_env: Annotated[str | None, typer.Option(help="The variable that holds the key.")] = None,
    key: Annotated[bool, typer.Option("--key", help="Ask for a key, or read it from stdin, for .env.")] = False,
    as_json: Json = False,
) -> None:
    """Write a provider file. Given --key alone, set the key of a provider that exists."""
    from agentpark.service.providers import add_provider, change_provider

    given = {"type": type, "model": model, "base_url": base_url, "api": api, "api_key_env": api_key_env}
    settings = {name: value for name, value in given.items() if value is not None}
    save = change_provider if key and not settings else add_provider
    saved = save(Park.find(), id, settings, key=_read_key() if key else None)
    if as_json:
        show_json(saved)
    else:
        show(f"Saved providers/{id}.toml. {saved['problem'] or ''}".rstrip())
        show(f"Next: {command_line('providers', 'test', id)}")


def _read_key() -> str:
    return str(typer.prompt("Key", hide_input=True, err=True)) if is_terminal(sys.stdin) else sys.stdin.readline()


def _state(provider: dict[str, Any]) -> str:
    if provider["problem"]:
        return plain(provider["problem"])
    if not (test := provider["test"]) or test["ok"] is None:
        return "ready"
    return f"{'answered' if test['ok'] else 'did not answer'} on {test['at'][:10]}"
