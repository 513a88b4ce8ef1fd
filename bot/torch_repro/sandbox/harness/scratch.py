"""The writable folders, fresh for each attempt."""

from __future__ import annotations

import glob
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from . import (
    ERRORS,
    INDUCTOR_CACHE,
    PROJECT,
    PROJECT_ARCHIVE,
    REACH,
    RECORDS,
    SCRIPT,
    SPEC,
    WARM_CACHE,
    WORK,
)

FOLDERS = ("/tmp", "/dev/shm")


def lay_out(spec: dict[str, Any]) -> None:
    for folder in (WORK, RECORDS, ERRORS, os.environ["HOME"], INDUCTOR_CACHE):
        os.makedirs(folder, exist_ok=True)
    if os.path.isdir(WARM_CACHE):
        # Links to read-only files, in folders that the attempt can add to.
        subprocess.run(["cp", "-rs", WARM_CACHE + "/.", INDUCTOR_CACHE], check=True)
    if os.path.exists(PROJECT_ARCHIVE):
        subprocess.run(["tar", "-xf", PROJECT_ARCHIVE, "-C", "/tmp"], check=True)
    for name, text in {**spec["files"], SCRIPT: spec["script"]}.items():
        path = Path(PROJECT if spec["tests"] else WORK, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    Path(REACH).write_bytes(bytes(len(spec["script"].splitlines()) + 2))
    Path(SPEC).write_text(json.dumps(spec))


def compiled_cpp() -> bool:
    sources = glob.iglob(INDUCTOR_CACHE + "/*/*.cpp")
    return not all(map(os.path.islink, sources))


def is_full() -> bool:
    return any(
        room.f_bavail * room.f_frsize < 2**16 or (room.f_files and not room.f_favail)
        for room in map(os.statvfs, FOLDERS)
    )


def used_bytes() -> int:
    return sum((room.f_blocks - room.f_bfree) * room.f_frsize for room in map(os.statvfs, FOLDERS))


def wipe() -> None:
    # Unlike shutil, find copes with any depth, and with folders that a script has locked.
    unlock = ["-type", "d", "!", "-perm", "-700", "-exec", "chmod", "700", "{}", ";"]
    for action in (unlock, ["-delete"]):
        subprocess.run(["find", *FOLDERS, "-mindepth", "1", *action], check=True)
