"""Runs tests on one build, and goes on after one that crashes or hangs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic import FiniteFloat

from torch_repro.checks.excerpts import excerpt
from torch_repro.features.projects.environment import PreparedProject
from torch_repro.features.projects.grouping import Results, TestResult, pytest_script
from torch_repro.model.attempt import Selection, Spec, TestOutcome, Thrown
from torch_repro.runner.executor import Executor
from torch_repro.util.errors import ObstacleError
from torch_repro.util.values import Value

REPORT_SECONDS = 30
LONGEST_EVENT = 2**22
# Two suites run side by side, and threads that spin while they wait would slow both.
ENV = {"OMP_WAIT_POLICY": "PASSIVE"}


class _Event(Value):
    """One line from the harness's plugin for pytest. Untrusted."""

    collected: int | None = None
    start: str | None = None
    end: str | None = None
    outcome: TestOutcome = "skipped"
    seconds: FiniteFloat = 0
    error: Thrown | None = None
    reason: str = ""
    # Only a test has one.
    place: str = ""


@dataclass
class SuiteRun:
    executor: Executor
    prepared: PreparedProject
    results: Results = field(default_factory=Results)
    _running: _Event = field(default_factory=_Event)
    _total: int | None = None
    # The tests of earlier attempts.
    _earlier: int = 0
    _pending: bytes = b""
    _reported: float = field(default_factory=time.monotonic)

    def run(self, arguments: Sequence[str], selection: Selection, patience: float) -> Results:
        """`patience` is the time limit of one test. Raises `ObstacleError`."""
        results, version, needs = self.results, self.prepared.torch, self.prepared.needs
        spec = Spec(script=pytest_script(arguments), env=ENV, stall_seconds=patience)
        while True:
            done = (*(one.place for one in results.tests.values()), *results.files)
            self._running, self._total, self._pending = _Event(), None, b""
            self._earlier = len(results.tests)
            own = spec.but(tests=selection.but(done=done))
            attempt = self.executor.streaming(self._receive).attempt(version, needs, own)
            if (seen := attempt.observation) is None:
                assert attempt.obstacle
                raise ObstacleError(attempt.obstacle.kind, attempt.obstacle.subject)
            last_lines = " ".join(excerpt(seen.output).strip().split("\n")[-6:])
            ending = TestResult(
                "failed", seen.seconds, seen.uncaught, seen.signal, seen.limit, last_lines
            )
            node, place = self._running.start, self._running.place
            if node is not None and (place or node) not in done:
                (results.tests if place else results.files)[node] = replace(ending, place=place)
            elif self._total is None or len(done) == len(results.tests) + len(results.files):
                if self._total not in (0, len(results.tests)):
                    results.files.setdefault("", ending)
                return results
            if "" in results.files or len(results.tests) == self._total:
                return results

    def _receive(self, data: bytes) -> None:
        *lines, self._pending = (self._pending + data).split(b"\n")
        if len(self._pending) > LONGEST_EVENT:
            raise ObstacleError("limit", "the limit on output")
        for event in map(_Event.model_validate_json, lines):
            self._note(event)
        if self._total and time.monotonic() - self._reported > REPORT_SECONDS:
            self._reported, tests = time.monotonic(), self.results.tests.values()
            failed = sum(one.outcome == "failed" for one in tests)
            self.executor.progress.say(
                f"  on {self.prepared.torch}: {len(tests)} of {self._total} ran, {failed} failed"
            )

    def _note(self, event: _Event) -> None:
        results, self._running = self.results, event
        if event.collected is not None:
            self._total = self._earlier + event.collected
        if event.end is not None and (event.place or event.outcome != "passed"):
            result = TestResult(
                event.outcome, event.seconds, event.error, reason=event.reason, place=event.place
            )
            (results.tests if event.place else results.files)[event.end] = result
