"""Claude Code, through stream-json and its control messages."""

from __future__ import annotations

import json
import os

from agentpark.coding.drivers.turn import Spent, ToolUse, Turn, failure, lasting_limit
from agentpark.coding.wire import Json, connect, program

_OPTIONS = (
    *("-p", "--verbose", "--output-format=stream-json", "--input-format=stream-json"),
    *("--permission-prompt-tool=stdio", "--permission-mode=acceptEdits"),
    *("--setting-sources=user", "--strict-mcp-config"),  # not the repository's, which an earlier task may have written
)
_LIMITED_ATTEMPTS = 4  # about four seconds
_STATUS = {"authentication_failed": 401, "rate_limit": 429}


async def run(turn: Turn) -> str:
    command = [program("claude", turn.env, "Install it: npm install -g @anthropic-ai/claude-code"), *_OPTIONS]
    command += [f"--{name}={value}" for name, value in (("resume", turn.session), ("model", turn.model)) if value]
    status, until, relayed, model = None, None, set(), ""
    limited = None
    async with connect(command, turn.folder, turn.env) as wire:
        wire.send({"type": "user", "message": {"role": "user", "content": turn.prompt}})
        while (event := await wire.receive()).get("type") != "result":
            match event:
                case {"type": "system", "subtype": "init"}:
                    turn.host.began(event["session_id"])
                    model = event.get("model", "")
                case {"subtype": "api_retry", "error_status": 401}:
                    raise failure("Its key or login was refused.", 401)  # it would retry for minutes
                case {"subtype": "api_retry", "error_status": 429, "attempt": attempt, "retry_delay_ms": pause} if (
                    limited := limited or lasting_limit(attempt, _LIMITED_ATTEMPTS, pause / 1000)
                ):  # killed, it would not say what it has spent
                    wire.send({"type": "control_request", "request_id": "limit", "request": {"subtype": "interrupt"}})
                case {"subtype": "api_retry", "error": error}:
                    turn.log.line(f"[Its model did not answer ({error}), so it tries again.]")
                case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as limit}:
                    until = limit.get("resetsAt")
                case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                    status = _STATUS.get(event.get("error", ""))
                    _log(turn, blocks)
                case {"type": "control_request", "request": request}:
                    relayed.add(request.get("tool_use_id"))
                    reply = {"subtype": "success", "request_id": event["request_id"]}
                    reply["response"] = await _decide(turn, request)
                    wire.send({"type": "control_response", "response": reply})
        await _spend(turn, event, model)
    for denial in event.get("permission_denials") or ():
        if denial.get("tool_use_id") not in relayed:
            turn.host.refused(denial.get("tool_name", "a tool"))
    if limited:
        raise limited
    if event.get("is_error") or event.get("subtype") != "success":
        said = event.get("result") or " ".join(event.get("errors", [])) or event.get("subtype")
        raise failure(str(said), status or event.get("api_error_status"), until)
    return str(event.get("result") or "")


def _log(turn: Turn, blocks: list[Json]) -> None:
    for block in blocks:
        match block:
            case {"type": "text", "text": text}:
                turn.log.line(text)
            case {"type": "tool_use", "name": name, "input": given}:
                path = str(given.get("file_path", "")).removeprefix(f"{turn.folder}{os.sep}")
                turn.log.line(f"> {name} {given.get('command') or path or given.get('pattern', '')}")
            case {"type": "tool_result", "is_error": True, "content": content}:
                turn.log.line(f"! {content}")


async def _decide(turn: Turn, request: Json) -> Json:
    name, given = request.get("tool_name", ""), request.get("input") or {}
    if name == "AskUserQuestion":
        answers = {
            asked["question"]: await turn.host.answer(asked["question"], [one["label"] for one in asked["options"]])
            for asked in given["questions"]
        }
        return {"behavior": "allow", "updatedInput": given | {"answers": answers}}
    paths = tuple(given[key] for key in ("file_path", "notebook_path", "path") if isinstance(given.get(key), str))
    command = given.get("command", "") if name in ("Bash", "PowerShell") else ""
    use = ToolUse(name, command or json.dumps(given, indent=2, ensure_ascii=False), command, paths)
    why = await turn.host.refusal(use)
    return {"behavior": "deny", "message": why} if why else {"behavior": "allow", "updatedInput": given}


async def _spend(turn: Turn, result: Json, model: str) -> None:
    usage = result.get("usage") or {}
    read = sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_read_", "cache_creation_"))
    cost = turn.host.growth(2, total) if (total := result.get("total_cost_usd")) else None
    await turn.host.spent(Spent(model, read, usage.get("output_tokens", 0), cost=cost))
