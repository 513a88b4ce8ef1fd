"""Runs the script as `__main__`, and writes down how it ended."""

from __future__ import annotations

import ast
import faulthandler
import json
import os
import signal
import sys
import time
from importlib import import_module
from types import ModuleType
from typing import Any

from . import ERRORS, RECORDS, SCRIPT, SPEC, WORK, encodable, hooks, shorten


def main() -> int:
    with open(SPEC) as file:
        spec = json.load(file)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR2)
    watchers = _watchers(spec)
    hooks.prepare(spec, [*watchers.values()])

    pid = os.getpid()
    code, uncaught, ending = 0, None, {}
    try:
        if spec["tests"]:
            ending = _part("project").enter()
        tree = ast.parse(spec["script"], SCRIPT)
        for watcher in watchers.values():
            watcher.start(tree)
        _execute(tree)
        # A kernel's error would otherwise be lost, if no later line waits for the GPU.
        if hooks.has_used_gpu() and not os.listdir(ERRORS):
            sys.modules["torch"].cuda.synchronize()
    except SystemExit as request:
        code = request.code if isinstance(request.code, int) else int(request.code is not None)
        if isinstance(request.code, str):
            print(request.code, file=sys.stderr)
    except BaseException as error:
        code, uncaught = 1, _part("errors").describe(error)
        os.write(2, uncaught["traceback"].encode())
    if ending:
        # Of the tests that have run, only one is judged.
        code = int(ending["test"] != "passed")
    if os.getpid() == pid:
        record = {
            **{name: one.result() for name, one in watchers.items()},
            "uncaught": uncaught,
            "graph_breaks": _graph_breaks(),
            "imported_dynamo": "torch._dynamo" in sys.modules,
            "used_gpu": hooks.has_used_gpu() or (None if os.times().children_user else False),
            **ending,
        }
        with open(f"{RECORDS}/{time.time_ns()}-{pid}.json", "w") as file:
            json.dump(record, file)
    return code


def _watchers(spec: dict[str, Any]) -> dict[str, hooks.Watcher]:
    """By the key of the record that each fills."""
    found: dict[str, hooks.Watcher] = {"failed_imports": hooks.FailedImports()}
    if spec["trace_output"]:
        found["prints"] = _part("tracing").Trace(spec)
        found["compiled"] = hooks.Compiled()
    if spec["measure"]:
        found["measured"] = _part("meters").meter_for(spec)
    if spec["bisector_step"]:
        found["bisector"] = _part("bisecting").BisectorStep(spec["bisector_step"])
    if spec["float64"]:
        found["float64"] = _part("float64").Float64()
    if spec["exact_sums"]:
        found["sums"] = _part("sums").ExactSums(spec["exact_sums"] == "given")
    return found


def _part(name: str) -> Any:
    """Each import moves the garbage collector's next run, so an attempt loads only what it uses."""
    return import_module(f"{__package__}.{name}")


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
