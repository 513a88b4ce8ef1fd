"""Stops work in other threads, on an interrupt or when the time budget is spent."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


class CancelledError(Exception):
    pass


class Cancellation:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stoppers: list[Callable[[], None]] = []
        self.cancelled = False
        # Someone stopped the work, and not its time budget.
        self.interrupted = False

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            stoppers = list(self._stoppers)
        for stop in stoppers:
            stop()

    def interrupt(self) -> None:
        self.interrupted = True
        self.cancel()

    def sleep(self, seconds: float) -> None:
        woken = threading.Event()
        with self.stopping(woken.set):
            woken.wait(seconds)

    def check(self) -> None:
        if self.cancelled:
            raise CancelledError

    @contextmanager
    def stopping(self, stop: Callable[[], None]) -> Iterator[None]:
        """Calls `stop` if the work is cancelled meanwhile, and then discards its result."""
        with self._lock:
            self._stoppers.append(stop)
        try:
            if self.cancelled:
                stop()
            yield
        finally:
            with self._lock:
                self._stoppers.remove(stop)
            self.check()


@contextmanager
def when_free(
    lock: Callable[[], AbstractContextManager[None]],
    poll_seconds: float,
    cancellation: Cancellation,
) -> Iterator[None]:
    """Holds a lock that raises `BlockingIOError` while it is taken.

    It polls, since a thread that waits for a lock cannot be cancelled.
    """
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(lock())
                break
            except BlockingIOError:
                cancellation.check()
                time.sleep(poll_seconds)
        yield


@contextmanager
def time_budget(seconds: float, cancellation: Cancellation) -> Iterator[float]:
    """Gives the deadline, by `time.monotonic`."""
    timer = threading.Timer(seconds, cancellation.cancel)
    timer.daemon = True
    timer.start()
    if seconds <= 0:
        cancellation.cancel()
    try:
        yield time.monotonic() + seconds
    finally:
        timer.cancel()
