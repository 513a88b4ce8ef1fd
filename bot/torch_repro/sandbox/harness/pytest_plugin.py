"""Selects a suite's tests, and tells how each ends. Only pytest imports this.

Each start and each end is streamed at once, so a crash or a hang can be put down to one test.
"""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any, Iterator

import pytest

from . import SPEC, STREAM, errors, hooks, project

# A test may start pytest itself.
del os.environ["PYTEST_PLUGINS"]

_spec = json.loads(Path(SPEC).read_text())
_wanted, _done = _spec["tests"]["wanted"], set(_spec["tests"]["done"])
_stream = os.open(STREAM, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
# The clock of the process may be a test's own.
_now = time.perf_counter
_errors: dict[str, dict[str, Any]] = {}
_outcomes: dict[str, str] = {}

# All tests must run in this process, and in the same order on every build.
FOR_PLUGINS = {"xdist": ["-n0"], "pytest_cov": ["--no-cov"], "randomly": ["--randomly-seed=0"]}
OWN_FILES = ("/_pytest/", "/pluggy/", "importlib", "/unittest/")
# Enough to tell one cause from another.
STREAMED_FRAMES = 12


def _send(**event: object) -> None:
    if _spec["streams"]:
        os.write(_stream, json.dumps(event).encode() + b"\n")


def _end(node: str, outcome: str, seconds: float = 0, *, is_test: bool = False) -> None:
    error = _errors.pop(node, None)
    if _spec["streams"]:
        for link in error["chain"] if error else ():
            outer = link["frames"][:-STREAMED_FRAMES]
            link["frames"][:-STREAMED_FRAMES] = [one for one in outer if "source" in one]
        brief = error and {**error, "traceback": ""}
        _send(end=node, outcome=outcome, seconds=seconds, error=brief, is_test=is_test)
    elif node in _wanted or (error and _wanted[0].startswith(node)):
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


def pytest_configure(config: Any) -> None:
    _send(paths=config.option.file_or_dir)
    if _wanted:
        # pytest cannot find every test by its id, since an id can hold any text.
        config.args = list(dict.fromkeys(one.partition("::")[0] for one in config.args))


@pytest.hookimpl(hookwrapper=True)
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
    _end(node, report.outcome)


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(items: list[Any]) -> Iterator[None]:
    yield
    if _wanted:
        wanted = set(_wanted)
        places = [at for at, item in enumerate(items) if item.nodeid in wanted]
        with_earlier = items[: max(places, default=-1) + 1]
        items[:] = with_earlier if _spec["tests"]["with_earlier"] else [items[at] for at in places]
    items[:] = [item for item in items if item.nodeid not in _done]
    _send(collected=len(items))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: Any) -> Iterator[None]:
    # So that a test draws the same numbers on every build, and whatever ran before it.
    hooks.seed(_spec["seed"])
    _send(start=item.nodeid)
    started = _now()
    result: Any = yield
    if result.excinfo:
        _note(item.nodeid, result.excinfo[1])
    outcome = "failed" if item.nodeid in _errors else _outcomes.pop(item.nodeid, "skipped")
    _end(item.nodeid, outcome, _now() - started, is_test=True)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Iterator[None]:
    result: Any = yield
    report = result.get_result()
    if report.when == "setup":
        # A plugin may be trying it again.
        _errors.pop(item.nodeid, None)
    if report.failed:
        _note(item.nodeid, call.excinfo and call.excinfo.value, report.longreprtext)
    elif report.when == "call":
        _outcomes[item.nodeid] = report.outcome
