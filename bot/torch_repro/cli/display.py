"""Progress on standard error: bars on a terminal, and plain lines elsewhere."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from torch_repro.comment.text import printable
from torch_repro.progress import Messages, Progress


class Lines(Messages):
    def say(self, message: str) -> None:
        sys.stderr.write(printable(message) + "\n")


class Bars:
    def __init__(self, bars: rich.progress.Progress) -> None:
        self._bars = bars
        self._overall = bars.add_task("starting", total=None, left="")

    @contextmanager
    def task(self, description: str) -> Iterator[None]:
        task = self._bars.add_task(f"  {printable(description)}", total=None, left="")
        try:
            yield
        finally:
            self._bars.remove_task(task)

    def stage(self, description: str, done: int, left: int) -> None:
        self._bars.update(
            self._overall,
            description=description,
            completed=done,
            total=done + left,
            left=f"about {left} runs left",
        )

    def say(self, message: str) -> None:
        self._bars.console.print(printable(message), markup=False, highlight=False)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(bar_width=20),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.fields[left]}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bars:
        yield Bars(bars)
