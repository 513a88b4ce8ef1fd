"""Runs tests on one build, and goes on after one that crashes or hangs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic import FiniteFloat

from torch_repro.features.suites.environment import PreparedProject
from torch_repro.features.suites.grouping import Results, TestResult, pytest_script
from torch_repro.model.attempt import Observation, Selection, Spec, TestOutcome, Thrown
from torch_repro.model.library import Additions
from torch_repro.runner.executor import called_standin
from torch_repro.runner.provisioner import Needs, Provisioner
from torch_repro.util.errors import ObstacleError
from torch_repro.util.values import Value

# Each test has a time limit, and the suite has none.
LONGEST_SUITE = 7 * 24 * 3600
REPORT_SECONDS = 30
LONGEST_EVENT = 2**22
# Two suites run side by side, and threads that spin while they wait would slow both.
ENV = {"OMP_WAIT_POLICY": "PASSIVE"}


class _Event(Value):
    """One line from the harness's plugin for pytest. Untrusted."""

    paths: tuple[str, ...] | None = None
    collected: int | None = None
    start: str | None = None
    end: str | None = None
    outcome: TestOutcome = "skipped"
    seconds: FiniteFloat = 0
    error: Thrown | None = None
    is_test: bool = False


@dataclass
class SuiteRun:
    provisioner: Provisioner
    prepared: PreparedProject
    version: str
    results: Results = field(default_factory=Results)
    # Those of pytest's arguments that are no options.
    paths: tuple[str, ...] = ()
    # The last attempt.
    seen: Observation = field(default_factory=Observation)
    _running: str | None = None
    _total: int | None = None
    _pending: bytes = b""
    _reported: float = field(default_factory=time.monotonic)

    def run(
        self, arguments: Sequence[str], selection: Selection, seed: int, patience: float
    ) -> None:
        """`patience` is the time limit of one test. Raises `ObstacleError`."""
        prepared, results = self.prepared, self.results
        limits = self.provisioner.limits.but(seconds=LONGEST_SUITE)
        provisioner = replace(self.provisioner, limits=limits)
        additions = Additions(dependencies=prepared.project.shared, project=prepared.project)
        packages = dict.fromkeys(prepared.packages)
        needs = Needs(False, packages, prepared.python, True, additions=additions)
        wanted = provisioner.wanted(self.version, needs)
        spec = Spec(script=pytest_script(arguments), env=ENV, seed=seed, stall_seconds=patience)
        while True:
            done, self._running, self._total = (*results.tests, *results.files), None, None
            with provisioner.open(wanted) as (sandbox, _):
                tests, self._pending = selection.but(done=done), b""
                seen = self.seen = sandbox.stream(spec.but(tests=tests), self._receive)
            if called_standin(seen) and not wanted.full:
                wanted = replace(wanted, full=True)
                continue
            ending = TestResult("failed", seen.seconds, seen.uncaught, seen.signal, seen.limit)
            if self._running is not None and self._running not in done:
                (results.files if self._total is None else results.tests)[self._running] = ending
            elif self._total is None or len(done) == len(results.tests) + len(results.files):
                if self._total != 0:
                    results.files.setdefault("", ending)
                return
            if "" in results.files or len(results.tests) == self._total:
                return

    def _receive(self, data: bytes) -> None:
        *lines, self._pending = (self._pending + data).split(b"\n")
        if len(self._pending) > LONGEST_EVENT:
            raise ObstacleError("limit", "the limit on output")
        for event in map(_Event.model_validate_json, lines):
            self._note(event)
        if self._total and time.monotonic() - self._reported > REPORT_SECONDS:
            self._reported, tests = time.monotonic(), self.results.tests.values()
            failed = sum(one.outcome == "failed" for one in tests)
            self.provisioner.progress.say(
                f"  on {self.version}: {len(tests)} of {self._total} tests ran, {failed} failed"
            )

    def _note(self, event: _Event) -> None:
        results, self._running = self.results, event.start
        if event.paths is not None:
            self.paths = event.paths
        if event.collected is not None:
            self._total = len(results.tests) + event.collected
        if event.end is not None and (event.is_test or event.outcome == "failed"):
            result = TestResult(event.outcome, event.seconds, event.error)
            (results.tests if event.is_test else results.files)[event.end] = result
