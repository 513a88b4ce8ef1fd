"""Shows progress, connects a shell to the terminal, and handles its signals."""

import os
import shutil
import signal
import sys
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from torch_repro.sandbox.live import Shell, Terminal
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.progress import Messages, Progress
from torch_repro.util.text import printable


class Lines(Messages):
    def say(self, message: str) -> None:
        sys.stderr.write(printable(message) + "\n")


@contextmanager
def showing_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    # Late, since rich takes a while to import.
    from torch_repro.cli.bars import showing_bars

    with showing_bars() as bars:
        yield bars


def attach_terminal(start: Callable[[Terminal | None], Shell]) -> int:
    """Gives the shell's exit status. Input that is no terminal is run as commands."""
    keyboard = sys.stdin.fileno()
    with ExitStack() as restore:
        shell = start(_size() if os.isatty(keyboard) else None)
        if os.isatty(keyboard):
            settings = termios.tcgetattr(keyboard)
            restore.callback(termios.tcsetattr, keyboard, termios.TCSADRAIN, settings)
            tty.setraw(keyboard, termios.TCSANOW)
            signal.signal(signal.SIGWINCH, lambda *_: shell.send(terminal=_size()))
        threading.Thread(target=_forward, args=(keyboard, shell), daemon=True).start()
        for chunk in shell.output():
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    return shell.exit_code


def _size() -> Terminal:
    size = shutil.get_terminal_size()
    return Terminal(size.lines, size.columns)


def _forward(keyboard: int, shell: Shell) -> None:
    while keys := os.read(keyboard, 4096):
        shell.type(keys)
    shell.type(b"")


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
