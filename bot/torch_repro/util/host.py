"""Checks the operating system, and tells whether the network may be reached."""

import os
import sys

from torch_repro.util.errors import ReproError

OTHER_SYSTEMS = {"darwin": ("macOS", "a Linux virtual machine"), "win32": ("Windows", "WSL 2")}


def require_linux() -> None:
    """The store's programs run on the host, so an engine in a virtual machine is not enough."""
    if sys.platform != "linux":
        system, remedy = OTHER_SYSTEMS.get(sys.platform, (sys.platform, "a Linux virtual machine"))
        raise ReproError(
            f"torch-repro runs reports only on Linux, so on {system} install it inside {remedy}"
        )


def refuse_windows() -> None:
    """On Windows the bot's own modules do not import, so not even a report can be read."""
    if sys.platform == "win32":
        require_linux()


def mirror_only() -> bool:
    """Tells whether PyPI, or its mirror, is the only service that may be contacted."""
    return os.environ.get("TORCH_REPRO_MIRROR_ONLY", "").lower() not in {"", "0", "false", "no"}
