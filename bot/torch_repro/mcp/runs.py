"""Keeps the server's runs, each in a thread of its own."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Literal

from torch_repro.model.finding import Finding
from torch_repro.util.cancellation import Cancellation, CancelledError
from torch_repro.util.errors import BadInputError, ReproError, explaining_full_disk

State = Literal["running", "finished", "cancelled", "failed"]

MOST_KEPT = 100
PROGRESS_LINES = 3
# Removing a sandbox takes about a second. One that is left ends when the server's process does.
SECONDS_TO_STOP = 20

log = logging.getLogger(__name__)


class StartedRun:
    def __init__(self, name: str, work: Callable[["StartedRun"], Finding]) -> None:
        self.name, self.cancellation = name, Cancellation()
        self.state: State = "running"
        self.finding: Finding | None = None
        self.error: str | None = None
        self.progress = deque[str](maxlen=PROGRESS_LINES)
        self._started = time.monotonic()
        self._ended: float | None = None
        self._thread = threading.Thread(target=self._do, args=(work,), daemon=True)
        self._thread.start()

    @property
    def seconds(self) -> int:
        return round((self._ended or time.monotonic()) - self._started)

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def note(self, so_far: Finding) -> None:
        self.finding = so_far

    def _do(self, work: Callable[["StartedRun"], Finding]) -> None:
        state: State = "failed"
        try:
            with explaining_full_disk():
                self.finding, state = work(self), "finished"
        except CancelledError:
            state = "cancelled"
        except ReproError as error:
            self.error = str(error)
        except Exception as error:
            log.exception("Run %s failed", self.name)
            self.error = f"the bot failed with {type(error).__name__}; the server's log has more"
        # Last, so that whoever sees the end also sees the whole result.
        self._ended, self.state = time.monotonic(), state


class Runs:
    def __init__(self, most_at_once: int) -> None:
        self._most_at_once, self._lock = most_at_once, threading.Lock()
        self._runs: dict[str, StartedRun] = {}
        self._numbers, self._is_closed = count(1), False

    def start(self, work: Callable[[StartedRun], Finding]) -> StartedRun:
        with self._lock:
            if self._is_closed:
                raise ReproError("the server is stopping")
            running = [name for name, run in self._runs.items() if run.state == "running"]
            if len(running) >= self._most_at_once:
                raise BadInputError(
                    f"the limit of runs at a time is {self._most_at_once}",
                    f"Wait for {' or '.join(running)} with `result`, or stop it with `cancel`",
                )
            for name in [name for name in self._runs if name not in running][:-MOST_KEPT]:
                del self._runs[name]
            run = StartedRun(f"run-{next(self._numbers)}", work)
            self._runs[run.name] = run
            return run

    def named(self, name: str) -> StartedRun:
        with self._lock:
            if name not in self._runs:
                last = ", ".join(list(self._runs)[-5:])
                advice = f"The last ones are {last}" if last else "Call `start` first"
                raise BadInputError(f"this server has no run {name!r}", advice)
            return self._runs[name]

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            runs = list(self._runs.values())
        for run in runs:
            run.cancellation.cancel()
        for run in runs:
            run.wait(SECONDS_TO_STOP)
