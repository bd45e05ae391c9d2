"""Finds the park's files that a graph, tool, skill, node or plugin uses. None of them is executed."""

from __future__ import annotations

import json
import os
import re
import sys
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from importlib.metadata import packages_distributions, version
from pathlib import Path

from agentpark.capabilities.builtin import MODULES
from agentpark.capabilities.mcp.config import Server
from agentpark.capabilities.plugins import Plugin, find_plugins, plugin_folders
from agentpark.capabilities.sources import all_servers, all_skills, named
from agentpark.core.confine import confine
from agentpark.core.errors import NotFound, UsageError, not_found
from agentpark.core.filenames import safe_stem
from agentpark.core.park import Park
from agentpark.nodes._registry import BUILT_IN
from agentpark.service.packs.archive import LARGEST_PACK, MOST_FILES, Kind, check_paths, why_not
from agentpark.service.packs.code import Code

SERVER_FOLDER = "plugins/mcp-{}"
_SCRIPT_HEADER = re.compile(r"^# /// script\r?\n((?:#(?: .*)?\r?\n)+?)# ///", re.MULTILINE)
_LOOKED_UP: dict[str, Kind] = {"load": "graph", "node_type": "node"}
_LEFT_BEHIND = ("__pycache__", "__marimo__", "node_modules")


