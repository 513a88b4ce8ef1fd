"""Runs the script as `__main__`, and writes down how it ended."""

from __future__ import annotations

import ast
import faulthandler
import json
import os
import signal
import sys
import time
from types import ModuleType
from typing import Any

from . import RECORDS, SCRIPT, SPEC, WORK, children, encodable, errors, hooks, project, shorten
from .bisecting import BisectorStep
from .float64 import Float64
from .meters import meter_for
from .reach import Marker
from .tracing import Trace


def main() -> int:
    with open(SPEC) as file:
        spec = json.load(file)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR2)
    meter = meter_for(spec)
    watchers: dict[str, Any] = {"measured": meter}
    if spec["bisector_step"]:
        watchers["bisector"] = BisectorStep(spec["bisector_step"])
    if spec["float64"]:
        watchers["float64"] = Float64()
    hooks.prepare(spec, lambda dynamo: [one.watch_dynamo(dynamo) for one in watchers.values()])
    trace, marker = Trace(), Marker(spec)
    if spec["trace_output"]:
        trace.install()
        marker.install()
        children.watch(spec)

    pid = os.getpid()
    code, uncaught = 0, None
    try:
        if spec["tests"]:
            project.enter()
        tree = ast.parse(spec["script"], SCRIPT)
        tree = marker.marked(tree) if spec["trace_output"] else tree
        meter.start(tree)
        _execute(tree)
    except SystemExit as request:
        code = request.code if isinstance(request.code, int) else int(request.code is not None)
        if isinstance(request.code, str):
            print(request.code, file=sys.stderr)
    except BaseException as error:
        code, uncaught = 1, errors.describe(error)
        os.write(2, uncaught["traceback"].encode())
    for caught in trace.caught:
        errors.note(caught)
    if project.ending:
        # Of the tests that have run, only one is judged.
        code = int(project.ending["test"] != "passed")
    if os.getpid() == pid:
        record = {
            **{name: one.result() for name, one in watchers.items()},
            "uncaught": uncaught,
            "prints": [[line, encodable(text)] for line, text in trace.prints],
            "graph_breaks": _graph_breaks(),
            "imported_dynamo": "torch._dynamo" in sys.modules,
            **project.ending,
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


def _graph_breaks() -> list[str]:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    reasons = [*counters.get("graph_break", ()), *counters.get("unimplemented", ())]
    return [encodable(shorten(str(reason), 2_000)) for reason in reasons[:50]]


if __name__ == "__main__":
    sys.exit(main())
