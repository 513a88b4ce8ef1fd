"""Clocks, sizes, and the bot as a command."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BOT = (sys.executable, "-m", "torch_repro")
PYTHON = f"3.{sys.version_info.minor}"


def remove(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder)
    # Or the next clock would also time the disk's clearing up.
    os.sync()


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def medians(*works: Callable[[], object], times: int = 5) -> list[float]:
    """In turns, so that a slow minute hits all alike, after one round that fills the caches."""
    rounds = [[seconds(work) for work in works] for _ in range(times + 1)]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


def gigabytes(folder: Path) -> float:
    """A file with several hard links counts once."""
    return int(subprocess.check_output(["du", "-s", "-B1", folder]).split()[0]) / 1e9


@dataclass(frozen=True)
class Command:
    seconds: float
    # When each line of progress came, from the start.
    lines: list[tuple[float, str]]
    peak_megabytes: float

    def until(self, start: str | tuple[str, ...]) -> float:
        """The time of the first line that starts so."""
        return next(at for at, line in self.lines if line.startswith(start))


def bot(home: Path, *arguments: str | Path) -> Command:
    """Runs the command, and keeps its progress in a log beside the store."""
    # Like the baseline's torch, the bot keeps its bytecode.
    env = os.environ | {"TORCH_REPRO_HOME": str(home), "PYTHONDONTWRITEBYTECODE": ""}
    started = time.monotonic()
    with subprocess.Popen(
        [*BOT, *arguments], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        lines = [(time.monotonic() - started, line) for line in process.stderr or ()]
        _, status, usage = os.wait4(process.pid, 0)
    ended = time.monotonic() - started
    with home.with_suffix(".log").open("a") as log:
        log.writelines(f"{at:7.2f} {line}" for at, line in lines)
    if status:
        raise RuntimeError(f"the bot failed; see {log.name}")
    return Command(ended, lines, usage.ru_maxrss / 1024)


def row(measure: str, ours: str, theirs: str, result: str) -> None:
    print(f"| {measure} | {ours} | {theirs} | {result} |", flush=True)
