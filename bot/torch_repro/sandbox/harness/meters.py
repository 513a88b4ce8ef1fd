"""Measures a script: what Dynamo recompiles, the time of its work, or its memory."""

from __future__ import annotations

import ast
import builtins
import os
import sys
import threading
import time
from typing import Any

from . import encodable
from .hooks import Watcher
from .reach import statement_at

STEP = "__torch_repro_step__"
MEGABYTE = 1e6
MOST_SAMPLES, MOST_FUNCTIONS, MOST_REASONS, LONGEST_REASON = 128, 50, 4, 400
# A loop that may never end has shown enough after this long, or this much growth.
ENOUGH_STEPS, ENOUGH_SECONDS, ENOUGH_MEGABYTES = 32, 30, 1000


class Recompiles(Watcher):
    """From 2.0 on, Dynamo files each new code object under its original, and each failed guard."""

    def __init__(self) -> None:
        self._compiled = 0
        self._recompiled: dict[str, list[str]] = {}

    def watch_dynamo(self, dynamo: Any) -> None:
        originals, failures = dynamo.utils.orig_code_map, dynamo.utils.guard_failures
        base: Any = type(originals)
        known: dict[int, Any] = {}

        def file(table: Any, compiled: Any, code: Any) -> None:
            base.__setitem__(table, compiled, code)
            if id(code) in known:
                reasons = failures.get(code) or [""]
                name = f"{code.co_name} in line {code.co_firstlineno}"
                self._recompiled.setdefault(name, []).append(str(reasons[-1] or ""))
            else:
                self._compiled += 1
            known[id(code)] = code

        def reset(table: Any) -> None:
            base.clear(table)
            known.clear()

        originals.__class__ = type(base.__name__, (base,), {"__setitem__": file, "clear": reset})

    def result(self) -> dict[str, Any]:
        recompiled = [
            {
                "function": encodable(name),
                "times": len(reasons),
                "reasons": [encodable(one[:LONGEST_REASON]) for one in reasons[:MOST_REASONS]],
            }
            for name, reasons in list(self._recompiled.items())[:MOST_FUNCTIONS]
        ]
        return {"compiled_functions": self._compiled, "recompiled": recompiled}


class WithoutImports(Watcher):
    """Leaves out what imports add to a gauge. Torch makes many of them only on first use."""

    def __init__(self) -> None:
        self.left_out = self.at_start = 0.0

    def gauge(self) -> float:
        raise NotImplementedError

    def start(self, tree: ast.Module) -> None:
        machinery: Any = sys.modules["_frozen_importlib"]
        load, thread, depth = machinery._find_and_load, threading.get_ident(), [0]

        def load_and_count(*arguments: Any) -> Any:
            if depth[0] or threading.get_ident() != thread:
                return load(*arguments)
            depth[0], before = 1, self.gauge()
            try:
                return load(*arguments)
            finally:
                depth[0] = 0
                self.left_out += self.gauge() - before

        machinery._find_and_load = _hidden(load_and_count)
        self.at_start = self.gauge()


class WorkTime(WithoutImports):
    gauge = staticmethod(time.perf_counter)

    def result(self) -> dict[str, Any]:
        if _cuda():
            _cuda().synchronize()
        return {"work_seconds": self.gauge() - self.at_start - self.left_out}


class Memory(WithoutImports):
    def __init__(self, lines: list[int]) -> None:
        super().__init__()
        self._lines = lines
        self._loops: dict[int, dict[str, Any]] = {}

    def gauge(self) -> float:
        # These calls are all built in, so Dynamo finds nothing here to compile.
        file = os.open("/proc/self/statm", os.O_RDONLY)
        pages = int(os.read(file, 200).split()[1])
        os.close(file)
        return pages * os.sysconf("SC_PAGE_SIZE") / MEGABYTE

    def start(self, tree: ast.Module) -> None:
        for node in ast.walk(tree):
            if isinstance(node, (ast.For, ast.While)) and node.lineno in self._lines:
                node.body.insert(0, statement_at(f"{STEP}({node.lineno})", node))
        setattr(builtins, STEP, self._step)
        super().start(tree)

    def _step(self, line: int) -> None:
        loop = self._loops.get(line)
        if loop is None:
            loop = {"line": line, "steps": 0, "megabytes": [], "stride": 1, "began": time.time()}
            self._loops[line] = loop
        samples = loop["megabytes"]
        loop["steps"] += 1
        if (loop["steps"] - 1) % loop["stride"]:
            return
        cuda = _cuda()
        samples.append(cuda.memory_allocated() / MEGABYTE if cuda else self.gauge() - self.left_out)
        if len(samples) == MOST_SAMPLES:
            del samples[1::2]
            loop["stride"] *= 2
        if loop["steps"] == 2:
            # The first step may compile.
            loop["began"] = time.time()
        is_long = time.time() - loop["began"] > ENOUGH_SECONDS
        if loop["steps"] >= ENOUGH_STEPS and (
            is_long or samples[-1] - samples[1] > ENOUGH_MEGABYTES
        ):
            sys.exit(0)

    def result(self) -> dict[str, Any]:
        if _cuda():
            peak = _cuda().max_memory_allocated() / MEGABYTE
        else:
            with open("/proc/self/status") as status:
                kilobytes = next(int(line.split()[1]) for line in status if "VmHWM" in line)
            peak = kilobytes * 1024 / MEGABYTE - self.at_start - self.left_out
        keys = ("line", "steps", "megabytes")
        loops = [{key: loop[key] for key in keys} for loop in self._loops.values()]
        return {"peak_megabytes": peak, "loops": loops}


def meter_for(spec: dict[str, Any]) -> Watcher:
    if spec["measure"] == "memory":
        return Memory(spec["watched_loops"])
    return Recompiles() if spec["measure"] == "recompiles" else WorkTime()


def _cuda() -> Any:
    cuda: Any = sys.modules.get("torch.cuda")
    return cuda if cuda and cuda.is_initialized() else None


def _hidden(function: Any) -> Any:
    """Dynamo leaves frames with such a file name alone, and warnings skip them."""
    if sys.version_info >= (3, 8):
        name = "<frozen importlib._bootstrap torch_repro>"
        function.__code__ = function.__code__.replace(co_filename=name)
    return function


_hidden(Memory.gauge)
