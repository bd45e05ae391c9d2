"""Runs a real coding CLI against a scripted model: `scripted_cli.py NAME PROGRAM ARGS...`.

The model obeys the last `@@verb argument@@` in the conversation, and appends each request to $HOME/requests.
With ISOLATED set, this runs in a network namespace of its own, and brings up its loopback.
"""

import json
import os
import re
import socket
import struct
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOME = Path.home()
KEY = "dummy-key"
QUESTION = {
    "question": "Which colour?",
    "header": "Colour",
    "options": [{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cool"}],
}


def events(*all):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in all)


def claude(verb, argument):
    name, given = {
        "write": ("Write", {"file_path": os.path.abspath(argument), "content": "by claude\n"}),
        "run": ("Bash", {"command": argument}),
        "ask": ("AskUserQuestion", {"questions": [QUESTION | {"multiSelect": False}]}),
    }.get(verb, (None, None))
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished by claude."}
    if name:
        block = {"type": "tool_use", "id": f"toolu_{time.time_ns()}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{time.time_ns()}", "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage}
    return events(
        {"type": "message_start", "message": message | {"type": "message", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if name else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    )


def codex(verb, argument):
    patch = f"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {argument}\n+by codex\n*** End Patch\nEOF"
    name, given = {
        "write": ("exec_command", {"cmd": patch}),
        "run": ("exec_command", {"cmd": argument}),
        "ask": ("request_user_input", {"questions": [QUESTION | {"id": "colour"}]}),
    }.get(verb, (None, None))
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Finished by codex."}]}
    if name:
        item = {"type": "function_call", "call_id": f"c{time.time_ns()}", "name": name, "arguments": json.dumps(given)}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return events(
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    )


def gemini(verb, argument):
    part = {
        "write": {"functionCall": {"name": "write_file", "args": {"file_path": argument, "content": "by gemini\n"}}},
        "run": {"functionCall": {"name": "run_shell_command", "args": {"command": argument}}},
    }.get(verb, {"text": "Finished by gemini."})
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    return f"data: {json.dumps({'candidates': [candidate], 'usageMetadata': usage})}\n\n"


def first_time(verb):
    try:
        (HOME / verb).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        with (HOME / "requests").open("a") as file:
            file.write(f"{body}\n")
        *_, last = re.finditer(r"^|@@(\w+) ?(.*?)@@", body)
        verb, argument = last[1], last[2] or ""
        if re.search('"(tool_result|function_call_output|functionResponse)"', body[last.end() :]):
            verb = None
        if KEY not in str(self.headers) or (verb == "login" and first_time(verb)):
            self.reply(401, json.dumps({"error": {"code": 401, "type": "authentication_error", "message": "Bad key"}}))
        elif verb == "limit" and first_time(verb):
            self.limit()
        elif verb == "busy" and not (HOME / "calm").exists():
            self.busy(argument)
        elif verb == "hang" and first_time(verb):
            time.sleep(100)
        else:
            self.reply(200, {"claude": claude, "codex": codex, "gemini": gemini}[sys.argv[1]](verb, argument))

    def limit(self):
        quota = [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]
        details = [{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": quota}]
        reset = int(time.time()) + 7200
        own = {"code": 429, "details": details} if sys.argv[1] == "gemini" else {"resets_at": reset}
        headers = {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": reset,
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "x-codex-primary-used-percent": 100,
            "x-codex-primary-window-minutes": 300,
            "x-codex-primary-reset-at": reset,
        }
        self.reply(429, json.dumps({"error": own | {"type": "usage_limit_reached", "message": "Used up"}}), headers)

    def busy(self, seconds):
        """A plain 429, which the CLIs retry by themselves."""
        details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}]
        error = {"code": 429, "type": "rate_limit_error", "message": "Slow down", "details": details * bool(seconds)}
        self.reply(429, json.dumps({"error": error}), {"retry-after": seconds} if seconds else {})

    def reply(self, status, body, headers=None):
        self.send_response(status)
        kind = "text/event-stream" if status == 200 else "application/json"
        for name, value in {"content-type": kind, "content-length": len(body.encode()), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def configure(url):
    """Write the CLI's settings, and give its whole environment."""
    env = {"HOME": str(HOME), "PATH": os.environ["PATH"], "TMPDIR": str(HOME / "tmp")}
    for folder in ("tmp", ".codex", ".gemini"):
        (HOME / folder).mkdir(exist_ok=True)
    if sys.argv[1] == "claude":
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        login = "CLAUDE_CODE_OAUTH_TOKEN" if (HOME / "subscription").exists() else "ANTHROPIC_API_KEY"
        return env | dict.fromkeys(quiet, "1") | {"ANTHROPIC_BASE_URL": url, login: KEY}
    if sys.argv[1] == "codex":
        (HOME / ".codex/config.toml").write_text(
            'model_provider="mock"\ncheck_for_update_on_startup=false\n[analytics]\nenabled=false\n'
            f'[model_providers.mock]\nname="mock"\nbase_url="{url}/v1"\nenv_key="CODEX_API_KEY"\n'
            'wire_api="responses"\nrequest_max_retries=0\nstream_max_retries=0\n'
        )
        return env | {"CODEX_API_KEY": KEY}
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False},
    }
    (HOME / ".gemini/settings.json").write_text(json.dumps(settings))
    own = {name: value for name, value in os.environ.items() if name == "GEMINI_CLI_NO_RELAUNCH"}
    return env | own | {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_MODEL": "gemini-2.5-flash"}


if __name__ == "__main__":
    if os.environ.get("ISOLATED"):
        import fcntl

        fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    child = subprocess.Popen(sys.argv[2:], env=configure(f"http://127.0.0.1:{server.server_port}"))
    (HOME / "pid").write_text(f"{child.pid}\n")
    os._exit(child.wait())
