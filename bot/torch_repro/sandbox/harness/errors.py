"""Describes an error, and writes down those that do not end the script."""

from __future__ import annotations

import json
import linecache
import os
import sys
import time
import traceback
from contextlib import suppress
from typing import Any

from . import ERRORS, PROJECT, encodable, shorten

LONGEST_MESSAGE = 8_000
LONGEST_TRACEBACK = 30_000
LONGEST_CHAIN = 8
# From each end of a stack.
KEPT_FRAMES = 40
MOST_NOTED = 32
# These end a loop or a test, and nothing went wrong.
NO_FAILURES = ("StopIteration", "StopAsyncIteration", "SkipTest", "CancelledError", "Empty")
HERE = os.path.dirname(__file__)

_noted: set[object] = set()


def note(error: BaseException | None = None) -> None:
    """At once, since a thread or a child may end without a word. A loop's errors count once."""
    error = error or sys.exc_info()[1]
    if not isinstance(error, Exception) or type(error).__name__ in NO_FAILURES:
        return
    stack = traceback.walk_tb(error.__traceback__)
    key = (type(error), *((frame.f_code.co_filename, line) for frame, line in stack))
    if key not in _noted and len(_noted) < MOST_NOTED:
        _noted.add(key)
        name = f"{ERRORS}/{time.time_ns()}-{os.getpid()}.json"
        with suppress(OSError, RecursionError), open(name, "w") as file:
            json.dump(describe(error), file)


def describe(error: BaseException) -> dict[str, Any]:
    stack = error.__traceback__
    while stack is not None and stack.tb_frame.f_code.co_filename.startswith(HERE):
        stack = stack.tb_next
    text = "".join(traceback.format_exception(type(error), error, stack))
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain and len(chain) < LONGEST_CHAIN:
        chain.append(link)
        # Dynamo raises its wrappers `from None`, so a suppressed context counts too.
        link = link.__cause__ or link.__context__
    return {
        "chain": [_describe_link(link) for link in chain],
        "traceback": encodable(shorten(text, LONGEST_TRACEBACK)),
    }


def _describe_link(error: BaseException) -> dict[str, Any]:
    kind = type(error)
    module = "" if kind.__module__ in ("builtins", "__main__") else kind.__module__ + "."
    try:
        message = str(error)
    except Exception:
        message = "<unprintable>"
    frames: list[dict[str, Any]] = [
        {
            "file": encodable(frame.f_code.co_filename),
            "line": line or 0,
            "name": frame.f_code.co_name,
        }
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(HERE)
    ]
    del frames[KEPT_FRAMES:-KEPT_FRAMES]
    for one in frames:
        if one["file"].startswith(PROJECT + "/"):
            one["source"] = encodable(linecache.getline(one["file"], one["line"]).strip()[:300])
    return {
        "kind": module + kind.__name__,
        "message": encodable(shorten(message, LONGEST_MESSAGE)),
        "frames": frames,
    }
