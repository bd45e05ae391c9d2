"""Original skills, MCP servers and tool modules, and what else the workspace holds."""

from __future__ import annotations

import json
import os
import re
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from pydantic import ValidationError

from agentpark.capabilities.mcp.config import ServerSettings
from agentpark.capabilities.skills.folders import skills_in
from agentpark.core.contract import explain_invalid
from agentpark.core.filenames import safe_stem
from agentpark.core.files import read_text
from agentpark.service.importing.source import Json, Source, parse_object
from agentpark.service.importing.target import Target

LARGEST_SKILL = 200_000_000  # bytes
# An original agent names modules of tools. These are the built-in tools that do each one's work.
TOOLS = {
    "system_tools": ("run_command", "fetch_url", "read_file", "write_file", "edit_file", "list_files", "search_files"),
    "console_tools": ("run_command",),
    "shell_tools": ("run_command",),
    "curl_tools": ("fetch_url",),
    "network_tools": ("fetch_url",),
    "file_read_tools": ("read_file", "list_files"),
    "file_write_tools": ("write_file",),
    "apply_patch_tool": ("edit_file", "write_file"),
    "rg_tools": ("search_files", "list_files"),
    "memory_tools": ("search_memory",),
    "user_interaction_tools": ("ask_user",),
    "capture_screenshot_tools": ("screenshot",),
    "control_computer_tools": ("control_computer",),
    "capability_management_tools": ("list_capabilities", "manage_capability"),
    # Every agent can call tools in parallel, and read the skills that it is given.
    "multi_tool_use_tools": (),
    "skill_resource_tools": (),
}
_LOOKS_SECRET = re.compile(r"key|token|secret|passw|auth|cookie|_pat$", re.IGNORECASE)
_READ_ELSEWHERE = ("config.json", "moduleProvider.json", "modelProvider.json")


def import_skills(source: Source, target: Target) -> dict[str, str]:
    """Each skill's name here, by every lower-case name that a node may have given it."""
    names, root = dict[str, str](), source.root / "skills"
    for skill in skills_in(root):
        if skill.error or not skill.folder.resolve().is_relative_to(source.root):
            source.note(skill.folder, f"It was not carried over. {skill.error or 'It is a link that leads outside.'}")
            continue
        paths = {name: skill.folder / name for name in [skill.file.name, *skill.files()]}
        if sum(path.stat().st_size for path in paths.values()) > LARGEST_SKILL:
            source.note(skill.folder, f"It is over {LARGEST_SKILL:,} bytes. Copy it into skills/ yourself.")
            continue
        if left := [name for name in _all_files(skill.folder) if name not in paths]:
            source.note(skill.folder, f"Hidden files, links and files past the limit were left: {', '.join(left)}.")
        contents = {name: path.read_bytes() for name, path in paths.items()}
        id = skill.folder.relative_to(root).as_posix()
        wanted = safe_stem(id.replace("/", "-")).lstrip("_") or "skill"

        def files(folder: str, contents: dict[str, bytes] = contents, id: str = id) -> dict[str, bytes]:
            return {f"skills/{folder}/{name}": content for name, content in contents.items()} | _renamed(
                contents, folder, is_needed=folder.removeprefix(id.replace("/", "-")).startswith("_imported")
            )

        folder = target.place("skills/{}", id, wanted, files)
        target.executable |= {f"skills/{folder}/{name}" for name, path in paths.items() if os.access(path, os.X_OK)}
        names |= {each.casefold(): folder for each in (skill.name, skill.folder.name, id)}
    return names


def _renamed(contents: dict[str, bytes], name: str, *, is_needed: bool) -> dict[str, bytes]:
    """Two skills of one name would both be unusable, so the front matter follows the folder."""
    file, text = next(iter(contents.items()))
    named = re.sub(rb"(?mi)^name:[^\r\n]*", lambda _: f"name: {name}".encode(), text, count=1)
    return {f"skills/{name}/{file}": named} if is_needed else {}


def _all_files(folder: Path) -> list[str]:
    found = []
    for place, inner, names in os.walk(folder):
        skipped = [name for name in inner if name.startswith((".", "node_modules")) or Path(place, name).is_symlink()]
        inner[:] = [name for name in inner if name not in (*skipped, "__pycache__")]
        found += [Path(place, name).relative_to(folder).as_posix() for name in (*names, *skipped)]
    return sorted(found)


def import_servers(source: Source, target: Target, config: Json) -> set[str]:
    """Add the MCP servers to mcp.json, with their keys in .env. Gives the names of all that are there then."""
    file, given = target.park.root / "mcp.json", config.get("mcpServers") or {}
    document = parse_object(read_text(file).strip() or "{}") if file.exists() else {}
    if not document:
        document["mcpServers"] = {}
    servers: Any = document.get("mcpServers", document.get("servers", document))
    if not isinstance(given, dict):
        source.damage(source.root / "config" / "config.json", '"mcpServers" is not an object.')
        return set(servers)
    for name, entry in given.items():
        where = f"MCP server {name}"
        try:
            ServerSettings.model_validate(entry)
        except ValidationError as error:
            source.note(where, f"It was not carried over. {explain_invalid(error)}")
            continue
        renames = {"label": "description", "readTimeoutSeconds": "timeout", "transport": "type"}
        entry = {renames.get(key, key): value for key, value in entry.items()}
        if left := [key for key in entry if key not in ServerSettings.model_fields]:
            source.note(where, f"These settings were not carried over: {', '.join(left)}.")
        entry = _without_keys(target, name, {key: value for key, value in entry.items() if key not in left})
        if name not in servers:
            servers[name] = entry
            target.merge_into("mcp.json", json.dumps(document, indent=2, ensure_ascii=False) + "\n")
        elif servers[name] != entry:
            source.note(where, "mcp.json has another server of this name, which is kept.")
    return set(servers)


def _without_keys(target: Target, name: str, entry: Json) -> Json:
    args = [str(word) for word in entry.get("args", ())]
    pairs = [*entry.get("env", {}).items(), *entry.get("headers", {}).items(), *pairwise(args)]
    pairs += [word.partition("=")[::2] for word in args] + parse_qsl(str(entry.get("url", "")).partition("?")[2])
    text = json.dumps(entry, ensure_ascii=False)
    for label, value in pairs:
        key = str(value).split(" ")[-1]  # after "Bearer"
        if _LOOKS_SECRET.search(label) and len(key) > 4 and "${" not in key and key in text:
            text = text.replace(key, "${" + target.keep_key(f"mcp_{name}_{label}", key, f"MCP server {name}") + "}")
    return parse_object(text)


def note_the_rest(source: Source, config: Json) -> None:
    if left := [key for key in config if key != "mcpServers"]:
        source.note("config/config.json", f"These sections were not carried over: {', '.join(left)}.")
    reasons = {
        "config": "Not carried over",
        "functions": "Written for the original's interface, and not carried over (docs/extending.md shows this one)",
        "nodes": "Written for the original's interface, and not carried over (docs/extending.md shows this one)",
        "plugins": "Written for the original's interface, and not carried over",
    }
    for folder, reason in reasons.items():
        paths = sorted((source.root / folder).glob("[!._]*"))
        if names := [path.name for path in paths if path.name not in _READ_ELSEWHERE and path.stem not in TOOLS]:
            source.note(folder, f"{reason}: {', '.join(names)}.")
