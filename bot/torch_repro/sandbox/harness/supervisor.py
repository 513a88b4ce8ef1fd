"""Process 1 of the sandbox: one spec in and one observation out, a line each.

The kernel shields process 1 from the script's signals, and ends every other process with it.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import stat
import sys
from typing import Any

from . import RECORDS, REPLY_PREFIX
from .launching import launch, set_inspectable
from .scratch import compiled_cpp, lay_out, wipe
from .watching import watch

LARGEST_RECORD = 2**21
MOST_RECORDS = 16
RECORD_KEYS = (
    "uncaught",
    "caught",
    "prints",
    "graph_breaks",
    "imported_dynamo",
    "reached",
    "measured",
)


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
    for line in sys.stdin.buffer:
        spec = json.loads(line)
        lay_out(spec)
        if "shell" in spec:
            from .shell import serve

            serve(spec, limits)
        observation = watch(launch(spec), limits, spec["seconds"])
        observation.update(_record(), compiled_cpp=compiled_cpp())
        wipe()
        print(REPLY_PREFIX + json.dumps(observation), flush=True)


def _record() -> dict[str, Any]:
    """What the runner noted. Of several ranks, the first to fail counts."""
    records = []
    try:
        for name in sorted(os.listdir(RECORDS))[:MOST_RECORDS]:
            path = os.path.join(RECORDS, name)
            if stat.S_ISREG(os.lstat(path).st_mode):
                with open(path, "rb") as file:
                    records.append(json.loads(file.read(LARGEST_RECORD)))
        record = max(records, key=lambda record: bool(record["uncaught"]))
        return {key: record[key] for key in RECORD_KEYS}
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return {}


if __name__ == "__main__":
    main()
