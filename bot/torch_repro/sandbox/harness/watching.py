"""Collects an attempt's output, holds it to the limits, and ends whatever it started."""

from __future__ import annotations

import math
import os
import select
import signal
import sys
import time
from base64 import b64encode
from contextlib import suppress
from typing import Any

from . import REACH, STREAM, STREAM_PREFIX
from .launching import Child, launch
from .usage import cpu_seconds, exceeded

# Of each stream, this much is kept from the start and from the end.
KEPT_BYTES = 48 * 1024
CHECK_SECONDS = 0.1
# Threads that only wake up to look take less of a core than this.
IDLE_SHARE = 0.03


class Capture:
    def __init__(self) -> None:
        self.total = 0
        self._head = self._tail = b""

    def add(self, chunk: bytes) -> None:
        self.total += len(chunk)
        room = KEPT_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-KEPT_BYTES:]

    def text(self) -> str:
        gap = b"\n[...]\n" if self.total > 2 * KEPT_BYTES else b""
        return (self._head + gap + self._tail).decode(errors="replace")


class Streams:
    def __init__(self, child: Child) -> None:
        self.stdout, self.stderr = Capture(), Capture()
        self._open = {child.stdout: self.stdout, child.stderr: self.stderr}

    def read(self) -> None:
        wait = CHECK_SECONDS if self._open else 0.002
        for ready in select.select([0, *self._open], [], [], wait)[0]:
            if ready == 0:
                # The bot says nothing during an attempt, so it has gone away.
                sys.exit(1)
            chunk = os.read(ready, 2**16)
            self._open[ready].add(chunk)
            if not chunk:
                del self._open[ready]
                os.close(ready)

    def drain(self) -> None:
        while self._open:
            self.read()


class Reach:
    """What the marks in the script write. It is opened before the script can replace it."""

    def __init__(self) -> None:
        self._file = os.open(REACH, os.O_RDWR)
        self._size = os.fstat(self._file).st_size

    def has_moved(self) -> bool:
        moved = os.pread(self._file, 1, 0) == b"\1"
        if moved:
            os.pwrite(self._file, b"\0", 0)
        return moved

    def close(self) -> list[int]:
        marks = os.pread(self._file, self._size, 0)
        os.close(self._file)
        return [line for line, mark in enumerate(marks) if line and mark]


class Stream:
    """What the script adds to `STREAM`."""

    def __init__(self) -> None:
        self._file = os.open(STREAM, os.O_RDONLY | os.O_CREAT, 0o600)

    def forward(self) -> bool:
        chunk = os.read(self._file, 2**20)
        if chunk:
            print(STREAM_PREFIX + b64encode(chunk).decode(), flush=True)
        return bool(chunk)

    def close(self) -> None:
        while self.forward():
            pass
        os.close(self._file)


class Activity:
    """When the attempt last used the CPU."""

    def __init__(self) -> None:
        self.last = self._checked = time.monotonic()
        self._used = 0.0

    def idle_seconds(self, now: float) -> float:
        if now - self._checked > 1:
            used = cpu_seconds()
            if abs(used - self._used) > IDLE_SHARE * (now - self._checked):
                self.last = now
            self._checked, self._used = now, used
        return self._checked - self.last


def watch(spec: dict[str, Any], limits: dict[str, int]) -> dict[str, Any]:
    reach, seconds, printed = Reach(), spec["seconds"], 0
    stream, patience = Stream() if spec["streams"] else None, spec["stall_seconds"] or math.inf
    child = launch(spec)
    streams = Streams(child)
    started = checked = moved = time.monotonic()
    deadline = started + min(limits["seconds"], seconds or limits["seconds"])
    status = limit = None
    activity, most_idle = Activity(), spec["idle_seconds"] or math.inf
    while status is None and limit is None:
        streams.read()
        status = _reap(child.pid)
        now = time.monotonic()
        if streams.stdout.total + streams.stderr.total > limits["output_mb"] * 2**20:
            limit = "output"
        elif status is not None or now - checked > CHECK_SECONDS:
            if stream.forward() if stream else reach.has_moved() or streams.stdout.total > printed:
                moved, printed = now, streams.stdout.total
            checked, idle = now, min(activity.idle_seconds(now), now - moved)
            is_late = now > min(deadline, moved + patience) or idle > most_idle
            limit = exceeded(limits) or ("time" if status is None and is_late else None)
    if limit == "time":
        # The runner answers with the stack of each thread.
        os.kill(child.pid, signal.SIGUSR2)
        time.sleep(0.2)
    _end_all_others()
    streams.drain()
    if stream:
        stream.close()

    reached = reach.close()
    outcome: dict[str, Any] = {"limit": limit, "reached": reached if spec["trace_output"] else None}
    if limit == "time":
        outcome["stalled_seconds"] = round(checked - moved, 1)
        outcome["idle_seconds"] = round(activity.idle_seconds(checked), 1)
    if status is not None and os.WIFEXITED(status):
        outcome["exit_code"] = os.WEXITSTATUS(status)
    elif status is not None and os.WTERMSIG(status) == signal.SIGKILL:
        outcome["limit"] = limit or "memory"
    elif status is not None:
        names = {member.value: member.name for member in signal.Signals}
        outcome["signal"] = names.get(os.WTERMSIG(status), "an unnamed signal")
    return {
        **outcome,
        "stdout": streams.stdout.text(),
        "stderr": streams.stderr.text(),
        "seconds": round(time.monotonic() - started, 3),
    }


def _reap(wanted: int) -> int | None:
    """The child's status once it has ended. Orphans come to process 1 too."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid in (0, wanted):
            return status if pid else None


def _end_all_others() -> None:
    # Anywhere but in a sandbox, this would end all of the user's processes.
    if os.getpid() != 1:
        sys.exit("the supervisor must be process 1")
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            os.wait()
