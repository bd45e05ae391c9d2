"""What a `model` setting names, and where its GGUF file lives."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from agentpark.core.errors import ProviderError

STARTER = "ibm-granite/granite-4.0-350m"
CHOICES = "Give the path of a GGUF file, or a Hugging Face name such as 'owner/repo' or 'owner/repo/file.gguf'."

_PART = r"\w[\w.+-]*"
_HUB_NAME = re.compile(rf"(?P<repo>{_PART}/{_PART})(?:/(?P<file>(?:{_PART}/)*{_PART}\.(?i:gguf)))?", re.ASCII)


@dataclass(frozen=True)
class Source:
    """A model's GGUF file. With a `repo` it is fetched from there: `file` as it is, else converted."""

    name: str
    path: Path
    repo: str | None = None
    file: str | None = None


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get("AGENTPARK_CACHE") or user_cache_path("agentpark", appauthor=False)
    return Path(chosen).expanduser().resolve() / "models"


def locate(model: str | None, root: Path) -> Source:
    name = (model or "").strip() or STARTER
    path = (root / os.path.expanduser(name)).resolve()
    if model and path.is_file():
        _check_gguf(path)
        return Source(path.name, path)
    hub = _HUB_NAME.fullmatch(name)
    # A missing file in one of the user's own folders is a slip, and its name is not sent anywhere.
    if hub is None or (hub["repo"].lower().endswith(".gguf") or (hub["file"] and path.parent.is_dir())):
        raise ProviderError(f"There is no model file at {path}. {CHOICES}")
    cached = cache_folder() / hub["repo"].replace("/", "--") / quote(hub["file"] or "converted-q8_0.gguf", safe="")
    return Source(name, cached, hub["repo"], hub["file"])


def _check_gguf(path: Path) -> None:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise ProviderError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    if magic != b"GGUF":
        raise ProviderError(f"{path} is not a GGUF model file. {CHOICES}")
