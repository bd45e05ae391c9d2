"""The entry that makes the system start a park's server when its user logs in."""

from __future__ import annotations

import os
import plistlib
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Literal

from agentpark.core.errors import NotFound, UsageError
from agentpark.core.files import write_atomically
from agentpark.core.park import Park

System = Literal["systemd", "launchd", "windows"]
HERE: System = "windows" if sys.platform == "win32" else "launchd" if sys.platform == "darwin" else "systemd"


@dataclass(frozen=True)
class Entry:
    file: Path
    content: bytes
    start: str  # the command that starts it now and from now on
    stop: str


def entry_for(park: Park, options: Sequence[str] = (), system: System = HERE) -> Entry:
    """`options` are those of `serve`. Of this shell's environment only PATH is kept, so keys belong in `.env`."""
    if not park.workspaces.is_dir():
        raise UsageError(f"{park.root} is not a park. Make it one with `agentpark init`, or name one with --park.")
    program = [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-P", "-m", "agentpark"]
    command = [*program, "--park", str(park.root), "serve", "--no-browser", *options]
    path = os.environ.get("PATH", os.defpath)
    if odd := [word for word in (*command, path) if not word.isprintable()]:
        raise UsageError(f"{odd[0]!r} has a control character, which an entry cannot hold. Rename it.")
    # One for each park, namesakes included.
    stem = re.sub(r"[^a-z0-9]+", "-", park.root.name.lower())[:40].strip("-") or "park"
    name = f"agentpark-{stem}-{blake2b(os.fsencode(park.root), digest_size=3).hexdigest()}"
    return {"systemd": _systemd, "launchd": _launchd, "windows": _windows}[system](name, park, command, path)


def write_entry(entry: Entry, *, replace: bool = False) -> None:
    if not replace and entry.file.exists() and entry.file.read_bytes() != entry.content:
        raise UsageError(f"{entry.file} exists, and says something else. Add --replace to write over it.")
    write_atomically(entry.file, entry.content)


def remove_entry(entry: Entry) -> None:
    if not entry.file.exists():
        raise NotFound(f"There is no {entry.file}. `agentpark service` writes it.")
    entry.file.unlink()
    (entry.file.parent / "default.target.wants" / entry.file.name).unlink(missing_ok=True)  # from `systemctl enable`


def _systemd(name: str, park: Park, command: list[str], path: str) -> Entry:
    def quoted(word: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%") + '"'

    # With ":", a $ is plain text. With "mixed", only the server is signalled, and it winds its workers down.
    unit = f"""[Unit]
Description=AgentPark ({name})

[Service]
ExecStart={" ".join(map(quoted, [f":{command[0]}", *command[1:]]))}
Environment={quoted(f"PATH={path}")}
Restart=on-failure
RestartSec=5
SuccessExitStatus=143
KillMode=mixed

[Install]
WantedBy=default.target
"""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
    start = f"systemctl --user daemon-reload && systemctl --user enable --now {name}"
    return Entry(folder / f"{name}.service", unit.encode(), start, f"systemctl --user stop {name}")


def _launchd(name: str, park: Park, command: list[str], path: str) -> Entry:
    log = str(Path.home() / "Library" / "Logs" / f"{name}.log")
    job = {
        "Label": name,
        "ProgramArguments": command,
        "WorkingDirectory": str(park.root),
        "EnvironmentVariables": {"PATH": path},
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    place = f"Library/LaunchAgents/{name}.plist"
    start, stop = f"launchctl bootstrap gui/$(id -u) ~/{place}", f"launchctl bootout gui/$(id -u)/{name}"
    return Entry(Path.home() / place, plistlib.dumps(job), start, stop)


def _windows(name: str, park: Park, command: list[str], path: str) -> Entry:
    # Quoted, & and ^ are plain text to cmd.
    words = " ".join(subprocess.list2cmdline([word]) if " " in word else f'"{word}"' for word in command)
    lines = ["@echo off", "chcp 65001 >nul", f'start "{name}" /min {words.replace("%", "%%")}', ""]
    roaming = os.environ.get("APPDATA") or Path.home() / "AppData" / "Roaming"
    file = Path(roaming, "Microsoft", "Windows", "Start Menu", "Programs", "Startup", f"{name}.cmd")
    return Entry(file, "\r\n".join(lines).encode(), f'cmd /c "{file}"', f'taskkill /t /fi "WINDOWTITLE eq {name}"')
