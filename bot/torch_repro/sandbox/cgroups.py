"""Hard caps for bubblewrap, where this user may make a cgroup."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torch_repro.model.config import Limits
from torch_repro.sandbox.backend import MB

ROOT = Path("/sys/fs/cgroup")
PREFIX = "torch-repro-"
# An older group that is empty belonged to a bot that was killed.
STALE_SECONDS = 60


@contextmanager
def capped_groups(limits: Limits, *, enabled: bool) -> Iterator[list[Path]]:
    """The `cgroup.procs` files to join; none where no cgroup is writable."""
    made, capped = [], []
    try:
        for parent, settings in _hierarchies(limits) if enabled else ():
            with suppress(OSError):
                _remove_stale(parent)
                group = parent / f"{PREFIX}{uuid.uuid4().hex}"
                group.mkdir()
                made.append(group)
                for name, value in settings.items():
                    # The swap files exist only where the kernel accounts for swap.
                    if (group / name).exists() or "sw" not in name:
                        (group / name).write_text(str(value))
                capped.append(group / "cgroup.procs")
        yield capped
    finally:
        for group in made:
            _remove_once_empty(group)


def _hierarchies(limits: Limits) -> Iterator[tuple[Path, dict[str, int]]]:
    memory = limits.memory_mb * MB
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        if controllers == "memory":
            names = ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes")
            yield ROOT / "memory" / own[1:], dict.fromkeys(names, memory)
        elif controllers == "pids":
            yield ROOT / "pids" / own[1:], {"pids.max": limits.processes}
        elif not controllers and (ROOT / "cgroup.controllers").exists():
            # In version 2, a group that holds processes cannot cap its children: make a sibling.
            parent = ROOT / Path(own[1:]).parent
            if os.access(parent / "cgroup.procs", os.W_OK):
                settings = {"memory.max": memory, "memory.swap.max": 0}
                yield parent, settings | {"pids.max": limits.processes}


def _remove_stale(parent: Path) -> None:
    for group in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):
            if time.time() - group.stat().st_mtime > STALE_SECONDS:
                group.rmdir()


def _remove_once_empty(group: Path) -> None:
    # Killed processes take a moment to leave.
    deadline = time.monotonic() + 10
    with suppress(OSError):
        while (group / "cgroup.procs").read_text() and time.monotonic() < deadline:
            time.sleep(0.01)
        group.rmdir()


def can_cap_memory(limits: Limits) -> bool:
    with capped_groups(limits, enabled=True) as groups:
        return any(any(procs.parent.glob("memory.*")) for procs in groups)
