"""Installs, lists and removes packs. Nothing of a pack is executed, and no edit of the user's is lost."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.version import Version

from agentpark.capabilities.plugins import unmet
from agentpark.capabilities.sources import all_servers
from agentpark.core.confine import confine
from agentpark.core.errors import Conflict, UsageError, not_found
from agentpark.core.park import Park
from agentpark.providers.choice import choose_provider
from agentpark.service.file_changes import change_files, changing, digest, digest_at
from agentpark.service.packs.archive import Pack
from agentpark.service.packs.collecting import SERVER_FOLDER, Collector
from agentpark.service.packs.library import fetch, newest_beside
from agentpark.service.packs.record import Installed, Record
from agentpark.service.packs.survey import Survey
from agentpark.service.providers import list_providers
from agentpark.service.triggers import stop_graph
from agentpark.store import Store

Json = dict[str, Any]
OFFERED = ".new"  # added to the name of a new version that was not put over the user's edit
LONGEST_SHOWN = 200_000


class Install:
    """What installing a pack would do to a park as it is now."""

    def __init__(self, park: Park, pack: Pack, source: str, providers: Mapping[str, str] | None = None) -> None:
        self.park, self.pack, self.source = park, pack, source
        self._asked = dict(providers or {})
        self._record, self._survey = Record.of(park), Survey(pack.files)
        self._old = self._record.packs.get(pack.manifest.name)
        self._providers = self._mapped_providers()
        self._renames = {each["name"]: each["use"] for each in self._providers if each["use"]}
        self._files = pack.files | {at: self._survey.with_providers(at, self._renames) for at in self._survey.code}
        self._actions: dict[str, str] = {}
        self._changes: dict[str, bytes | None] = {}
        self._conflicts: list[str] = []
        self._plan()

    @staticmethod
    def of(park: Park, source: str, providers: Mapping[str, str] | None = None) -> Install:
        return Install(park, *fetch(park, source), providers)

    def preview(self, *, with_text: bool = False) -> Json:
        manifest, park = self.pack.manifest, self.park
        files: list[Json] = [
            {"path": path, "size": len(self._files.get(path, b"")), "action": action}
            for path, action in self._actions.items()
        ]
        for file in files if with_text else ():
            with suppress(KeyError, UnicodeDecodeError):
                file["text"] = self._files[file["path"]].decode() if file["size"] <= LONGEST_SHOWN else None
        return manifest.model_dump(include={"name", "version", "kind", "description"}) | {
            "source": self.source,
            "digest": self.pack.digest,
            "installed": self._old and self._old.version,
            "files": files,
            "powers": self._survey.powers,
            "providers": self._providers,
            "modes": [{"name": mode, "use": _able(park, mode)} for mode in sorted(self._survey.modes)],
            "secrets": [{"name": name, "is_set": _is_set(park, name)} for name in sorted(self._survey.secrets)],
            "requires": [{"name": each, "is_met": not unmet(each, Path("it"))} for each in manifest.requires],
            "stops": _started(park, [path for path in self._changes if self._actions.get(path) != "add"]),
            "conflicts": self._conflicts,
        }

    def carry_out(self) -> Json:
        """Gives the preview of what was done. The park is looked at anew, since the person took time to answer."""
        with changing(self.park):
            now = Install(self.park, self.pack, self.source, self._asked | self._renames)
            if now._conflicts:
                raise Conflict(f"Nothing was installed. {' '.join(now._conflicts[:10])}")
            done, manifest = now.preview(), self.pack.manifest
            owned = {path for pack in now._record.packs.values() for path in pack.files.keys() - pack.found}
            now._record.packs[manifest.name] = Installed(
                **manifest.model_dump(include={"version", "kind", "description"}),
                source=self.source,
                digest=self.pack.digest,
                providers=now._renames,
                files={path: digest(content) for path, content in now._files.items()},
                found=[path for path in now._files if path not in owned and now._actions[path] != "add"],
            )
            _apply(self.park, now._changes | now._record.as_change(), manifest.executable)
            return done

    def _mapped_providers(self) -> list[Json]:
        """As asked, else as before, else the user's of the same name, else the one that an agent would be given."""
        known, wanted = {each["id"]: each for each in list_providers(self.park)}, self._survey.providers
        for name, mine in self._asked.items():
            if name not in wanted:
                raise not_found("provider in the pack", name, wanted)
            if mine not in known:
                raise not_found("provider", mine, known)
            if lacking := wanted[name] - set(known[mine]["modes"]):
                raise UsageError(f"Provider '{mine}' lacks the mode {min(lacking)}. Choose another for '{name}'.")
        mapped = []
        for name, modes in sorted(wanted.items()):
            able = [id for id, each in known.items() if each["status"] == "ready" and modes <= set(each["modes"])]
            before = self._old and self._old.providers.get(name)
            liked = [before, name, _able(self.park, min(modes, default="chat")), *able]
            use = self._asked.get(name) or next((id for id in liked if id in able), None)
            mapped.append({"name": name, "modes": sorted(modes), "use": use, "choices": able})
        return mapped

    def _plan(self) -> None:
        park, old = self.park, self._old
        others = {path for pack in self._record.packs.values() if pack is not old for path in pack.files}
        before = {path: hash for path, hash in old.files.items() if path not in old.found} if old else {}
        own = [server.name for server in all_servers(park) if server.file.parent == park.root]
        served = tuple(f"{SERVER_FOLDER.format(name)}/" for name in own)
        for path, content in list(self._files.items()):
            if path.startswith(served):
                self._actions[path] = "skip: you have this MCP server"
                del self._files[path]
                continue
            now, new = digest_at(_place(park, path)), digest(content)
            if now == new:
                self._actions[path] = "same"
            elif now is None or (now == before.get(path) and path not in others):
                self._actions[path], self._changes[path] = "add" if now is None else "replace", content
            elif path in before and path not in others:
                self._actions[path] = "keep your edit"
                if new != before[path]:
                    offered = _free_offer(park, path, new)
                    self._actions[path], self._changes[offered] = f"keep your edit; the new one is {offered}", content
            else:
                self._actions[path] = "conflict"
                holder = "another pack" if path in others else "you"
                self._conflicts.append(f"{path} differs from the one that {holder} put there. Rename or remove that.")
        for path in sorted(before.keys() - self._files.keys() - others):
            if (now := digest_at(_place(park, path))) == before[path]:
                self._actions[path], self._changes[path] = "remove", None
            elif now is not None:
                self._actions[path] = "keep your edit"
        self._find_namesakes()

    def _find_namesakes(self) -> None:
        """A second tool or node type of one name would break the graphs that use the first."""
        collector = Collector(self.park)
        for path, code in self._survey.code.items():
            if (folder := re.fullmatch(r"(?:plugins/[^/]+/)?(functions|nodes)/[^_/][^/]*", path)) is None:
                continue
            theirs = collector.definitions("tool" if folder[1] == "functions" else "node")
            for name in sorted(code.defined & theirs.keys()):
                if not any(theirs[name] == self.park.root / each for each in self._actions):
                    self._conflicts.append(f"{path} defines {name}, as {theirs[name]} does. Rename or remove yours.")


