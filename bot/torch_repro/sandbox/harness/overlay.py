"""Prepares a process whose torch is a commit's Python files over the binaries of a build."""

from __future__ import annotations

import atexit
import importlib
import json
import os
import sys
import zlib

from . import CALLS, CHILD_SITE, OVERLAY_SITE, SWAP

# Holds "whole" for a whole tree, "lenient", and "calls" with the modules whose import is not noted.
SETTINGS = "TORCH_REPRO_OVERLAY"


def start_site() -> None:
    """As `sitecustomize`, which then hides the one that watches a script's children."""
    start()
    if CHILD_SITE in sys.path:
        from . import children

        children.start()


def start() -> None:
    """As an attempt's process starts. Does nothing in any other."""
    if os.path.exists(f"{OVERLAY_SITE}{SWAP}/about.json"):
        sys.meta_path.insert(
            0, importlib.import_module(f"{__package__}.swap_loading").BeforeTorch()
        )
    if SETTINGS not in os.environ:
        return

    # Late, since most attempts have no overlay.
    from . import bridges, lenient

    settings = json.loads(os.environ[SETTINGS])
    if settings["whole"]:
        bridges.install()
    if settings["whole"] and settings["lenient"]:
        lenient.install()
    if settings["calls"]:
        os.environ[SETTINGS] = json.dumps({**settings, "calls": []})
        _note_calls(settings["calls"], settings["native"])


def _note_calls(modules: list[str], is_native: bool) -> None:
    import cProfile

    for module in modules:
        importlib.import_module(module)
    if is_native:
        found = importlib.import_module(f"{__package__}.native_calls").run_in_a_child()
        if found:
            _send(found)
            os._exit(0)
        return
    # It is written in C, so Dynamo does not try to compile it.
    profile = cProfile.Profile(subcalls=False, builtins=False)

    def write() -> None:
        profile.disable()
        files = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
        calls: dict[str, list[str]] = {str(file): [] for file in files}
        for entry in profile.getstats():
            if not isinstance(entry.code, str):
                calls.setdefault(entry.code.co_filename, []).append(entry.code.co_name)
        own = {
            file[len(OVERLAY_SITE) :]: sorted(set(calls[file]))
            for file in calls
            if file.startswith(OVERLAY_SITE)
        }
        _send(own)

    atexit.register(write)
    profile.enable()


def _send(calls: dict[str, list[str]]) -> None:
    """Packed, since only the end of a long output is kept."""
    import base64

    packed = base64.b64encode(zlib.compress(json.dumps(calls).encode())).decode()
    os.write(2, f"{CALLS}{packed}\n".encode())
