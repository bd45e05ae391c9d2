"""Gemini CLI, through the Agent Client Protocol."""

from __future__ import annotations

import re

from agentpark.coding.drivers.turn import LoggedOut, Spent, ToolUse, Turn, failure, lasting_limit
from agentpark.coding.wire import Hangup, Json, RpcError, connect, program
from agentpark.core.errors import AgentParkError

_NO_LOGIN_EXIT = 41
_LIMITED_ATTEMPTS = 2  # about five seconds
_RETRY = re.compile(r"\[Retry (\d+)/\d+\] (.*) Retrying in (\d+)s\.\.\.", re.DOTALL)  # it comes as a thought


async def run(turn: Turn) -> str:
    try:
        return await _converse(turn)
    except RpcError as error:
        is_login = error.code == -32000 or "API key not valid" in str(error)
        raise failure(str(error), 401 if is_login else error.code) from None
    except Hangup as error:
        raise (LoggedOut(str(error)) if error.code == _NO_LOGIN_EXIT else error) from None


async def _converse(turn: Turn) -> str:
    command = [program("gemini", turn.env, "Install it: npm install -g @google/gemini-cli")]
    # It asks before each edit, which is where the safety rules come in. Else it could write settings that it obeys.
    command += ["--acp", "--skip-trust", "--approval-mode=default", *([f"--model={turn.model}"] if turn.model else [])]
    listener, place = _Listener(turn), {"cwd": str(turn.folder), "mcpServers": []}
    # Else it starts itself a second time, only to raise Node's memory limit.
    async with connect(command, turn.folder, {"GEMINI_CLI_NO_RELAUNCH": "true"} | turn.env) as wire:
        await wire.call("initialize", {"protocolVersion": 1, "clientCapabilities": {}}, _ignore)
        if session := turn.session:
            await wire.call("session/load", place | {"sessionId": session}, _ignore)  # it replays the old messages
        else:
            session = (await wire.call("session/new", place, _ignore))["sessionId"]
        turn.host.began(session)
        prompt = [{"type": "text", "text": turn.prompt}]
        result = await wire.call("session/prompt", {"sessionId": session, "prompt": prompt}, listener)
        await _spend(turn, result)
    if result.get("stopReason") != "end_turn":
        raise AgentParkError(f"It stopped early: {result.get('stopReason')}.")
    return "".join(listener.said)


async def _spend(turn: Turn, result: Json) -> None:
    """It may use several models in a turn, and reports cached tokens only for all of them together."""
    usage = result.get("usage") or {}
    cached = (usage.get("cachedReadTokens") or 0) / (usage.get("inputTokens") or 1)
    for each in result.get("_meta", {}).get("quota", {}).get("model_usage", ()):
        read, written = each["token_count"]["input_tokens"], each["token_count"]["output_tokens"]
        await turn.host.spent(Spent(each["model"], read, written, int(read * cached)))


async def _ignore(method: str, params: Json) -> None:
    return None


class _Listener:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self.said: list[str] = []  # since its last tool call
        self._announced: set[tuple[str | None, str]] = set()

    async def __call__(self, method: str, params: Json) -> Json | None:
        log = self._turn.log
        update: Json = params.get("update") or {}
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}:
                self.said.append(text)
                log.add(text)
            case {"sessionUpdate": "agent_thought_chunk", "content": {"text": text}} if retry := _RETRY.match(text):
                is_limit = re.search(r"\b429\b|RESOURCE_EXHAUSTED", retry[2])
                if is_limit and (limit := lasting_limit(int(retry[1]), _LIMITED_ATTEMPTS, int(retry[3]))):
                    raise limit
                log.line("[Its model did not answer, so it tries again.]")
            case {"sessionUpdate": "user_message_chunk"}:  # the replay may outlast the reply to session/load
                self.said.clear()
            case {"sessionUpdate": "tool_call"}:
                self._announce(update)
            case {"sessionUpdate": "tool_call_update", "status": "failed"}:
                said = (one.get("content", {}).get("text", "") for one in update.get("content") or ())
                log.line(f"! {' '.join(said)}")
        return await self._decide(params) if method == "session/request_permission" else None

    def _announce(self, call: Json) -> None:
        """Once, though a call that needs permission is told of twice."""
        self.said.clear()
        if (known := (call.get("toolCallId"), call.get("title", ""))) not in self._announced:
            self._announced.add(known)
            self._turn.log.line(f"> {known[1]}")

    async def _decide(self, params: Json) -> Json:
        call = params["toolCall"]
        title, is_command = call.get("title", ""), call.get("kind") == "execute"
        self._announce(call)
        edits = [one for one in call.get("content") or () if "newText" in one]
        paths = tuple(dict.fromkeys(one["path"] for one in [*(call.get("locations") or ()), *edits]))
        detail = "\n".join([title, *(f"{one['path']}\n{one['newText']}" for one in edits)])
        name = "a command" if is_command else "a tool"
        use = ToolUse(name, detail, title * is_command, paths, is_edit=call.get("kind") == "edit")
        kind = "reject_once" if await self._turn.host.refusal(use) else "allow_once"
        option = next((option["optionId"] for option in params["options"] if option["kind"] == kind), None)
        return {"outcome": {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}}
