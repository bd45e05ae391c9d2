"""Reads skill folders."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentpark.core.errors import UsageError, not_found
from agentpark.core.files import read_text

LONGEST_DESCRIPTION = 1024  # the format's own limit
LARGEST_FILE = 5_000_000  # bytes
MOST_FILES = 1000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE = re.compile(r"^([\w-]+):[ \t]+((?![\s|>]).*(?:\n[ \t]+\S.*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    name: str
    file: Path
    description: str = ""
    instructions: str = ""
    version: str = ""
    compatibility: str = ""
    listed_scripts: tuple[str, ...] | None = None
    error: str = ""

    @property
    def folder(self) -> Path:
        return self.file.parent

    def files(self) -> list[str]:
        """Its resources: what is in its folder, without hidden files and links that lead out."""
        root, found = self.folder.resolve(), []
        for folder, inner, names in os.walk(root):
            inner[:] = sorted(name for name in inner if not name.startswith((".", "__pycache__", "node_modules")))
            paths = [Path(folder, name) for name in sorted(names)]
            found += [path.relative_to(root).as_posix() for path in paths if self._holds(path)]
            if len(found) >= MOST_FILES:
                break
        return [name for name in found[:MOST_FILES] if name != self.file.name]

    def scripts(self) -> list[str]:
        """Those that `scripts:` lists; without that key, the files in scripts/."""
        if self.listed_scripts is not None:
            return list(self.listed_scripts)
        return [name for name in self.files() if name.startswith("scripts/")]

    def resource(self, name: str) -> Path:
        path = self.folder / name.replace("\\", "/")
        if "\0" in name or not self._holds(path):
            raise not_found(f"file in skill {self.name}", name, self.files())
        return path.resolve()

    def _holds(self, path: Path) -> bool:
        root, real = self.folder.resolve(), Path(os.path.realpath(path))
        is_inside = real.is_relative_to(root) and not any(p.startswith(".") for p in real.relative_to(root).parts)
        return is_inside and real.is_file()


def read_resource(path: Path) -> str:
    if path.stat().st_size > LARGEST_FILE:
        raise UsageError(f"{path} is over {LARGEST_FILE:,} bytes. Split it, or have a script read it.")
    return read_text(path)


def skills_in(folder: Path) -> list[Skill]:
    """One for each folder in it, or in a folder that only groups skills."""
    return [skill for inner in _folders_in(folder) for skill in _skills_at(inner)]


def _skills_at(folder: Path) -> list[Skill]:
    files = [_skill_file(folder)] if _skill_file(folder) else map(_skill_file, _folders_in(folder))
    missing = Skill(folder.name, folder / "SKILL.md", error=f"{folder} has no SKILL.md. Add one, or remove the folder.")
    return [_read(file) for file in files if file] or [missing]


def _folders_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!._]*") if path.is_dir())


def _skill_file(folder: Path) -> Path | None:
    return min((path for path in folder.glob("*") if path.name.lower() == "skill.md"), default=None)


def _read(file: Path) -> Skill:
    try:
        text = read_resource(file)
        head = _FRONT_MATTER.match(text)
        if not head and text.lstrip().startswith("---"):
            raise UsageError(f"The front matter of {file} never ends. Close it with a line of ---.")
        fields = _fields(head[1], file) if head else {}
        instructions = text[head.end() if head else 0 :].strip()
        if not (description := str(fields.get("description") or _opening_of(instructions))):
            raise UsageError(f"{file} has no description. Say in `description:` what it does and when to use it.")
    except (UsageError, OSError) as error:
        return Skill(file.parent.name, file, error=str(error))
    metadata = fields.get("metadata")
    return Skill(
        name=" ".join(str(fields.get("name") or file.parent.name).split()),
        file=file,
        description=" ".join(description.split())[:LONGEST_DESCRIPTION],
        instructions=instructions,
        version=str(fields.get("version") or (metadata.get("version", "") if isinstance(metadata, dict) else "")),
        compatibility=str(fields.get("compatibility", "")),
        listed_scripts=_script_names(fields["scripts"]) if "scripts" in fields else None,
    )


def _fields(front_matter: str, file: Path) -> dict[str, Any]:
    import yaml

    unreadable = (yaml.YAMLError, RecursionError, ValueError, OverflowError)  # the last two, from escapes like \U

    class Loader(yaml.BaseLoader):
        """All is text, so version 1.10 and the name "no" stay as written."""

        def construct_scalar(self, node: Any) -> str:
            # JSON escapes an emoji as two halves, which YAML does not join.
            return super().construct_scalar(node).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def load(text: str) -> Any:
        return yaml.load(text, Loader)

    def as_meant(found: re.Match[str]) -> str:
        """People write prose after `description:`, with colons, quotes and #, which YAML refuses or cuts."""
        key, value = found[1], " ".join(found[2].split())
        if key.lower() != "description" or value.startswith(("'", '"')):
            try:
                load(found[0])
                return found[0]
            except unreadable:
                pass
        return f"{key}: |-\n  {value}"

    try:
        fields = load(_PLAIN_VALUE.sub(as_meant, front_matter.expandtabs(2).replace("\xa0", " "))) or {}
    except unreadable as error:
        raise UsageError(f"The front matter of {file} is not YAML: {getattr(error, 'problem', error)}.") from None
    if not isinstance(fields, dict):
        raise UsageError(f"The front matter of {file} has no fields. Write `name: ...` and `description: ...`.")
    fields = {key.lower(): value for key, value in fields.items()}
    for key in ("name", "description", "version", "compatibility"):
        if not isinstance(fields.get(key, ""), str):
            raise UsageError(f"`{key}` in {file} is not text. Put it in quotes.")
    return fields


def _opening_of(instructions: str) -> str:
    return next((line for line in instructions.splitlines() if line.strip() and not line.startswith("#")), "")


def _script_names(listed: object) -> tuple[str, ...]:
    names = listed if isinstance(listed, list) else listed.split(",") if isinstance(listed, str) else []
    return tuple(name.strip().removeprefix("./") for name in names if isinstance(name, str) and name.strip())
