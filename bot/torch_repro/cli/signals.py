"""Lets a run end in good order on Ctrl-C, or when its job is cancelled."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from torch_repro.cancellation import Cancellation


@contextmanager
def interruptible() -> Iterator[Cancellation]:
    """The first signal stops the runs. The block writes what it has, and then the command exits."""
    cancellation, received = Cancellation(), list[int]()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def stop(number: int, _frame: object) -> None:
        # A cancelled job gets SIGINT and then SIGTERM. Only a second Ctrl-C gives up the result.
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)
        # The interrupted code may hold the cancellation's lock.
        threading.Thread(target=cancellation.interrupt).start()

    for number in (number for number, handler in handlers.items() if handler != signal.SIG_IGN):
        signal.signal(number, stop)
    try:
        yield cancellation
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        sys.exit(128 + received[0])
