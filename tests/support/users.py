"""Runs the bot as an ordinary user, also where the tests themselves run as root."""

import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.machine import ROOT

# It has no entry in /etc/passwd, like the user of many a CI container.
UID = 23456


@contextmanager
def users_folder():
    """pytest's own folders are closed to other users."""
    folder = Path(tempfile.mkdtemp(prefix="torch-repro-"))
    try:
        if os.geteuid() == 0:
            os.chown(folder, UID, UID)
        yield folder
    finally:
        shutil.rmtree(folder)


def as_ordinary_user(groups=()):
    """The start of a command line. Root's Python and checkout are made reachable, and no more."""
    if os.geteuid() != 0:
        return []
    needed = sorted({Path(one).resolve() for one in (sys.base_prefix, sys.prefix, ROOT)})
    closed = {up for path in needed for up in path.parents if not up.stat().st_mode & 0o001}
    command = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent"]
    for folder in sorted(closed):
        command += ["--tmpfs", folder]
    for path in needed:
        for up in reversed(path.parents):
            command += ["--dir", up]
        command += ["--ro-bind", path, path]
    joined = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
    return [*map(str, command), "setpriv", f"--reuid={UID}", f"--regid={UID}", joined]
