"""Clocks, sizes, and the bot as a command."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

BOT = (sys.executable, "-m", "torch_repro")
PYTHON = f"3.{sys.version_info.minor}"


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


def bot(home: Path, *arguments: str | Path) -> float:
    """Runs the command, with its progress in a log beside the store. Gives its peak megabytes."""
    env = os.environ | {"TORCH_REPRO_HOME": str(home)}
    with (
        home.with_suffix(".log").open("a") as log,
        subprocess.Popen([*BOT, *arguments], env=env, stdout=log, stderr=log) as process,
    ):
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"the bot failed; see {log.name}")
    return usage.ru_maxrss / 1024


def row(measure: str, ours: str, theirs: str, result: str) -> None:
    print(f"| {measure} | {ours} | {theirs} | {result} |", flush=True)
