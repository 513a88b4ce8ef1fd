"""Shows progress on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from torch_repro.util.text import printable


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
def showing_bars() -> Iterator[Bars]:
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
