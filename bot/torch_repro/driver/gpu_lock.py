"""Locks a GPU for one run at a time, among all the bots that share a store."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from torch_repro.builds.store import Store
from torch_repro.cancellation import Cancellation

# Polled, since a thread that waits for a lock cannot be cancelled.
POLL_SECONDS = 0.2


@contextmanager
def gpu_lock(store: Store, uuids: Sequence[str], cancellation: Cancellation) -> Iterator[None]:
    with ExitStack() as held:
        # In one order, so that two runs never wait for each other.
        for uuid in sorted(uuids):
            while True:
                try:
                    held.enter_context(store.exclusive(uuid))
                    break
                except BlockingIOError:
                    cancellation.check()
                    time.sleep(POLL_SECONDS)
        yield
