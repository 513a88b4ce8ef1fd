"""Locks a GPU for one run at a time, among all the bots that share a store."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from torch_repro.builds.store import Store
from torch_repro.cancellation import Cancellation, when_free

POLL_SECONDS = 0.2


@contextmanager
def gpu_lock(store: Store, uuids: Sequence[str], cancellation: Cancellation) -> Iterator[None]:
    with ExitStack() as held:
        # In one order, so that two runs never wait for each other.
        for uuid in sorted(uuids):
            lock = partial(store.exclusive, uuid)
            held.enter_context(when_free(lock, POLL_SECONDS, cancellation))
        yield
