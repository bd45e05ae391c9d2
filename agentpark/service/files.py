"""The files that a request may reach: the park's, generated ones, and those in declared working paths."""

from __future__ import annotations

import mimetypes
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import quote

from agentpark.core.confine import OffLimits, confine
from agentpark.core.errors import Conflict, NotFound, UsageError
from agentpark.core.files import write_atomically
from agentpark.core.jsonio import dumps, loads
from agentpark.core.message import Message, Resource
from agentpark.core.park import Park
from agentpark.notebook.cells import Notebook
from agentpark.notebook.uploads import place_for_upload
from agentpark.service.trash import keep_in_trash

if TYPE_CHECKING:
    from agentpark.notebook.views import LinkTo

Json = dict[str, Any]
LARGEST_TEXT = 5 * 2**20
LARGEST_UPLOAD = 256 * 2**20
MOST_ENTRIES = 5000
# Below memories/, these hold only what people and nodes made. In other folders, only documents and media are served.
_MADE = ("uploads", "generated")
_SERVED = ("image/", "audio/", "video/", "model/", "application/pdf", "text/plain", "text/markdown", "text/html")
_STORE = ("payloads", "locks", "trash", "edits")


def resolve(park: Park, path: str | os.PathLike[str]) -> Path:
    """The one resolver of every file route. A relative path starts at the park."""
    wanted = park.root / path
    if "\0" in str(wanted):
        raise UsageError("A path cannot hold a null character. Remove it.")
    for folder in _folders_for(park, wanted):
        with suppress(OffLimits):
            return confine(park, folder, wanted)
    raise OffLimits(f"{path} is off limits. Use a path in the park or a node's working_path that is not hidden.")


def _folders_for(park: Park, wanted: Path) -> Iterator[Path]:
    yield park.root
    real, memories = Path(os.path.realpath(wanted)), park.memories.resolve()
    if not real.is_relative_to(memories):
        yield from working_paths(park)
    elif len(parts := real.relative_to(memories).parts) > 1 or (parts and parts[0] in _MADE):
        is_served = parts[0].casefold() not in _STORE and (mimetypes.guess_type(real.name)[0] or "").startswith(_SERVED)
        if parts[0] in _MADE or (is_served and not parts[0].startswith(".")):
            yield memories / parts[0]


def working_paths(park: Park) -> Iterator[Path]:
    """Those that the graphs' nodes give as literals."""
    for graph in park.graph_ids():
        with suppress(UsageError):
            for node in Notebook.load(park.graph_path(graph)).outline.nodes.values():
                if isinstance(given := node.settings.get("working_path"), str):
                    yield park.root / os.path.expanduser(given)


def existing_file(park: Park, path: str) -> Path:
    if not (file := resolve(park, path)).is_file():
        raise NotFound(f"There is no file {path}. List its folder to see what is there.")
    return file


def link_to(park: Park, prefix: str = "") -> LinkTo:
    """Gives a resource's URL, or None if no route would serve it."""

    def url_of(resource: Resource) -> str | None:
        try:
            file = resolve(park, resource.path)
        except UsageError:
            return None
        if file.is_relative_to(park.memories):
            return f"{prefix}/{quote(_shown(park, file))}"
        return f"{prefix}/api/files/raw?path={quote(_shown(park, file))}"

    return url_of


def checked_message(park: Park, payload: Any) -> Message:
    """A message from a request. It may refer only to files that the request could read."""
    is_text = isinstance(payload, dict) and "parts" not in payload and isinstance(payload.get("text"), str)
    try:
        parts = list(Message.from_json(payload["text"] if is_text else payload).parts)
    except ValueError as error:
        raise UsageError(str(error)) from None
    for index, part in enumerate(parts):
        if isinstance(part, Resource):
            if not all(isinstance(value, str) for value in (part.uri, part.kind, part.mime, part.name)):
                raise UsageError("A resource's uri, kind, mime and name are text. Send them as strings.")
            if part.is_local:
                parts[index] = replace(part, uri=str(existing_file(park, part.uri)))
    return Message(*parts)


