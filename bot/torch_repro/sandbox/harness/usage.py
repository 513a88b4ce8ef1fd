"""Measures the process tree. It names the limit that a cgroup enforces, or stands in for one."""

from __future__ import annotations

import os
import re

from . import scratch

# A cgroup refuses the last process, so the count is rarely seen at the limit itself.
NEARLY = 0.9


def exceeded(limits: dict[str, int]) -> str | None:
    pids = [name for name in os.listdir("/proc") if name.isdigit()]
    statuses = [_read(f"/proc/{pid}/status") for pid in pids]
    if sum(_number(status, "Threads") for status in statuses) > limits["processes"] * NEARLY:
        return "processes"
    if scratch.is_full():
        return "disk"
    room_kb = limits["memory_mb"] * 1024 - scratch.used_bytes() // 1024
    resident = [_number(status, "RssAnon") + _number(status, "RssShmem") for status in statuses]
    if sum(resident) > room_kb:
        # That sum counts the pages of forked workers many times. The true one is slow to get.
        rollups = [_read(f"/proc/{pid}/smaps_rollup") for pid in pids]
        shares = [_number(text, "Pss_Anon") + _number(text, "Pss_Shmem") for text in rollups]
        if sum(share or whole for share, whole in zip(shares, resident)) > room_kb:
            return "memory"
    return None


def cpu_seconds() -> float:
    """Of all processes but the supervisor, with their children that have ended."""
    pids = (name for name in os.listdir("/proc") if name.isdigit() and name != "1")
    times = (_read(f"/proc/{pid}/stat").rpartition(")")[2].split()[11:15] for pid in pids)
    return sum(int(one) for four in times for one in four) / os.sysconf("SC_CLK_TCK")


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _number(text: str, field: str) -> int:
    found = re.search(rf"^{field}:\s*(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 0
