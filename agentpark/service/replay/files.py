"""Recordings on disk. The park's own location is written as a mark, so that they replay in any checkout."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ValidationError

from agentpark.core.contract import NodeState, explain_invalid
from agentpark.core.errors import UsageError, not_found
from agentpark.core.filenames import safe_stem
from agentpark.core.files import read_text, write_atomically
from agentpark.core.jsonio import dumps, loads, quote
from agentpark.core.park import Park, PathLike
from agentpark.service.replay.recording import Recording, recording_of
from agentpark.store import Store

FOLDER = "recordings"
_PARK = "‹park›"
_Message = str | list[Any]


class _Step(BaseModel):
    type: str
    status: NodeState
    request: dict[str, Any] = {}
    output: _Message = ""
    ports: dict[str, _Message] = {}


class _Remembered(BaseModel):
    node: str
    role: Literal["user", "assistant", "tool"]
    message: _Message


class _Shape(BaseModel):
    recording: Literal[1]
    name: str
    conversation: str
    status: Literal["done", "failed"]
    graph: str = ""
    input: list[_Message] = []
    memory: list[_Remembered] = []
    steps: dict[str, _Step]


class _Writer(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # YAML would read its other line breaks back as plain ones.
        style = '"' if re.search("[\x85\u2028\u2029]", data) else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Writer.add_representer(str, _Writer.represent_str)


class _Reader(yaml.SafeLoader):
    def fetch_alias(self) -> None:
        raise yaml.YAMLError("it has an alias")  # a few of them can stand for gigabytes


def record_run(park: Park, id: str, file: Path | None = None, *, replace: bool = False) -> Path:
    """Save a run that has ended as recordings/GRAPH-RUN.yaml, or as `file`."""
    store = Store.of(park)
    run = store.runs.get(id)
    if run.status not in ("done", "failed"):
        raise UsageError(f"Run {id} is {run.status}. Let it end, with `agentpark resume` or `answer`, then record it.")
    park.secrets.refresh()
    recording = recording_of(store, run)
    if lost := [path for path, step in recording["steps"].items() if step.get("request", {}).get("history_lost")]:
        raise UsageError(f"The history that {lost[0]} saw has since been deleted or replaced. Record a newer run.")
    file = file or park.root / FOLDER / f"{safe_stem(f'{Path(run.graph).stem}-{run.id}')}.yaml"
    if file.exists() and not replace:
        raise UsageError(f"{file} exists. Name another file, or add --replace.")
    portable = with_text_replaced(recording, str(park.root), _PARK)
    text = yaml.dump(portable, Dumper=_Writer, sort_keys=False, allow_unicode=True, width=120)
    write_atomically(file, text.encode())
    return file


def load_recording(park: Park, file: Path) -> Recording:
    try:
        recording = yaml.load(read_text(file), _Reader)
        _Shape.model_validate(recording)
    except (yaml.YAMLError, ValidationError, RecursionError) as error:
        why = explain_invalid(error) if isinstance(error, ValidationError) else " ".join(f"{error}.".split())
        raise UsageError(f"{file} is not a recording: {why} Mend it, or make it with `agentpark record`.") from None
    return with_text_replaced(recording, _PARK, str(park.root))


def find_recordings(park: Park, *named: PathLike) -> list[Path]:
    """The files, folders and names in recordings/ that are given; with none, all of the park's."""
    folder, found = park.root / FOLDER, list[Path]()
    for name in named:
        path = next((path for path in (Path(name), folder / name, folder / f"{name}.yaml") if path.exists()), None)
        if path is None:
            raise not_found("recording", str(name), (file.stem for file in folder.glob("*.yaml")))
        found += sorted(path.rglob("*.yaml")) if path.is_dir() else [path]
    return found if named else sorted(folder.rglob("*.yaml"))


def with_text_replaced(recording: Recording, old: str, new: str) -> Recording:
    whole_name = re.escape(quote(old)[1:-1]) + r"(?![\w-])"
    return dict(loads(re.sub(whole_name, lambda _: quote(new)[1:-1], dumps(recording))))