def list_folder(park: Park, path: str) -> Json:
    folder = resolve(park, os.path.expanduser(path))
    if not folder.is_dir():
        raise NotFound(f"There is no folder {path}. List its parent to see what is there.")
    entries, parent = [], None
    children = sorted(folder.iterdir(), key=lambda child: child.name.casefold())
    for child in children[:MOST_ENTRIES]:
        with suppress(UsageError, OSError):
            found = resolve(park, child) if child.is_symlink() else confine(park, folder, child.name)
            stat, kind = found.stat(), "folder" if found.is_dir() else "file"
            about = {"name": child.name, "path": _shown(park, child), "kind": kind}
            entries.append(about | {"size": stat.st_size, "modified": stat.st_mtime})
    with suppress(UsageError):
        parent = _shown(park, resolve(park, folder.parent))
    entries.sort(key=lambda entry: entry["kind"] != "folder")
    return {"path": _shown(park, folder), "parent": parent, "files": entries, "more": len(children[MOST_ENTRIES:])}


def read_file(park: Park, path: str) -> Json:
    file = existing_file(park, path)
    if file.stat().st_size > LARGEST_TEXT:
        raise UsageError(f"{path} is over {LARGEST_TEXT >> 20} MiB. Download it instead.")
    content = file.read_bytes()
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Download it instead.") from None
    return {"path": _shown(park, file), "content": park.secrets.mask(text), "version": _version(content)}


def write_file(park: Park, path: str, content: str, version: str | None = None) -> Json:
    """With the `version` that was read, a file that has changed since is refused. Without, the old one is trashed."""
    file = resolve(park, path)
    if file.exists() and not file.is_file():
        raise UsageError(f"{path} is a folder. Name a file in it.")
    before = file.read_bytes() if file.exists() else None
    if version is not None and version != (before is not None and _version(before)):
        raise Conflict(f"{path} has changed since it was read. Reload it, and make the change again.")
    old = (before or b"").decode(errors="replace")
    if park.secrets.mask(old) != old:  # the reader saw placeholders
        content = loads(park.secrets.unmask_json(dumps(content)))
    if before and version is None and before != content.encode():
        keep_in_trash(park, file)
    write_atomically(file, content.encode())
    return {"path": _shown(park, file), "version": _version(content.encode())}


def rename_file(park: Park, path: str, new_path: str) -> Json:
    source, target = _entry(park, path), resolve(park, new_path)
    if os.path.lexists(target):
        raise Conflict(f"{new_path} exists already. Choose another name, or delete that first.")
    if target.is_relative_to(source):
        raise UsageError(f"{path} cannot be moved into itself. Choose another folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)
    return {"path": _shown(park, target)}


def delete_file(park: Park, path: str) -> None:
    """A file goes to memories/trash/. A folder has to be empty."""
    entry = _entry(park, path)
    if entry.is_symlink():
        entry.unlink()
    elif not entry.is_dir():
        keep_in_trash(park, existing_file(park, path))
        entry.unlink()
    elif any(entry.iterdir()):
        raise Conflict(f"{path} is not empty. Delete what is in it first.")
    else:
        entry.rmdir()


def keep_upload(park: Park, name: str, content: IO[bytes], prefix: str = "") -> Json:
    path = place_for_upload(park, name)
    with path.open("xb") as file:
        shutil.copyfileobj(content, file)
        file.flush()
        os.fsync(file.fileno())
    resource = Resource.of(path)
    about = {"path": str(path), "name": path.name, "kind": resource.kind.replace("document", "doc")}
    size, url = path.stat().st_size, link_to(park, prefix)(resource)
    return about | {"mime": resource.mime or "application/octet-stream", "size": size, "source": "upload", "url": url}


def _entry(park: Park, path: str) -> Path:
    """The name itself: a link, and not what it leads to."""
    found, named = resolve(park, path), park.root / path
    if park.root.is_relative_to(found):
        raise OffLimits("The park's own folder cannot be moved or deleted. Name something in it.")
    if not found.exists():
        raise NotFound(f"There is no file {path}. List its folder to see what is there.")
    return resolve(park, named.parent) / named.name if named.is_symlink() else found


def _shown(park: Park, path: Path) -> str:
    return (path.relative_to(park.root) if path.is_relative_to(park.root) else path).as_posix()


def _version(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]
