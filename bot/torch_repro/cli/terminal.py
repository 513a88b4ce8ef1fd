"""Connects the user's terminal to a shell in a sandbox."""

import os
import shutil
import signal
import sys
import termios
import threading
import tty
from collections.abc import Callable
from contextlib import ExitStack

from torch_repro.sandbox.shell import Shell, Terminal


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
