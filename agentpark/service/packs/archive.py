"""The pack format: a zip of a manifest and of files by their paths in a park. Reading one trusts none of it."""

from __future__ import annotations

import io
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Literal, get_args

from packaging.requirements import Requirement
from packaging.version import Version
from pydantic import BaseModel, Field, ValidationError, field_validator

from agentpark.core.contract import explain_invalid
from agentpark.core.errors import UsageError
from agentpark.core.filenames import safe_stem
from agentpark.service.file_changes import digest

SUFFIX = ".agentpack"
MANIFEST = "pack.json"
RECORD = "packs.json"  # in a park: what is installed
FORMAT = 1
LARGEST_PACK = 100 * 2**20  # bytes, both packed and unpacked
LARGEST_MANIFEST = 2 * 2**20
MOST_FILES = 5000
LONGEST_PATH = 200
NAME = r"\w[\w.-]{0,63}"
Kind = Literal["graph", "tool", "skill", "node", "plugin"]
KINDS: tuple[Kind, ...] = get_args(Kind)
CODE_FOLDERS = ("workspaces", "nodes", "functions", "skills", "plugins")
# What a park, or the Python around it, obeys without being asked to.
_NEVER = ("memories", "providers", "apps", "agentpark", "agentpark.toml", "mcp.json", RECORD, MANIFEST)
_DATA_AT_THE_TOP = (".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".html", ".pdf", ".png", ".jpg", ".jpeg", ".sh")
_LOADED_BY_PYTHON = (".pyc", ".pyo", ".pyd", ".pth", ".so")


class Manifest(BaseModel):
    format: int = FORMAT
    name: str = Field(pattern=f"^{NAME}$")
    version: str = Field(max_length=40)
    kind: Kind
    description: str = Field("", max_length=1024)
    requires: list[str] = Field([], max_length=200)
    modes: list[str] = []  # these two are for listings; an install reads them from the code
    secrets: list[str] = []
    files: dict[str, str] = Field(min_length=1, max_length=MOST_FILES)  # SHA-256, by path
    executable: list[str] = []

    @field_validator("format")
    @classmethod
    def _is_known(cls, format: int) -> int:
        if format != FORMAT:
            raise ValueError("It was made by a later AgentPark. Upgrade this one")
        return format

    @field_validator("version")
    @classmethod
    def _is_version(cls, version: str) -> str:
        return str(Version(version))

    @field_validator("requires")
    @classmethod
    def _are_requirements(cls, requires: list[str]) -> list[str]:
        if any(Requirement(wanted).url for wanted in requires):
            raise ValueError("A requirement is a name and versions, not a URL")
        return [str(Requirement(wanted)) for wanted in requires]


@dataclass(frozen=True)
class Pack:
    manifest: Manifest
    files: dict[str, bytes]

    @property
    def file_name(self) -> str:
        return f"{self.manifest.name}-{self.manifest.version}{SUFFIX}"

    @property
    def digest(self) -> str:
        return digest(self.manifest.model_dump_json().encode())

    def zipped(self) -> bytes:
        """The same files always give the same bytes."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in {MANIFEST: self.manifest.model_dump_json(indent=2).encode(), **self.files}.items():
                entry = zipfile.ZipInfo(name)
                entry.create_system, entry.external_attr = 3, (stat.S_IFREG | 0o644) << 16
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()


def why_not(path: str) -> str:
    """Why a pack cannot hold a file at this path; empty if it can."""
    parts, suffix = path.split("/"), PurePosixPath(path).suffix.lower()
    if len(path) > LONGEST_PATH or any(safe_stem(part) != part or "~" in part for part in parts):
        return "it is hidden, leads outside, is too long, or is not a name on every system"
    top = parts[0].casefold()
    if top in _NEVER or (top in CODE_FOLDERS and (len(parts) == 1 or top != parts[0])):
        return "that place is the park's own"
    if suffix in _LOADED_BY_PYTHON or (top not in CODE_FOLDERS and parts[-1].casefold().startswith("__")):
        return "Python would load it unasked"
    if len(parts) == 1 and suffix not in _DATA_AT_THE_TOP:
        return "only data may lie at the top of a park, so move it into a folder"
    return ""


def check_paths(paths: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for path in paths:
        if reason := why_not(path):
            raise UsageError(f"A pack cannot hold {path[:LONGEST_PATH]!r}: {reason}.")
        folders = [f"{folder}/" for folder in PurePosixPath(path).parents[:-1]]
        for name in (path, *folders):
            if seen.setdefault(name.rstrip("/").casefold(), name) != name:
                raise UsageError(f"A pack cannot hold {path!r}: on some disks, it is another of its files or folders.")


def read_manifest(file: Path) -> Manifest:
    with _opened(file, file.name) as archive:
        return _manifest(archive)


def read_pack(file: Path, label: str = "") -> Pack:
    with _opened(file, label or file.name) as archive:
        manifest = _manifest(archive)
        check_paths(manifest.files)
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        if sorted(entry.filename for entry in entries) != sorted([MANIFEST, *manifest.files]):
            raise UsageError("Its files are not those that its manifest lists.")
        if sum(entry.file_size for entry in entries) > LARGEST_PACK:
            raise UsageError(f"It unpacks to more than {LARGEST_PACK >> 20} MiB.")
        files = {name: _content(archive, name) for name in manifest.files}
        if changed := [name for name, content in files.items() if digest(content) != manifest.files[name]]:
            raise UsageError(f"{changed[0]} does not match its hash.")
        return Pack(manifest, files)


@contextmanager
def _opened(file: Path, label: str) -> Iterator[zipfile.ZipFile]:
    advice = "Get it anew from whoever made it with `agentpark pack`."
    with file.open("rb") as stream:
        try:
            _check_size(stream)
            with zipfile.ZipFile(stream) as archive:
                yield archive
        except UsageError as error:
            raise UsageError(f"{label} is not a usable pack. {error} {advice}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError):
            raise UsageError(f"{label} is not a usable pack. It is no zip archive, or is damaged. {advice}") from None


def _check_size(stream: BinaryIO) -> None:
    if stream.seek(0, io.SEEK_END) > LARGEST_PACK:
        raise UsageError(f"It is over {LARGEST_PACK >> 20} MiB.")


def _manifest(archive: zipfile.ZipFile) -> Manifest:
    if MANIFEST not in archive.NameToInfo or archive.getinfo(MANIFEST).file_size > LARGEST_MANIFEST:
        raise UsageError(f"It has no {MANIFEST}, or one of over {LARGEST_MANIFEST >> 20} MiB.")
    try:
        return Manifest.model_validate_json(_content(archive, MANIFEST).decode("utf-8-sig"))
    except ValidationError as error:
        raise UsageError(f"Its {MANIFEST} is wrong. {explain_invalid(error)}") from None


def _content(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG):
        raise UsageError(f"{name} is a link or a device.")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others cannot be read bit by bit
        raise UsageError(f"{name} is compressed by another method than deflate.")
    with archive.open(entry) as stream:
        return stream.read(entry.file_size + 1)
