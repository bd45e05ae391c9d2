"""Where packs come from: files, URLs, and the folders and git repositories that are libraries of them."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from packaging.version import Version

from agentpark.coding.git import Git, GitFailed
from agentpark.core.errors import UsageError, not_found
from agentpark.core.park import Park
from agentpark.providers.media.http import download
from agentpark.service.file_changes import change_files, changing, digest
from agentpark.service.packs.archive import (
    LARGEST_PACK,
    MOST_FILES,
    NAME,
    SUFFIX,
    Manifest,
    Pack,
    read_manifest,
    read_pack,
)
from agentpark.service.packs.record import Record

FETCH_SECONDS = 180
LARGEST_LIBRARY = 2**30  # bytes: of a repository's clone, and of the packs in it
_MEASURE_SECONDS = 0.2
_GIT = re.compile(r"git\+\w+://.+|(ssh|git|file)://.+|[\w.-]+@[\w.-]+:.+|.+\.git/?")
_WANTED = re.compile(rf"({NAME})(?:(?:@|==)(\S+))?")


class Entry(NamedTuple):
    manifest: Manifest
    file: Path
    library: str


def fetch(park: Park, source: str) -> tuple[Pack, str]:
    """The pack, and where to look for its next version.

    `source` is a file, a URL, a folder or repository with #NAME if it holds several, or a name in the libraries.
    """
    source = source.strip()
    if (file := Path(source).expanduser()).is_file():
        return read_pack(file), str(file.resolve())
    place, _, wanted = source.partition("#")
    if _is_git(place) or (place and Path(place).expanduser().is_dir() and not _WANTED.fullmatch(source)):
        library = _spelled(place)
        with _scratch() as scratch:
            entry = _chosen(
                _entries(_clone(library, scratch) if _is_git(place) else Path(library), library, []), wanted
            )
            return read_pack(entry.file), f"{library}#{entry.manifest.name}"
    if re.match(r"https?://", source, re.IGNORECASE):
        with _scratch() as scratch:
            _within_time(download(_without_password(source), scratch / "pack", LARGEST_PACK))
            plain = source.partition("?")[0]  # a query may be a signature
            return read_pack(scratch / "pack", plain), plain
    if source.endswith(SUFFIX) or not _WANTED.fullmatch(source):
        raise UsageError(f"There is no file or folder {source[:200]}. Give a pack's file, URL, repository or name.")
    entries = _all_entries(park, [], refresh=True)
    if file.is_dir() and not any(entry.manifest.name == source for entry in entries):
        return fetch(park, str(file.resolve()))
    entry = _chosen(entries, source)
    return read_pack(entry.file), f"{entry.library}#{entry.manifest.name}"


def newest_beside(file: Path, name: str) -> tuple[Pack, str] | None:
    """For a pack that came from a file: each later version is a file of its own, in the same folder."""
    versions = {}
    for other in file.parent.glob(f"{name}-*{SUFFIX}") if file.is_absolute() and file.suffix == SUFFIX else ():
        with suppress(UsageError):
            if (manifest := read_manifest(other)).name == name:
                versions[Version(manifest.version)] = other
    return (read_pack(newest := versions[max(versions)]), str(newest)) if versions else None


def search(park: Park, query: str = "", *, refresh: bool = False) -> dict[str, Any]:
    """The newest version of each library's packs that have all of the words, and what could not be read."""
    record, problems = Record.of(park), list[str]()
    entries = sorted(_all_entries(park, problems, refresh=refresh), key=lambda entry: Version(entry.manifest.version))
    packs = []
    for (name, library), manifest in sorted({(e.manifest.name, e.library): e.manifest for e in entries}.items()):
        text = " ".join([name, manifest.kind, manifest.description, *manifest.modes, *manifest.files]).casefold()
        if all(word in text for word in query.casefold().split()):
            mine = record.packs.get(name)
            packs.append(
                manifest.model_dump(include={"name", "version", "kind", "description"})
                | {"library": library, "source": f"{library}#{name}", "installed": mine and mine.version}
                | {"is_newer": bool(mine and Version(manifest.version) > Version(mine.version))}
            )
    return {"packs": packs, "libraries": record.libraries, "problems": problems}


def add_library(park: Park, place: str) -> str:
    if not (place := place.strip()) or not (_is_git(place) or Path(place).expanduser().is_dir()):
        raise UsageError("A library is a folder, or a git repository whose address ends in .git or begins with git+.")
    library = _spelled(place)
    _folder_of(park, library, refresh=True)
    with changing(park):
        record = Record.of(park)
        record.libraries = list(dict.fromkeys([*record.libraries, library]))
        change_files(park, record.as_change())
    return library


def remove_library(park: Park, place: str) -> None:
    """Its installed packs stay."""
    with changing(park):
        record = Record.of(park)
        if (library := place if place in record.libraries else _spelled(place)) not in record.libraries:
            raise not_found("library", place, record.libraries)
        record.libraries.remove(library)
        change_files(park, record.as_change())
        shutil.rmtree(_copy_of(park, library), ignore_errors=True)


def _is_git(place: str) -> bool:
    return bool(_GIT.fullmatch(place))


def _spelled(place: str) -> str:
    path = Path(place).expanduser()
    return _without_password(place) if _is_git(place) and not path.is_dir() else str(path.resolve())


