"""One download fills the line, so taking turns lets the first build run sooner."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# A download that stalls must not hold up the others for longer.
LONGEST_WAIT_SECONDS = 20
# Threads that start together ask within this time, if they have anything to download.
HEAD_START_SECONDS = 1


class DownloadTurns:
    def __init__(self) -> None:
        self._downloading = threading.Lock()
        self._first: str | None = None
        self._is_open = threading.Event()
        self._is_open.set()

    def put_first(self, layer: str) -> None:
        self._first = layer
        self._is_open.clear()

    @contextmanager
    def take(self, layer: str) -> Iterator[None]:
        if layer != self._first:
            self._is_open.wait(HEAD_START_SECONDS)
        has_turn = self._downloading.acquire(timeout=LONGEST_WAIT_SECONDS)
        self._is_open.set()
        try:
            yield
        finally:
            if has_turn:
                self._downloading.release()