class Collector:
    def __init__(self, park: Park) -> None:
        self._park = park
        self.files: dict[str, bytes] = {}
        self.origins: dict[str, Path] = {}
        self.requires: set[str] = set()
        self.notes: list[str] = []
        self._size = 0

    def add(self, kind: Kind, name: str) -> Path:
        """Gives the file that stands for it."""
        if kind == "graph":
            beside = self._park.root / name
            return self.add_file(self._park.graph_path(beside if beside.is_file() else name))
        if kind == "skill":
            skill = named("skill", name, all_skills(self._park))
            if skill.error:
                raise UsageError(skill.error)
            if skill.file.is_relative_to(self._park.root) or self._plugin_of(skill.file):  # else every park has it
                self._add_part(skill.folder)
            return skill.file
        if kind == "plugin":
            return self._add_plugin(named("plugin", name, find_plugins(self._park)))
        found = self.definitions(kind)
        if name not in found:
            raise not_found(
                kind, name, found, f"Only what {'functions' if kind == 'tool' else 'nodes'}/ defines counts."
            )
        self._add_part(found[name])
        return found[name]

    def definitions(self, kind: str) -> dict[str, Path]:
        return self._definitions["functions" if kind == "tool" else "nodes"]

    @cached_property
    def _definitions(self) -> dict[str, dict[str, Path]]:
        found: dict[str, dict[str, Path]] = {"functions": {}, "nodes": {}}
        for part, names in found.items():
            for folder in reversed([self._park.root / part, *plugin_folders(self._park, part)]):
                for file in folder.glob("[!._]*.py"):
                    with suppress(UsageError):  # a broken file defines nothing
                        names |= dict.fromkeys(Code(file.name, file.read_bytes()).defined, file)
        return found

    def _plugin_of(self, path: Path) -> Plugin | None:
        return next((plugin for plugin in find_plugins(self._park) if path.is_relative_to(plugin.folder)), None)

    def _add_part(self, path: Path) -> None:
        if plugin := self._plugin_of(path):
            self._add_plugin(plugin)
        else:
            self.add_path(path)

    def _add_plugin(self, plugin: Plugin) -> Path:
        self.requires.update(plugin.requires)
        if plugin.source == "park":
            self.add_path(plugin.folder)
        else:
            self.requires.add(f"{plugin.source.removeprefix('package ')}>={plugin.version or 0}")
        return plugin.file

    def add_path(self, path: Path) -> None:
        if not path.is_dir():
            self.add_file(path)
        for folder, inner, names in os.walk(path):
            inner[:] = sorted(name for name in inner if not name.startswith(".") and name not in _LEFT_BEHIND)
            if links := [name for name in inner if Path(folder, name).is_symlink()]:
                raise UsageError(f"{Path(folder, links[0])} is a link to a folder. Copy its files there instead.")
            for name in sorted(names):
                if not name.startswith("."):
                    self.add_file(Path(folder, name))

    def add_file(self, path: Path, at: str = "") -> Path:
        park = self._park
        if not path.is_relative_to(park.root):
            raise UsageError(f"{path} is outside the park. Move it into {park.root}, and pack again.")
        if (name := at or path.relative_to(park.root).as_posix()) in self.files:
            return path
        real = confine(park, park.root, path)
        check_paths([name])
        check_paths([] if at else [real.relative_to(park.root).as_posix()])
        if not real.is_file():
            raise NotFound(f"There is no file {path}. Check the path.")
        self._size += real.stat().st_size
        if self._size > LARGEST_PACK * 0.95 or len(self.files) >= MOST_FILES:  # which leaves room for the manifest
            raise UsageError(f"With {name}, the pack is over {LARGEST_PACK >> 20} MiB or {MOST_FILES:,} files.")
        self.files[name], self.origins[name] = real.read_bytes(), path
        if path.suffix == ".py":
            self._follow(Code(name, self.files[name]), path.parent)
        return path

    def _follow(self, code: Code, folder: Path) -> None:
        for module, name, _ in code.imports:
            if module == "agentpark.nodes" and name and name not in BUILT_IN:
                self.add("node", name)
            elif (top := module.partition(".")[0]) and top not in (*sys.stdlib_module_names, "agentpark", "marimo"):
                self._add_module(code, top, folder)
        if header := _SCRIPT_HEADER.search(code.source.text):
            with suppress(tomllib.TOMLDecodeError):
                self.requires.update(tomllib.loads(re.sub(r"(?m)^# ?", "", header[1])).get("dependencies", ()))
        for call in code.node_calls:
            if (kind := _LOOKED_UP.get(code.called(call))) and call.args:
                for constant in code.constants_in(call.args[0])[0]:
                    with suppress(NotFound):
                        self.add(kind, str(constant.value))
        self._follow_names(code, "graph", lambda name: self.add("graph", name))
        self._follow_names(code, "tools", self._add_tool)
        self._follow_names(code, "skills", lambda name: self.add("skill", name))
        self._follow_names(code, "plugins", lambda name: self.add("plugin", name))
        self._follow_names(code, "mcp_servers", self._add_server)
        written = code.names_in("file_name")[0] | code.names_in("file_path")[0]
        words = {word.strip("'\"") for command in code.names_in("command")[0] for word in command.split()}
        for text in sorted((code.texts | words) - written):
            self._add_named_file(code, text, [self._park.root, folder])

    def _follow_names(self, code: Code, setting: str, add: Callable[[str], object]) -> None:
        names, perhaps = code.names_in(setting)
        for name in sorted(names | {text for text in perhaps if re.fullmatch(r"[\w -]{1,100}", text)}):
            try:
                add(name)
            except NotFound as error:
                if name in names:
                    raise UsageError(f"{code.path} uses something that is missing. {error}") from None

    def _add_tool(self, name: str) -> None:
        if name not in MODULES or name in self.definitions("tool"):
            self.add("tool", name)

    @cached_property
    def _distributions(self) -> dict[str, list[str]]:
        return dict(packages_distributions())

    def _add_module(self, code: Code, name: str, folder: Path) -> None:
        places = [place / each for place in (folder, self._park.workspaces) for each in (f"{name}.py", name)]
        if installed := self._distributions.get(name):  # as in a run, a library comes first
            self.requires.update(f"{each}>={version(each).partition('+')[0]}" for each in installed[:1])
        elif local := next((place for place in places if place.exists()), None):
            self.add_path(local)
        else:
            self.notes.append(f"{code.path} imports {name}, which is not installed. Name its package with --requires.")

    def _add_named_file(self, code: Code, text: str, folders: Iterable[Path]) -> None:
        if not re.fullmatch(r"[^\n\0]{1,200}\.\w{1,10}", text):
            return
        for path in (folder / text for folder in folders):
            if os.path.isfile(path):
                name = os.path.relpath(path, self._park.root).replace(os.sep, "/") if not os.path.isabs(text) else "/"
                if why_not(name) or name.startswith("out/"):
                    self.notes.append(f"{code.path} names {text}, which is left out.")
                else:
                    self.add_file(self._park.root / name)
                return

    def _add_server(self, name: str) -> None:
        """As a plugin that holds only this server, so that no install has to edit the user's mcp.json."""
        server: Server = named("MCP server", name, all_servers(self._park))
        if server.file.parent != self._park.root:
            self._add_part(server.file)
            return
        if not (settings := server.settings):
            raise UsageError(server.error)
        server.mask_keys(self._park)
        folder, entry = SERVER_FOLDER.format(safe_stem(server.name)), settings.model_dump(exclude_defaults=True)
        self.files[f"{folder}/plugin.toml"] = b""
        self.files[f"{folder}/mcp.json"] = json.dumps({"mcpServers": {server.name: entry}}, indent=2).encode()
        self.origins[f"{folder}/mcp.json"] = server.file
        for word in (settings.command, *settings.args):  # there, it starts in the plugin's folder
            relative = os.path.normpath(os.path.join(settings.cwd, word)).replace(os.sep, "/")
            if not why_not(f"{folder}/{relative}") and os.path.isfile(self._park.root / relative):
                self.add_file(self._park.root / relative, f"{folder}/{relative}")
