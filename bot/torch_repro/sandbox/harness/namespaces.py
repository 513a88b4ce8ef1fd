"""Gives an attempt a sandbox of its own inside a shared one, without a new process.

It gets new namespaces of every kind, new scratch folders, and its own supervisor as process 1.
The parent never reads a request or a reply, so its memory holds nothing of any report.
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import socket
import struct
import traceback
from pathlib import Path
from typing import Callable, NoReturn

from .launching import set_inspectable
from .scratch import FOLDERS

# Users, mounts, processes, the network, IPC, the host's name and cgroups.
NAMESPACES = 0x10000000 | 0x20000 | 0x20000000 | 0x40000000 | 0x8000000 | 0x4000000 | 0x2000000
NO_SUID_OR_DEVICES, NO_PROGRAMS = 0x6, 0x8
SET_INTERFACE_FLAGS, UP = 0x8914, 0x1
PR_CAPBSET_DROP, CAPABILITIES_VERSION = 24, 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def run_apart(work: Callable[[], object], disk_mb: int) -> bool:
    """Whether `work` has ended well."""

    def as_process_1() -> None:
        _mount("proc", "/proc", NO_SUID_OR_DEVICES | NO_PROGRAMS)
        for folder in FOLDERS:
            _mount("tmpfs", folder, NO_SUID_OR_DEVICES, f"size={disk_mb}m,mode=755")
        with socket.socket() as one:
            fcntl.ioctl(one, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
        Path("/proc/sys/user/max_user_namespaces").write_text("0")
        _drop_capabilities()
        set_inspectable(False)
        work()

    def unshared() -> None:
        user, group = os.getuid(), os.getgid()
        # Or it could not write its own maps. No script is running that could look.
        set_inspectable(True)
        _check(_libc.unshare(NAMESPACES))
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            Path("/proc/self", name).write_text(text)
        os._exit(int(not _in_a_child(as_process_1)))

    return _in_a_child(unshared)


def _in_a_child(work: Callable[[], object]) -> bool:
    pid = os.fork()
    return os.waitpid(pid, 0)[1] == 0 if pid else _exit_after(work)


def _exit_after(work: Callable[[], object]) -> NoReturn:
    try:
        work()
        os._exit(0)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def _mount(kind: str, folder: str, flags: int, options: str = "") -> None:
    _check(_libc.mount(kind.encode(), folder.encode(), kind.encode(), flags, options.encode()))


def _drop_capabilities() -> None:
    for one in range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1):
        _check(_libc.prctl(PR_CAPBSET_DROP, one, 0, 0, 0))
    _check(_libc.capset(struct.pack("Ii", CAPABILITIES_VERSION, 0), bytes(24)))


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
