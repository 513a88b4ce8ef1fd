"""Runs the script as `__main__`, and writes down how it ended."""

from __future__ import annotations

import ast
import faulthandler
import json
import os
import signal
import sys
import time
import traceback
from types import ModuleType
from typing import Any

from . import RECORDS, SCRIPT, SPEC, WORK, encodable, hooks, shorten
from .meters import meter_for
from .reach import marked
from .tracing import Trace

LONGEST_MESSAGE = 8_000
LONGEST_TRACEBACK = 30_000
LONGEST_CHAIN = 8
# From each end of a stack.
KEPT_FRAMES = 40


def main() -> int:
    with open(SPEC) as file:
        spec = json.load(file)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR2)
    meter = meter_for(spec)
    hooks.prepare(spec, meter.watch_dynamo)
    trace = Trace()
    if spec["trace_output"]:
        trace.install()

    pid = os.getpid()
    code, uncaught = 0, None
    reached: set[int] = set()
    try:
        tree = ast.parse(spec["script"], SCRIPT)
        tree = marked(tree, trace, reached.add) if spec["trace_output"] else tree
        meter.start(tree)
        _execute(tree)
    except SystemExit as request:
        code = request.code if isinstance(request.code, int) else int(request.code is not None)
        if isinstance(request.code, str):
            print(request.code, file=sys.stderr)
    except BaseException as error:
        code, uncaught = 1, _describe(error)
        os.write(2, uncaught["traceback"].encode())
    if os.getpid() == pid:
        record = {
            "measured": meter.result(),
            "uncaught": uncaught,
            "caught": [_describe(error) for error in trace.caught],
            "prints": [[line, encodable(text)] for line, text in trace.prints],
            "graph_breaks": _graph_breaks(),
            "imported_dynamo": "torch._dynamo" in sys.modules,
            "reached": sorted(reached) if spec["trace_output"] else None,
        }
        with open(f"{RECORDS}/{time.time_ns()}-{pid}.json", "w") as file:
            json.dump(record, file)
    return code


def _execute(source: ast.Module) -> None:
    module = ModuleType("__main__")
    module.__file__ = SCRIPT
    sys.modules["__harness_main__"] = sys.modules["__main__"]
    sys.modules["__main__"] = module
    sys.argv = [SCRIPT]
    sys.path[0] = WORK
    exec(compile(source, SCRIPT, "exec", dont_inherit=True), module.__dict__)


def _describe(error: BaseException) -> dict[str, Any]:
    stack = error.__traceback__
    while stack is not None and stack.tb_frame.f_code.co_filename == __file__:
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
    frames = [
        {
            "file": encodable(frame.f_code.co_filename),
            "line": line or 0,
            "name": frame.f_code.co_name,
        }
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename != __file__
    ]
    del frames[KEPT_FRAMES:-KEPT_FRAMES]
    return {
        "kind": module + kind.__name__,
        "message": encodable(shorten(message, LONGEST_MESSAGE)),
        "frames": frames,
    }


def _graph_breaks() -> list[str]:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    reasons = [*counters.get("graph_break", ()), *counters.get("unimplemented", ())]
    return [encodable(shorten(str(reason), 2_000)) for reason in reasons[:50]]


if __name__ == "__main__":
    sys.exit(main())
