"""Spreads sandboxes over the GPUs, and lets those that share one take turns."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from torch_repro.builds.store import Store
from torch_repro.util.cancellation import Cancellation, when_free

POLL_SECONDS = 0.2


class GpuShares:
    def __init__(self) -> None:
        self._lock, self._sandboxes = threading.Lock(), Counter[str]()

    @contextmanager
    def take(
        self, store: Store, uuids: Sequence[str], count: int | None
    ) -> Iterator[tuple[str, ...]]:
        """The least used. It never waits, since a search may keep two sandboxes open on one GPU."""
        with self._lock:
            by_use = sorted(uuids, key=lambda uuid: (self._sandboxes[uuid], _is_busy(store, uuid)))
            taken = (*(uuid for uuid in uuids if uuid in by_use[:count]),)
            self._sandboxes.update(taken)
        try:
            yield taken
        finally:
            with self._lock:
                self._sandboxes.subtract(taken)


def _is_busy(store: Store, uuid: str) -> bool:
    """Another bot may share the store."""
    try:
        with store.exclusive(uuid):
            return False
    except BlockingIOError:
        return True


@contextmanager
def gpu_lock(store: Store, uuids: Sequence[str], cancellation: Cancellation) -> Iterator[None]:
    with ExitStack() as held:
        # In one order, so that two runs never wait for each other.
        for uuid in sorted(uuids):
            lock = partial(store.exclusive, uuid)
            held.enter_context(when_free(lock, POLL_SECONDS, cancellation))
        yield