def list_packs(park: Park) -> list[Json]:
    with changing(park):  # so that no install is seen half done
        packs = Record.of(park).packs
    return [
        {"name": name}
        | pack.model_dump(include={"version", "kind", "description", "source", "providers"})
        | {"files": list(pack.files)}
        | {"edited": [path for path, hash in pack.files.items() if digest_at(park.root / path) != hash]}
        for name, pack in sorted(packs.items())
    ]


def find_upgrade(park: Park, name: str) -> Install | None:
    """The newer version that its source has now, if any."""
    old = _installed(Record.of(park), name)
    pack, _ = fetched = newest_beside(Path(old.source), name) or fetch(park, old.source)
    if pack.manifest.name != name:
        raise UsageError(f"{old.source} now holds {pack.manifest.name}, not {name}. Install from another source.")
    return Install(park, *fetched) if Version(pack.manifest.version) > Version(old.version) else None


def remove_pack(park: Park, name: str) -> Json:
    """`{removed, kept}`: files that were edited, were there before, or serve another pack are kept."""
    with changing(park):
        record = Record.of(park)
        pack = _installed(record, name)
        del record.packs[name]
        needed = {*pack.found, *(path for other in record.packs.values() for path in other.files)}
        now = {path: digest_at(_place(park, path)) for path in pack.files}
        removed = [path for path, hash in pack.files.items() if now[path] == hash and path not in needed]
        _apply(park, dict.fromkeys(removed) | record.as_change())
    return {"removed": removed, "kept": [path for path in pack.files if path not in removed and now[path] is not None]}


def _installed(record: Record, name: str) -> Installed:
    if name not in record.packs:
        raise not_found("installed pack", name, record.packs)
    return record.packs[name]


def _place(park: Park, path: str) -> Path:
    if (place := park.root / path) != confine(park, park.root, path) or any(map(Path.is_file, place.parents)):
        raise UsageError(f"A link or a file stands in the way of {path} in this park. Move it, and try again.")
    return place


def _free_offer(park: Park, path: str, new: str) -> str:
    offered = path + OFFERED
    while digest_at(park.root / offered) not in (None, new):
        offered += OFFERED
    return offered


def _started(park: Park, paths: Iterable[str]) -> list[str]:
    """A started graph follows its file, so it would arm whatever the new one says."""
    ids = [PurePosixPath(path).stem for path in paths if re.fullmatch(r"workspaces/[^/]+\.py", path)]
    return [id for id in ids if Store.of(park).triggers.find_started(id)]


def _apply(park: Park, changes: Mapping[str, bytes | None], executable: Iterable[str] = ()) -> None:
    for graph in _started(park, changes):
        stop_graph(park, graph)
    change_files(park, changes, set(executable))


def _able(park: Park, mode: str) -> str | None:
    try:
        return choose_provider(park, mode=mode).provider.id
    except UsageError:
        return None


def _is_set(park: Park, name: str) -> bool:
    # Asking `secrets` for an ordinary variable would have it masked everywhere.
    return bool(os.environ.get(name) or park.secrets.get(name))
