"""Puts a backup into a park, which may be new, in use or damaged."""

from __future__ import annotations

import shutil
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory

from agentpark.core.errors import Conflict, NotFound, StoreError, UsageError
from agentpark.core.jsonio import loads
from agentpark.core.park import FOLDERS, Park
from agentpark.engine.run import Run
from agentpark.service.care import alone
from agentpark.service.care.backup import (
    FORMAT,
    MANIFEST,
    STORE,
    is_program,
    is_restorable,
    require_sqlite,
    write_backup,
)
from agentpark.store import Store, snapshots
from agentpark.store.owners import FileLead

_ACCESS = ("memories/token", "memories/tls.pem")  # never turned back
_TRIES = 20  # to find a moment at which no run is under way


@dataclass(frozen=True)
class Restored:
    park: Path
    made_in: str  # the folder that the backup was made of
    files: int
    before: Path | None  # a backup of what the park held
    damaged: Path | None  # where a store that could not be read was put
    stopped: list[str]
    paused: list[str]


def restore(park: Park, file: Path) -> Restored:
    """Nothing changes until all of the backup has been unpacked and checked."""
    require_sqlite(park)
    if not file.is_file():
        raise NotFound(f"There is no file {file}. Name one that `agentpark backup` made.")
    park.root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".tmp", ".restore-", park.root, ignore_cleanup_errors=True) as folder:
        staged = Park(Path(folder))
        names, made_in = _unpack(file, staged.root)
        paused = _pause_unfinished(staged, file)
        if made_in != str(park.root):
            _follow_files(staged, set(names), made_in, park.root)
        names = [name for name in names if not (name in _ACCESS and (park.root / name).exists())]
        names = [name for name in names if not is_program(park, name)]
        is_used = (park.root / STORE).exists() or any((park.root / name).exists() for name in names)
        with alone(park):
            damaged = _move_damaged_store(park)
            store = Store.of(park)
            stopped = _stop_runs(store)
            with_secrets = any(Path(name).name == ".env" or "/.channels/" in name for name in names)
            before = write_backup(park, None, with_secrets=with_secrets, label="before-restore") if is_used else None
            # What the rows name comes before them, and the graphs after, so that an edit is noticed only once.
            _move(staged, park, [name for name in names if name.startswith("memories/")])
            for _ in range(_TRIES):
                if snapshots.replace_store(park.root / STORE, staged.root / STORE, store._owners.holds):
                    break
                stopped += _stop_runs(store)
            else:
                raise Conflict("New runs keep starting. Stop what starts them, then restore again.")
            _move(staged, park, [name for name in names if not name.startswith("memories/")])
    for name in FOLDERS:
        (park.root / name).mkdir(exist_ok=True)
    return Restored(park.root, made_in, len(names), before.file if before else None, damaged, stopped, paused)


def _unpack(file: Path, folder: Path) -> tuple[list[str], str]:
    try:
        with zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if member.filename != MANIFEST and not member.is_dir()]
            if (size := sum(member.file_size for member in archive.infolist())) > shutil.disk_usage(folder).free:
                raise UsageError(f"{file} unpacks to {size:,} bytes, more than the disk has free. Free some space.")
            about = loads(archive.read(MANIFEST).decode())
            if about["backup"] > FORMAT:
                raise UsageError(f"{file} was made by a newer AgentPark. Upgrade to restore it. Nothing was changed.")
            if stray := [member.filename for member in members if not is_restorable(member.filename)]:
                raise ValueError(f"it holds {stray[0]!r}")
            for member in members:
                Path(archive.extract(member, folder)).chmod(member.external_attr >> 16 & 0o755 | 0o600)
            return [member.filename for member in members], str(about["park"])
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"{file} is damaged, or no AgentPark backup ({error}). Nothing was changed.") from None


def _pause_unfinished(staged: Park, file: Path) -> list[str]:
    """They may have gone on since, so the service must not repeat their steps unasked."""
    if (staged.root / STORE).exists() and snapshots.is_damaged(staged.root / STORE):
        raise UsageError(f"The store in {file} is damaged. Try an older backup. Nothing was changed.")
    try:
        store = Store.of(staged)
    except StoreError as error:
        raise UsageError(str(error).replace(str(staged.root / STORE), f"The store in {file}")) from None
    try:
        under_way = [run for run in store.runs.unfinished() if run.status != "waiting"]
        return [run.id for run in under_way if store.requests.pause(run.key)]
    finally:
        store.close()


def _follow_files(staged: Park, names: set[str], made_in: str, root: Path) -> None:
    """Messages name their files by absolute path, perhaps another system's. Those in the backup get their new one."""
    old_root = PureWindowsPath(made_in) if PureWindowsPath(made_in).drive else PurePosixPath(made_in)

    def moved(uri: str) -> str:
        path = type(old_root)(uri)
        is_held = path.is_relative_to(old_root) and path.relative_to(old_root).as_posix() in names
        return str(root.joinpath(*path.relative_to(old_root).parts)) if is_held else uri

    snapshots.move_resources(staged.root / STORE, staged.memories / "payloads", moved)


def _move_damaged_store(park: Park) -> Path | None:
    if not ((file := park.root / STORE).exists() and snapshots.is_damaged(file)):
        return None
    if not (lead := FileLead(park.memories / "locks" / "host")).take():
        raise Conflict(f"{file} is damaged, and the server has it open. Stop the server, then restore again.")
    try:
        return snapshots.move_away(file)
    finally:
        lead.release()


def _stop_runs(store: Store) -> list[str]:
    owned = [run for run in store.runs.unfinished() if run.owner]
    for run in owned:
        store.runs.ask_to_stop(run.key)
    return [Run.of(store, run).stop().id for run in owned]


def _move(staged: Park, park: Park, names: list[str]) -> None:
    for name in set(names) - {STORE}:
        source, target = staged.root / name, park.root / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):
            source.replace(target)
        if source.exists():  # a folder of the park is a link to another disk
            shutil.copy(source, target)
