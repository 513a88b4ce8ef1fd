"""The bot's end of an interactive shell in a sandbox."""

import base64
import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from torch_repro.sandbox.backend import Channel
from torch_repro.sandbox.harness import REPLY_PREFIX


class Terminal(NamedTuple):
    rows: int
    columns: int


class Shell:
    """Both ways go lines of JSON, since Docker's stream cannot be closed in one direction."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._lock = channel, threading.Lock()
        # Known once the output has ended.
        self.exit_code = 1

    def send(self, **message: object) -> None:
        with self._lock, suppress(OSError, ValueError):
            self._channel.send(json.dumps(message).encode() + b"\n")

    def type(self, keys: bytes) -> None:
        """No keys mean the end of the input."""
        self.send(keys=base64.b64encode(keys).decode())

    def output(self) -> Iterator[bytes]:
        received = b""
        for chunk in self._channel.chunks:
            *lines, received = (received + chunk).split(b"\n")
            for line in lines:
                if not line.startswith(REPLY_PREFIX.encode()):
                    yield line + b"\r\n"
                    continue
                message = json.loads(line.removeprefix(REPLY_PREFIX.encode()))
                if "exit_code" in message:
                    self.exit_code = message["exit_code"]
                    return
                yield base64.b64decode(message["output"])
