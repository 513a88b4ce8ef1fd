"""Process 1 of the sandbox: one spec in and one observation out, a line each.

The kernel shields process 1 from the script's signals, and ends every other process with it.
"""

from __future__ import annotations

import json
import os
import resource
import select
import signal
import stat
import sys
from contextlib import suppress
from functools import partial
from typing import Any

from . import CANNOT_SHARE, ERRORS, FAULTS, RECORDS, REPLY_PREFIX
from .launching import preload, set_inspectable
from .namespaces import run_apart
from .scratch import compiled_cpp, lay_out, wipe
from .watching import watch

LARGEST_RECORD = 2**21
MOST_RECORDS = 32
RECORD_KEYS = (
    "uncaught",
    "prints",
    "graph_breaks",
    "imported_dynamo",
    "compiled",
    "failed_imports",
    "measured",
    "float64",
    "sums",
    "used_gpu",
    "bisector",
    "test",
)
MOST_CAUGHT, LONGEST_FAULTS = 12, 20_000
# The script can write anything into these files.
DAMAGE = (OSError, ValueError, KeyError, IndexError, TypeError, RecursionError)


def main() -> None:
    limits = json.loads(sys.argv[1])
    # Or the script, which has the same user, could reach this process's streams through /proc.
    set_inspectable(False)
    # Process 1 gets only the signals that it handles, and Python handles this one.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if limits.get("own_user_namespace"):
        # Elsewhere it would count the processes of other sandboxes too.
        resource.setrlimit(resource.RLIMIT_NPROC, (limits["processes"],) * 2)
    serve = partial(_serve, limits)
    if not limits["is_shared"]:
        preload(limits["imports"])
        while True:
            serve()
            wipe()
    if not run_apart(int, limits["disk_mb"]):
        sys.exit(CANNOT_SHARE)
    preload(limits["imports"])
    # An attempt cannot see these, and yet they count towards its limit.
    limits["processes"] -= len(os.listdir("/proc/self/task")) + 1
    while select.select([0], [], []) and run_apart(serve, limits["disk_mb"]):
        pass


def _serve(limits: dict[str, Any]) -> None:
    line = sys.stdin.buffer.readline()
    if not line:
        # Without the interpreter's slow teardown of torch.
        os._exit(1)
    spec = json.loads(line)
    lay_out(spec)
    if "shell" in spec:
        from .shell import serve

        serve(spec, limits)
    observation = watch(spec, limits)
    observation.update(_record(), compiled_cpp=compiled_cpp())
    observation["caught"] = _caught(observation.get("uncaught"))
    observation["stderr"] += _read(FAULTS).decode(errors="replace")[:LONGEST_FAULTS]
    print(REPLY_PREFIX + json.dumps(observation), flush=True)


def _read(path: str) -> bytes:
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(path).st_mode):
            with open(path, "rb") as file:
                return file.read(LARGEST_RECORD)
    return b""


def _records(folder: str) -> list[Any]:
    names = sorted(os.listdir(folder))[:MOST_RECORDS]
    return [json.loads(text) for text in (_read(f"{folder}/{name}") for name in names) if text]


def _record() -> dict[str, Any]:
    """What the runner noted. Of several ranks, the first to fail counts."""
    try:
        record = max(_records(RECORDS), key=lambda record: bool(record["uncaught"]))
        return {key: record[key] for key in RECORD_KEYS if key in record}
    except DAMAGE:
        return {}


def _caught(uncaught: Any) -> list[Any]:
    """Each error once, as it was where it got furthest up the stack."""

    def is_part(error: Any, whole: Any) -> bool:
        inner, outer = error["chain"][0], whole["chain"][0]
        frames = outer["frames"][-len(inner["frames"]) :]
        return bool(inner == {**outer, "frames": frames})

    kept: list[Any] = []
    with suppress(*DAMAGE):
        for error in _records(ERRORS):
            if not any(is_part(error, one) for one in (*kept, uncaught) if one):
                kept = [*(one for one in kept if not is_part(one, error)), error]
    return kept[:MOST_CAUGHT]


if __name__ == "__main__":
    main()
