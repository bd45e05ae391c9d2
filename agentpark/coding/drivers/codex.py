"""Codex, through its app server."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress

from agentpark.coding.drivers.turn import Spent, ToolUse, Turn, failure
from agentpark.coding.wire import Json, connect, program

_TOKENS = ("inputTokens", "outputTokens", "cachedInputTokens")


async def run(turn: Turn) -> str:
    codex = program("codex", turn.env, "Install it: npm install -g @openai/codex")
    listener = _Listener(turn)
    # "untrusted" makes it ask before a command, which is where the safety rules come in.
    thread = {"cwd": str(turn.folder), "sandbox": "workspace-write", "approvalPolicy": "untrusted", "model": turn.model}
    command = [codex, "app-server", "--enable", "default_mode_request_user_input"]
    async with connect(command, turn.folder, turn.env) as wire:
        await wire.call("initialize", {"clientInfo": {"name": "agentpark", "version": "1"}}, listener)
        wire.send({"method": "initialized"})
        if turn.session:
            opened = await wire.call("thread/resume", thread | {"threadId": turn.session}, listener)
        else:
            opened = await wire.call("thread/start", thread, listener)
        listener.thread, listener.model = opened["thread"]["id"], opened.get("model", "")
        turn.host.began(listener.thread)
        prompt = [{"type": "text", "text": turn.prompt}]
        await wire.call("turn/start", {"threadId": listener.thread, "input": prompt}, listener)
        while listener.ending is None:
            await wire.serve(await wire.receive(), listener)
    if listener.ending["status"] != "completed":
        error = listener.ending.get("error") or {}
        raise failure(error.get("message") or listener.ending["status"], _status(error), listener.resets)
    return listener.said


def _status(error: Json) -> object:
    match error.get("codexErrorInfo"):
        case "usageLimitExceeded":
            return 429
        case "unauthorized":
            return 401
        case dict(info):
            return next((each.get("httpStatusCode") for each in info.values() if isinstance(each, dict)), None)
    return None


def _unwrapped(command: str) -> str:
    """What the shell was told, out of `bash -lc '...'`."""
    with suppress(ValueError):
        shell, option, inner = shlex.split(command)
        if re.fullmatch(r"((/usr)?(/local)?/bin/)?(ba|z|da)?sh", shell) and option in ("-c", "-lc"):
            return inner
    return command


class _Listener:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._changes: dict[str, list[Json]] = {}
        self.thread = self.model = self.said = ""
        self.ending: Json | None = None
        self.resets: float | None = None

    async def __call__(self, method: str, params: Json) -> Json | None:
        host, log = self._turn.host, self._turn.log
        is_ours = params.get("threadId") == self.thread  # and not a sub-agent's
        match method, params:
            case "item/started", {"item": {"type": "commandExecution", "command": command}}:
                log.line(f"> {_unwrapped(command)}")
            case "item/started", {"item": {"type": "fileChange", "id": id, "changes": changes}}:
                self._changes[id] = changes
                paths = (change["path"].removeprefix(f"{self._turn.folder}{os.sep}") for change in changes)
                log.line(f"> edit {' '.join(paths)}")
            case "item/completed", {"item": {"type": "agentMessage", "text": text}} if is_ours:
                self.said = text
                log.line(text)
            case "thread/tokenUsage/updated", {"tokenUsage": {"total": total}} if is_ours:
                read, written, cached = (int(host.growth(n, total.get(name, 0))) for n, name in enumerate(_TOKENS))
                await host.spent(Spent(self.model, read, written, cached))
            case "account/rateLimits/updated", {"rateLimits": dict(limits)}:
                full = [one for one in limits.values() if isinstance(one, dict) and one.get("usedPercent", 0) >= 100]
                self.resets = max((one.get("resetsAt") or 0 for one in full), default=None)
            case "turn/completed", {"turn": ending} if is_ours:
                self.ending = ending
            case "item/commandExecution/requestApproval" | "item/fileChange/requestApproval", _:
                return {"decision": "decline" if await host.refusal(self._use(method, params)) else "accept"}
            case "item/tool/requestUserInput", {"questions": questions}:
                answers = {}
                for asked in questions:
                    options = [option["label"] for option in asked.get("options") or ()]
                    answers[asked["id"]] = {"answers": [await host.answer(asked["question"], options)]}
                return {"answers": answers}
        return None

    def _use(self, method: str, params: Json) -> ToolUse:
        if "commandExecution" in method:
            command = _unwrapped(params.get("command") or "")
            elsewhere = params.get("cwd") not in (None, str(self._turn.folder))
            context = [f"# in {params['cwd']}" if elsewhere else "", params.get("reason") and f"# {params['reason']}"]
            return ToolUse("a command", "\n".join(filter(None, [command, *context])), command)
        changes = self._changes.get(params.get("itemId", ""), [])
        paths = [path for one in changes for path in (one["path"], one.get("kind", {}).get("move_path")) if path]
        detail = "\n".join(f"{change['path']}\n{change.get('diff', '')}" for change in changes)
        return ToolUse("an edit", detail, paths=tuple(paths), is_edit=not params.get("grantRoot"))
