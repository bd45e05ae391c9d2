"""The progress of a download or conversion: a bar on a terminal's stderr, elsewhere a notice each quarter."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressBar:
    def __init__(self, notice: Callable[[str], None]) -> None:
        self._notice = notice
        self._bar: Progress | None = None
        self._label = ""
        self._quarter = 0

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def show(self, label: str, done: int, total: int) -> None:
        if self._bar is None or label != self._label:
            self.close()
            self._bar, self._label, self._quarter = _start_bar(label), label, 0
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        quarter = 4 * done // total
        if self._bar.disable and self._quarter < quarter < 4:
            self._quarter = quarter
            self._notice(f"{label}: {100 * done // total}% of {total / 1e6:.0f} MB")

    def close(self) -> None:
        if self._bar is not None and not self._bar.disable:
            self._bar.stop()
        self._bar = None


def _start_bar(label: str) -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TimeRemainingColumn()
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not console.is_terminal,
    )
    bar.add_task(label)
    bar.start()
    return bar
