"""Bringing a model from Hugging Face into the cache. Runs in the worker process."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

from agentpark.core.errors import ProviderError
from agentpark.core.files import publish
from agentpark.providers.local.convert import check_supported, convert
from agentpark.providers.local.source import CHOICES, Source

Emit = Callable[..., None]
BAR_FROM_BYTES = 20 * 10**6


def fetch(source: Source, emit: Emit, cleanup: ExitStack) -> Path:
    """The model's GGUF file, which appears whole or not at all. Closing `cleanup` removes the unfinished work."""
    assert source.repo
    if source.file and isinstance(known := try_to_load_from_cache(source.repo, source.file), str):
        return Path(known)
    scratch = source.path.with_suffix(".partial")
    try:
        with _lock(source, emit), cleanup:
            if not source.path.exists():
                shutil.rmtree(scratch, ignore_errors=True)
                cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
                scratch.mkdir(exist_ok=True)
                emit(notice=f"Fetching {source.name} from Hugging Face, once, into {source.path.parent}")
                repo = _Repo(source.repo, scratch, emit)
                publish(repo.need(source.file) if source.file else _convert(repo), source.path)
    except OSError as error:
        raise ProviderError(
            f"{source.name} could not be saved in {source.path.parent}: {error}. "
            "Free some space, or set AGENTPARK_CACHE to another folder."
        ) from None
    return source.path


def _lock(source: Source, emit: Emit) -> Any:
    source.path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(source.path.with_suffix(".lock"))
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        emit(notice=f"Waiting for another process that is fetching {source.name}")
        return lock.acquire()


def _convert(repo: _Repo) -> Path:
    config, tokenizer = repo.json("config.json"), repo.json("tokenizer.json")
    check_supported(repo.name, config, tokenizer)
    separate = repo.get("chat_template.jinja")
    template = separate.read_text("utf-8") if separate else repo.json("tokenizer_config.json").get("chat_template")
    if not isinstance(template, str):
        raise ProviderError(f"{repo.name} has no chat template. Choose a chat model, often named '-Instruct'.")
    if single := repo.get("model.safetensors"):
        weights = [single]
    else:
        shards = repo.json("model.safetensors.index.json")["weight_map"].values()
        weights = [repo.need(shard) for shard in sorted(set(shards))]
    draft = repo.scratch / "draft.gguf"
    convert(config, tokenizer, template, weights, draft, lambda *done: repo.emit(progress=["Converting", *done]))
    return draft


def _status(error: Exception) -> int | None:
    refusals = (cause for cause in (error, error.__cause__) if isinstance(cause, HfHubHTTPError))
    return next((refusal.response.status_code for refusal in refusals), None)


@dataclass
class _Repo:
    """A repository's files: from the user's own Hugging Face cache if there, else downloaded into `scratch`."""

    name: str
    scratch: Path
    emit: Emit

    def json(self, file: str) -> Any:
        return json.loads(self.need(file).read_bytes())

    def need(self, file: str) -> Path:
        if path := self.get(file):
            return path
        raise ProviderError(f"Hugging Face does not offer {self.name}/{file}. Check the name. {CHOICES}")

    def get(self, file: str) -> Path | None:
        if isinstance(known := try_to_load_from_cache(self.name, file), str):
            return Path(known)
        try:
            return Path(hf_hub_download(self.name, file, local_dir=self.scratch, tqdm_class=self._bar()))
        except Exception as error:
            # By status, since mirrors leave out the header that marks a missing file.
            if _status(error) == 404:
                return None
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> ProviderError:
        if (status := _status(error)) in (401, 403):
            return ProviderError(
                f"Hugging Face does not offer {self.name} (HTTP {status}). Check the name; "
                f"a private or gated model needs HF_TOKEN. {CHOICES}"
            )
        reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        return ProviderError(
            f"{self.name} could not be downloaded from Hugging Face: {reason}. "
            "Check the connection and the free disk space, or give the path of a GGUF file as the model."
        )

    def _bar(self) -> Any:
        emit = self.emit

        class Relay(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **{**options, "disable": False})  # type: ignore[no-untyped-call]

            def display(self, *_: Any, **__: Any) -> None:
                if (self.total or 0) >= BAR_FROM_BYTES:
                    emit(progress=["Downloading", int(self.n), int(self.total)])

        return Relay
