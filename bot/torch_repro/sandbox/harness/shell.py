"""Runs an interactive shell, and carries its input and output over the supervisor's streams."""

from __future__ import annotations

import base64
import fcntl
import json
import os
import pty
import select
import struct
import sys
import termios
import threading
from contextlib import suppress
from typing import Any

from . import REPLY_PREFIX, WORK
from .usage import exceeded

CHECK_SECONDS = 0.1


def serve(spec: dict[str, Any], limits: dict[str, int]) -> None:
    terminal = spec["shell"]["terminal"]
    pid, keys, screen = _start(spec["env"], interactive=bool(terminal))
    if terminal:
        _resize(keys, terminal)
    threading.Thread(target=_forward_input, args=(keys,), daemon=True).start()
    status = limit = None
    while status is None and limit is None:
        _forward_output(screen, CHECK_SECONDS)
        ended, found = os.waitpid(pid, os.WNOHANG)
        status, limit = found if ended else None, exceeded(limits)
    while limit is None and _forward_output(screen, 0):
        pass
    if limit:
        _reply(output=base64.b64encode(f"\r\nthe limit on {limit} was hit\r\n".encode()).decode())
    exited = status is not None and os.WIFEXITED(status)
    _reply(exit_code=os.WEXITSTATUS(status or 0) if exited else 1)
    # The thread that reads the input would hold up an ordinary exit.
    os._exit(0)


def _start(env: dict[str, str], interactive: bool) -> tuple[int, int, int]:
    """The shell's process id, and the descriptors of its input and its output."""
    if interactive:
        pid, keys = pty.fork()
        screen = keys
    else:
        (own_input, keys), (screen, own_output) = os.pipe(), os.pipe()
        pid = os.fork()
        if pid == 0:
            for target, source in enumerate((own_input, own_output, own_output)):
                os.dup2(source, target)
        os.close(own_input)
        os.close(own_output)
    if pid == 0:
        os.chdir(WORK)
        variables = {**os.environ, "TERM": "xterm", "PS1": "sandbox$ ", **env}
        os.execvpe("bash", ["bash", "--norc", "--noprofile"], variables)
    return pid, keys, screen


def _forward_input(keys: int) -> None:
    for line in sys.stdin.buffer:
        message = json.loads(line)
        with suppress(OSError):
            if "terminal" in message:
                _resize(keys, message["terminal"])
            elif message["keys"]:
                os.write(keys, base64.b64decode(message["keys"]))
            else:
                os.close(keys)
    # The bot has gone away.
    os._exit(1)


def _forward_output(screen: int, seconds: float) -> bool:
    with suppress(OSError):
        chunk = os.read(screen, 2**16) if select.select([screen], [], [], seconds)[0] else b""
        if chunk:
            _reply(output=base64.b64encode(chunk).decode())
        return bool(chunk)
    return False


def _resize(terminal: int, size: list[int]) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", size[0], size[1], 0, 0))


def _reply(**message: object) -> None:
    print(REPLY_PREFIX + json.dumps(message), flush=True)