def _without_password(url: str) -> str:
    if re.match(r"(git\+)?https?://[^/]*@|[\w+]+://[^/@]*:[^/@]*@", url, re.IGNORECASE):
        raise UsageError("The address holds a password, which would be saved. Use git's credential helper, or a file.")
    try:
        urlsplit(url)
    except ValueError:
        raise UsageError("That is not an address. Check it for stray brackets.") from None
    return url


def _all_entries(park: Park, problems: list[str], *, refresh: bool) -> list[Entry]:
    entries = []
    for library in Record.of(park).libraries:
        try:
            folder = _folder_of(park, library, refresh=refresh)
        except UsageError as error:
            problems.append(str(error))
            folder = _copy_of(park, library)  # as it was last seen, if ever
        entries += _entries(folder, library, problems)
    return entries


def _entries(folder: Path, library: str, problems: list[str]) -> list[Entry]:
    entries = []
    for file in sorted(file for depth in range(3) for file in folder.glob("[!.]*/" * depth + f"*{SUFFIX}")):
        try:
            entries.append(Entry(read_manifest(file), file, library))
        except (UsageError, OSError) as error:
            problems.append(f"{library}: {error}")
    return entries


def _chosen(entries: list[Entry], wanted: str) -> Entry:
    names = sorted({entry.manifest.name for entry in entries})
    if not wanted and len(names) != 1:
        listed = f"Add #NAME to choose from: {', '.join(names[:30])}." if names else "`agentpark pack` makes one."
        raise UsageError(f"It holds {len(names)} usable packs. {listed}")
    name, _, version = (wanted or names[0]).replace("==", "@").partition("@")
    if name not in names:
        raise not_found("pack", name, names, "`agentpark packs library PLACE` adds a library.")
    entries = [entry for entry in entries if entry.manifest.name == name]
    if len(libraries := list(dict.fromkeys(entry.library for entry in entries))) > 1:
        raise UsageError(
            f"Several libraries have {name}. Write one of: {', '.join(f'{at}#{name}' for at in libraries)}"
        )
    versions = {entry.manifest.version: entry for entry in entries}
    if version and version not in versions:
        raise not_found(f"version of {name}", version, versions)
    return versions[version or max(versions, key=Version)]


def _copy_of(park: Park, library: str) -> Path:
    return park.memories / ".libraries" / digest(library.encode())[:16]


def _folder_of(park: Park, library: str, *, refresh: bool) -> Path:
    if not _is_git(library):
        if not Path(library).is_dir():
            raise UsageError(f"The library {library} is gone. Put it back, or remove it.")
        return Path(library)
    copy = _copy_of(park, library)
    if refresh or not copy.exists():
        with _scratch() as scratch:
            fresh = _clone(library, scratch)
            with changing(park):
                shutil.rmtree(copy, ignore_errors=True)
                shutil.copytree(fresh, copy, ignore=shutil.ignore_patterns(".git"))
    return copy


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="agentpark-pack-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _within_time(work: Any) -> None:
    try:
        asyncio.run(asyncio.wait_for(work, FETCH_SECONDS))
    except TimeoutError:
        raise UsageError(f"Fetching took over {FETCH_SECONDS} seconds. Fetch it yourself, and name the copy.") from None


async def _within_size(work: Coroutine[Any, Any, object], folder: Path, library: str) -> None:
    """Git has no limit of its own on what it fetches."""
    task = asyncio.create_task(work)
    try:
        while not task.done():
            await asyncio.wait([task], timeout=_MEASURE_SECONDS)
            if _size_of(folder) > LARGEST_LIBRARY:
                raise UsageError(f"{library} is over 1 GiB. Clone it, and name the folder.")
        task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def _size_of(folder: Path) -> int:
    size = 0
    for place, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # git has renamed it
                size += Path(place, name).lstat().st_size
    return size


def _clone(library: str, scratch: Path) -> Path:
    """Only the packs are checked out: no link, no submodule and no other file."""
    url, git = library.removeprefix("git+"), Git(scratch / "clone")

    async def clone() -> None:
        words = "clone", "-c", "protocol.ext.allow=never", "--depth=1", "--no-checkout", "--", url, "clone"
        await _within_size(Git(scratch)(*words), git.folder, library)
        listed = [line.split(None, 4) for line in (await git("ls-tree", "-rlz", "HEAD")).split("\0") if line]
        sizes = {path: int(size) for mode, _, _, size, path in listed if mode[:3] == "100" and path.endswith(SUFFIX)}
        if len(sizes) > MOST_FILES or sum(sizes.values()) > LARGEST_LIBRARY:
            raise UsageError(
                f"{library} holds over {MOST_FILES:,} packs, or over 1 GiB. Clone it, and name the folder."
            )
        if paths := "\0".join(f":(literal){path}" for path in sizes):
            await git("checkout", "HEAD", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=paths)

    if "::" in url.partition("/")[0]:
        raise UsageError("That address names a program for git to run. Use an https, ssh or file address.")
    try:
        _within_time(clone())
    except GitFailed as error:
        said = " ".join(str(error).partition(": ")[2].removeprefix("Cloning into 'clone'...").split())
        raise UsageError(
            f"{library} could not be cloned. Check its address, and your access. Git said: {said}"
        ) from None
    return git.folder
