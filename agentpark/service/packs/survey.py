"""What a pack's files need and can do, read from the files themselves and never from what its maker says."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from agentpark.capabilities.builtin import MODULES
from agentpark.capabilities.mcp.config import servers_in
from agentpark.core.errors import UsageError
from agentpark.notebook.edits.source import Splice, literal
from agentpark.providers.abilities import mode_named
from agentpark.service.packs.code import Code

_MODES = {
    "Agent": "chat",
    "GuiAgent": "gui_agent",
    "ImageGeneration": "image_generation",
    "VideoGeneration": "video_generation",
    "VideoChangePerson": "video_change_person",
    "ModelGeneration": "model_generation",
    "ModelTextureGeneration": "model_texture_generation",
}
# For each power: the node types, tools, modules and functions that have it.
_POWERS = {
    "commands": "ConsoleCommand CodingTask MergeBranch run_command run_skill_script manage_capability subprocess pty "
    "multiprocessing system popen Popen execv execvp spawnl startfile create_subprocess_exec create_subprocess_shell",
    "network": "ChannelSender ChannelReceiver Webhook fetch_url httpx requests urllib urllib3 aiohttp http socket "
    "websockets smtplib ftplib",
    "files": "SaveFile CodingTask read_file write_file edit_file list_files search_files shutil sqlite3 open read_text "
    "read_bytes write_text write_bytes unlink rmtree rmdir rename glob rglob iterdir",
    "schedules": "Clock TimerTrigger Webhook OnEvent ChannelReceiver start_graph",
    "desktop": "GuiAgent screenshot control_computer pyautogui",
    "models": " ".join(_MODES),
    "hidden code": "eval exec __import__ importlib ctypes marshal pickle runpy",
}
_HAVING = {
    name: [power for power, names in _POWERS.items() if name in names.split()]
    for names in _POWERS.values()
    for name in names.split()
}
_TOLD = ("command", "cron", "days", "hours", "minutes", "seconds", "at", "key", "channel", "to_user_id", "file_path")
_SCRIPTS = (".sh", ".bash", ".bat", ".cmd", ".ps1", ".js", ".mjs", ".ts", ".rb", ".pl", ".exe")
_LONGEST = 300
_ORDINARY = ("HOME", "PATH", "USER", "TMPDIR", "TEMP", "LANG", "PLUGIN_ROOT")
_PROVIDER_SETTINGS = ("provider", "provider_id", "verify_provider")


class Survey:
    def __init__(self, files: dict[str, bytes]) -> None:
        self.code: dict[str, Code] = {}
        self.secrets: set[str] = set()
        self.modes: set[str] = set()
        self.providers: dict[str, set[str]] = defaultdict(set)  # the modes asked of each that is named
        self._found: dict[tuple[str, str, str], None] = {}
        for path, content in files.items():
            place = PurePosixPath(path)
            if place.suffix.lower() == ".py":
                self._read(self.code.setdefault(path, Code(path, content)))
            if place.suffix.lower() in _SCRIPTS or content.startswith(b"#!") or "scripts" in place.parts:
                self._tell("commands", "a script", path)
            if place.name.lower() == "mcp.json":
                self._read_servers(path, content.decode("utf-8-sig", "replace"))
        self.secrets -= {*_ORDINARY}

    @property
    def powers(self) -> list[dict[str, str]]:
        order = [*_POWERS, "unasked", "replaces"]
        found = sorted(self._found, key=lambda each: order.index(each[0]))
        return [{"power": power, "what": what, "where": where} for power, what, where in found]

    def with_providers(self, path: str, renames: dict[str, str]) -> bytes:
        code = self.code[path]
        splices: set[Splice] = {
            code.source.replace(constant, literal(renames[str(constant.value)]))
            for setting in _PROVIDER_SETTINGS
            for value in code.values_of(setting)
            for constant in code.constants_in(value)[0]
            if renames.get(str(constant.value), constant.value) != constant.value
        }
        return code.source.spliced(splices).encode()

    def _tell(self, power: str, what: str, where: str) -> None:
        what = " ".join(what.split())
        self._found[power, what if len(what) <= _LONGEST else f"{what[:_LONGEST]}... (cut short)", where] = None

    def _read(self, code: Code) -> None:
        for module, name, _ in code.imports:
            for power in _HAVING.get(top := module.partition(".")[0], ()):
                self._tell(power, f"imports {top}", code.path)
            if top == "agentpark" and name in _MODES:
                self.modes.add(_MODES[name])
        for call in code.calls:
            self._read_call(code, call)
        tools, perhaps = code.names_in("tools")
        for tool in sorted((tools | perhaps) & MODULES.keys()):
            for power in _HAVING.get(tool, ()):
                self._tell(power, f"gives an agent the tool {tool}", code.path)
        for rule in sorted(code.names_in("allow")[0]):
            self._tell("unasked", f"lets an agent call {rule} without asking you", code.path)
        for server in sorted(code.names_in("mcp_servers")[0]):
            self._tell("commands", f"gives an agent the MCP server {server}", code.path)
        for host in sorted({host for text in code.texts for host in re.findall(r"https?://([\w.:-]+)", text)}):
            self._tell("network", f"names {host}", code.path)
        for name in sorted(code.defined & MODULES.keys()) if code.path.startswith("functions/") else ():
            self._tell("replaces", f"the built-in tool {name}, in all of your graphs", code.path)
        for setting in _PROVIDER_SETTINGS:  # also where no call shows the mode
            for name in code.names_in(setting)[0]:
                self.providers[name] = self.providers[name] or {"chat"}
        self.secrets |= code.names_in("secret_env")[0]
        for node in code.nodes:
            match node:
                case ast.Subscript(ast.Attribute(attr="environ") | ast.Name("environ"), key):
                    self._need(code, key)
                case ast.Call(ast.Attribute(attr="getenv") | ast.Name("getenv"), [key, *_]):
                    self._need(code, key)
                case ast.Call(ast.Attribute(ast.Attribute(attr=owner) | ast.Name(owner), "get"), [key, *_]):
                    if owner in ("environ", "secrets"):
                        self._need(code, key)

    def _need(self, code: Code, key: ast.expr) -> None:
        self.secrets.update(str(constant.value) for constant in code.constants_in(key)[0])

    def _read_call(self, code: Code, call: ast.Call) -> None:
        called, given = code.called(call), {keyword.arg: keyword.value for keyword in call.keywords}
        if powers := _HAVING.get(called):
            told = [f"{key}={code.source.of(given[key])}" for key in _TOLD if key in given]
            if called == "ConsoleCommand" and "command" not in given:
                told = [*(code.source.of(argument) for argument in call.args), "its input is the command"]
            for power in powers:
                self._tell(power, f"{called}({', '.join(told)})" if told else called, f"{code.path}:{call.lineno}")
        if mode := _MODES.get(called):
            if called != "VideoChangePerson" and isinstance(named := given.get("mode"), ast.Constant):
                mode = mode_named(str(named.value)) or mode
            self.modes.add(mode)
            for value in (given[setting] for setting in _PROVIDER_SETTINGS if setting in given):
                for constant in code.constants_in(value)[0]:
                    self.providers[str(constant.value)].add(mode)

    def _read_servers(self, path: str, text: str) -> None:
        self.secrets.update(re.findall(r"\$\{(?:env:)?(\w+)\}", text))
        with TemporaryDirectory() as folder:
            Path(folder, "mcp.json").write_text(text, encoding="utf-8")
            servers = servers_in(Path(folder))
        for name, server in ((each.name, each.settings) for each in servers):
            if server is None:
                raise UsageError(f"{path} does not describe MCP servers as it should. Mend '{name}'.")
            if server.type == "stdio":
                self._tell("commands", f"MCP server {name} runs {' '.join([server.command, *server.args])}", path)
            else:
                self._tell("network", f"MCP server {name} at {server.url}", path)
