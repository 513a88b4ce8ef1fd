"""Watches the Python processes that a script starts, whatever it does with their output."""

from __future__ import annotations

import faulthandler
import json
import os
import re
import runpy  # noqa: F401  A spawned worker runs the script with it, so it must be marked.
import sys
import traceback
from pathlib import Path
from typing import Any

from . import CHILD_SITE, FAULTS, SPEC, WORK, errors
from .reach import Marker

STARTS_PROCESSES = re.compile(r"subprocess|multiprocessing|spawn|system\(|popen|Pool|joblib")


def watch(spec: dict[str, Any]) -> None:
    if STARTS_PROCESSES.search(spec["script"]):
        os.makedirs(CHILD_SITE, exist_ok=True)
        Path(CHILD_SITE, "sitecustomize.py").write_text(f"import {__name__} as it; it.start()")
        os.environ["PYTHONPATH"] += f":{CHILD_SITE}"


def start() -> None:
    """In a child, before any of its own code."""
    spec, show = json.loads(Path(SPEC).read_text()), sys.excepthook
    # Inductor starts children too, and some of those are meant to fail.
    own = (WORK, "<string>", "<stdin>") if "-c" in spec["script"] else (WORK,)

    def on_error(kind: Any, error: BaseException, stack: Any) -> None:
        if any(frame.f_code.co_filename.startswith(own) for frame, _ in traceback.walk_tb(stack)):
            errors.note(error)
        show(kind, error, stack)

    sys.excepthook = on_error
    Marker(spec).install()
    if b"LoadLibrary" not in Path("/proc/self/cmdline").read_bytes():
        faulthandler.enable(os.open(FAULTS, os.O_WRONLY | os.O_APPEND | os.O_CREAT))
