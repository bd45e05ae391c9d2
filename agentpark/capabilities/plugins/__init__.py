"""Plugins: folders laid out like a park, with a manifest. Finding them runs none of their code."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, ValidationError

from agentpark.capabilities.switches import disabled_in
from agentpark.core.contract import explain_invalid
from agentpark.core.errors import UsageError
from agentpark.core.park import Park, read_toml

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINTS = "agentpark.plugins"
MANIFEST = "plugin.toml"


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    name: str = ""
    version: str = ""
    description: str = ""
    requires: list[str] = []


@dataclass(frozen=True)
class Plugin:
    name: str
    folder: Path
    source: str  # "park", or the package that brought it
    version: str = ""
    description: str = ""
    requires: tuple[str, ...] = ()
    error: str = ""

    @property
    def file(self) -> Path:
        return self.folder / MANIFEST


def find_plugins(park: Park) -> list[Plugin]:
    """Those in the park's plugins/, then the installed ones. Of namesakes, all but the first are broken."""
    folders = sorted(path for path in (park.root / "plugins").glob("[!._]*") if path.is_dir())
    found = [_with_manifest(Plugin(folder.name, folder, "park")) for folder in folders]
    first: dict[str, Plugin] = {}
    return [
        plugin
        if first.setdefault(plugin.name, plugin) is plugin
        else replace(plugin, error=f"{first[plugin.name].folder} is also named {plugin.name}. Rename or remove one.")
        for plugin in (*found, *_installed(tuple(sys.path)))
    ]


def working_plugins(park: Park) -> list[Plugin]:
    plugins = [plugin for plugin in find_plugins(park) if not plugin.error]
    disabled = disabled_in(park) if plugins else set()
    return [plugin for plugin in plugins if ("plugin", plugin.name) not in disabled]


def plugin_folders(park: Park, part: str) -> list[Path]:
    """Where working plugins keep one kind of thing, such as "functions" or "nodes"."""
    try:
        return [plugin.folder / part for plugin in working_plugins(park)]
    except UsageError:
        return []  # the settings that say which are disabled cannot be read, so none is run


@lru_cache(maxsize=4)
def _installed(search_path: tuple[str, ...]) -> list[Plugin]:
    from importlib.metadata import entry_points

    return [_of_package(entry) for entry in entry_points(group=ENTRY_POINTS)]


def _of_package(entry: EntryPoint) -> Plugin:
    from importlib.util import find_spec

    package, *inner = entry.module.split(".")
    spec = find_spec(package)  # of the top package only, since finding one inside it would import that
    places = [Path(place, *inner) for place in (spec and spec.submodule_search_locations) or ()]
    name, version = (entry.dist.name, entry.dist.version) if entry.dist else (package, "")
    plugin = Plugin(entry.name, next(filter(Path.is_dir, places), Path(entry.module)), f"package {name}", version)
    if not any(map(Path.is_dir, places)):
        return replace(plugin, error=f"The entry point of {name} names {entry.module}, which is not a package.")
    return _with_manifest(plugin) if plugin.file.exists() else plugin


def _with_manifest(plugin: Plugin) -> Plugin:
    if not plugin.file.exists():
        return replace(plugin, error=f"{plugin.folder} has no {MANIFEST}. Add one; it may be empty.")
    try:
        manifest = Manifest.model_validate(read_toml(plugin.file))
    except UsageError as error:
        return replace(plugin, error=str(error))
    except ValidationError as error:
        return replace(plugin, error=f"{plugin.file}: {explain_invalid(error)}")
    return replace(
        plugin,
        name=manifest.name or plugin.name,
        version=manifest.version or plugin.version,
        description=manifest.description,
        requires=tuple(manifest.requires),
        error=" ".join(filter(None, (unmet(wanted, plugin.file) for wanted in manifest.requires))),
    )


def unmet(wanted: str, file: Path) -> str:
    from importlib.metadata import PackageNotFoundError, version

    from packaging.requirements import InvalidRequirement, Requirement

    try:
        needed = Requirement(wanted)
        if needed.marker and not needed.marker.evaluate():
            return ""
        if needed.specifier.contains(found := version(needed.name), prereleases=True):
            return ""
    except InvalidRequirement:
        return f"{file}: '{wanted}' is not a requirement. Write it as for pip, such as httpx>=0.29."
    except PackageNotFoundError:
        found = "none"
    return f"{file} requires {wanted}, and the installed version is {found}. Run: pip install '{wanted}'"
