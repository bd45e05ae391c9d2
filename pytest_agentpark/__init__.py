"""The `replay` fixture. Every pytest run loads this, so it stands outside the package and imports it only when used."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from agentpark.core.park import Park
    from agentpark.service.replay.replay import Replay

Name = str | os.PathLike[str]


class Replayer:
    """A recording is a name in the park's recordings/, or a path, which may start at the test's folder."""

    def __init__(self, test: Path) -> None:
        self._test = test

    def __call__(self, recording: Name, *, park: Name | None = None) -> Replay:
        """Replay a graph, and fail the test at the first step that differs."""
        from agentpark.service.replay.replay import replay_graph

        return _checked(replay_graph(*self._find(recording, park)))

    @contextmanager
    def script(self, recording: Name, *, park: Name | None = None) -> Iterator[Replay]:
        """The same for the nodes made in the block, which stands for the script's `with Run(...)`."""
        from agentpark.service.replay.replay import replay_script

        with replay_script(*self._find(recording, park)) as replayed:
            yield replayed
        _checked(replayed)

    def _find(self, recording: Name, park: Name | None) -> tuple[Park, Path]:
        from agentpark.core.park import Park
        from agentpark.service.replay.files import find_recordings

        found, beside = Park.find(park, near=self._test), self._test.parent / recording
        files = find_recordings(found, beside if beside.is_file() else recording)
        if len(files) != 1:
            pytest.fail(f"{recording} holds {len(files)} recordings. Name one.", pytrace=False)
        return found, files[0]


def _checked(replayed: Replay) -> Replay:
    if replayed.difference:
        pytest.fail(f"{replayed.file}: {replayed.difference}", pytrace=False)
    return replayed


@pytest.fixture
def replay(request: pytest.FixtureRequest) -> Replayer:
    """Replays an AgentPark recording offline."""
    return Replayer(request.path)
