"""Selects a suite's tests, and tells how each ends. Only pytest imports this.

Each start and each end is streamed at once, so a crash or a hang can be put down to one test.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any, Iterator

import pytest

from . import SPEC, STREAM, encodable, errors, hooks, project, shorten

# A test may start pytest itself.
del os.environ["PYTEST_PLUGINS"]

_spec = json.loads(Path(SPEC).read_text())
_wanted, _done = _spec["tests"]["wanted"], set(_spec["tests"]["done"])
_stream = os.open(STREAM, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
# The clock of the process may be a test's own.
_now = time.perf_counter
_errors: dict[str, dict[str, Any]] = {}
# Of the test that is running: each outcome with its reason, and what each phase raised.
_endings: list[tuple[str, str]] = []
_raised: dict[str, Any] = {}
# An id may hold an address or a version, so a test is also known by its place among
# the cases of its function.
_places: dict[Any, str] = {}
_cases: Counter[str] = Counter()

_RUNNING = "::"
# All tests must run in this process, and in the same order on every build.
FOR_PLUGINS = {"xdist": ["-n0"], "pytest_cov": ["--no-cov"], "randomly": ["--randomly-seed=0"]}
OWN_FILES = ("/_pytest/", "/pluggy/", "importlib", "/unittest/")
# Enough to tell one cause from another.
STREAMED_FRAMES = 12


def _send(**event: object) -> None:
    if _spec["streams"]:
        os.write(_stream, json.dumps(event).encode() + b"\n")


def _end(node: str, outcome: str, **more: object) -> None:
    error = _errors.pop(node, None)
    if _spec["streams"]:
        for link in error["chain"] if error else ():
            outer = link["frames"][:-STREAMED_FRAMES]
            link["frames"][:-STREAMED_FRAMES] = [one for one in outer if "source" in one]
        brief = error and {**error, "traceback": ""}
        _send(end=node, outcome=outcome, error=brief, **more)
    elif node in _wanted or (
        outcome != "passed" and _wanted[0].startswith((f"{node}::", f"{node}/") if node else "")
    ):
        project.ending.update(test=outcome, uncaught=error)


def _note(node: str, error: Any, text: str = "") -> None:
    """The first error of a node, without the wrappers and the frames of pytest."""
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        error = error.__cause__ or error
    elif type(error).__name__ == "UnexpectedException":
        error = error.exc_info[1]
    elif error is None or type(error).__name__.endswith(("DoctestFailures", "DocTestFailure")):
        error = AssertionError(text)
    stack = error.__traceback__
    while stack and any(one in stack.tb_frame.f_code.co_filename for one in OWN_FILES):
        stack = stack.tb_next
    _errors.setdefault(node, errors.describe(error.with_traceback(stack)))


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Iterator[None]:
    has_plugin = early_config.pluginmanager.has_plugin
    args += [flag for name, flags in FOR_PLUGINS.items() if has_plugin(name) for flag in flags]
    args += ["--continue-on-collection-errors", "--maxfail=0", "--tb=no"]
    early_config.known_args_namespace.no_cov = True
    # The harness itself writes to the descriptors, and so does a crash.
    early_config.known_args_namespace.capture = "sys"
    if not _spec["streams"]:
        # Times and counts must not be taken for what a script prints.
        os.dup2(2, 1)
    hooks.seed(_spec["seed"])
    result: Any = yield
    if result.excinfo:
        _note("", result.excinfo[1])
        _end("", "failed")


def pytest_internalerror(excinfo: Any) -> None:
    """Also for an error in a hook that runs before any test, such as `pytest_configure`."""
    if not _endings:
        _note("", excinfo.value)
        _end("", "failed")


def pytest_keyboard_interrupt(excinfo: Any) -> None:
    """`pytest.exit` leads here."""
    pytest_internalerror(excinfo)


def pytest_configure(config: Any) -> None:
    # Other arguments could lead pytest to another config file, so they are narrowed only now.
    if _wanted and _spec["tests"]["scope"] != "suite":
        config.args = list(dict.fromkeys(test.partition("::")[0] for test in _wanted))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report(collector: Any) -> Iterator[None]:
    node = "" if collector.nodeid == "." else collector.nodeid
    if node in _done:
        collector.collect = list
    hooks.seed(_spec["seed"])
    _send(start=node)
    result: Any = yield
    report = result.get_result()
    if report.failed:
        raised = getattr(getattr(report, "call", None), "excinfo", None)
        _note(node, raised and raised.value, report.longreprtext)
    _end(node, report.outcome, reason=_why_skipped(report))


def _why_skipped(report: Any) -> str:
    if report.skipped and hasattr(report, "wasxfail"):
        return shorten(f"Expected to fail: {report.wasxfail}".rstrip(": "), 400)
    said = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr
    return encodable(shorten(str(said), 400)) if report.skipped else ""


def pytest_itemcollected(item: Any) -> None:
    path, _, name = item.nodeid.partition("::")
    function = f"{path}::{name.partition('[')[0]}"
    _cases[function] += 1
    _places[item] = f"{function}[#{_cases[function]}]"


def _name(item: Any) -> str:
    return _places[item] if _places.get(item) in _wanted else str(item.nodeid)


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(items: list[Any]) -> Iterator[None]:
    yield
    if _wanted:
        wanted = set(_wanted)
        places = [at for at, item in enumerate(items) if _name(item) in wanted]
        with_earlier = items[: max(places, default=-1) + 1]
        items[:] = (
            [items[at] for at in places] if _spec["tests"]["scope"] == "alone" else with_earlier
        )
    items[:] = [item for item in items if _places.get(item, item.nodeid) not in _done]
    _send(collected=len(items))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: Any) -> Iterator[None]:
    # So that a test draws the same numbers on every build, and whatever ran before it.
    hooks.seed(_spec["seed"])
    name, place = _name(item), _places.get(item, item.nodeid)
    _send(start=name, place=place)
    _endings[:], started = [("skipped", "It gave no result")], _now()
    result: Any = yield
    if result.excinfo:
        _note(_RUNNING, result.excinfo[1])
    outcome, reason = _endings[-1]
    if _RUNNING in _errors:
        outcome, _errors[name] = "failed", _errors.pop(_RUNNING)
    _end(name, outcome, seconds=_now() - started, reason=reason, place=place)
    if outcome == "failed" and _spec["streams"] and hooks.has_used_gpu():
        try:
            sys.modules["torch"].cuda.synchronize()
        except RuntimeError:
            # After a kernel's error every later test would fail, so they get a new process.
            os._exit(1)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: Any) -> Iterator[None]:
    _raised[call.when] = call.excinfo and call.excinfo.value
    yield


def pytest_runtest_logreport(report: Any) -> None:
    """Only this report is final: a conftest can turn a failure into an expected one, or back."""
    if report.when == "setup":
        # A plugin may be trying it again.
        _errors.pop(_RUNNING, None)
    if report.failed:
        _note(_RUNNING, _raised.pop(report.when, None), report.longreprtext)
    elif report.skipped or report.when == "call":
        _endings.append((report.outcome, _why_skipped(report)))
