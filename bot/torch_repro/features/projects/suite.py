"""Runs a suite on two builds, and accounts for each of its tests."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from torch_repro.features.projects.environment import PreparedProject
from torch_repro.features.projects.grouping import Results, aligned, grouped, have_one_cause
from torch_repro.features.projects.runs import SuiteRun
from torch_repro.model.attempt import Scope, Selection
from torch_repro.model.suite import Apart, SetApart
from torch_repro.runner.executor import Executor
from torch_repro.util.errors import BadInputError

# For a test that has hung once for the whole time limit. It includes imports and collection.
LEAST_PATIENCE, TIMES_SLOWER = 45, 10


@dataclass
class Suite:
    executor: Executor
    good: PreparedProject
    bad: PreparedProject
    arguments: Sequence[str]
    jobs: int
    on_good: Results = field(default_factory=Results)
    on_bad: Results = field(default_factory=Results)
    unsteady: list[str] = field(default_factory=list)

    def run(self) -> None:
        with self.executor.progress.task("running the suite on both sides"):
            runs = self._run_on((self.good, self.bad), Selection(), self._limit)
        self.on_good, self.on_bad = aligned(*runs)

    def check_that_a_test_passes(self, *advice: str) -> None:
        if not self.on_good.having("passed"):
            results = [*self.on_good.files.values(), *self.on_good.tests.values()]
            results.sort(key=lambda result: result.outcome != "failed")
            said = results[0].summary if results else "pytest found no test"
            raise BadInputError(f"no test passes on {self.good.torch}: {said}", " ".join(advice))

    def ending_on_bad(self, outcome: str) -> list[str]:
        """Of those that pass on the good build."""
        passing = self.on_good.having("passed")
        return [test for test in passing if self.on_bad.of(test).outcome == outcome]

    def groups(self, tests: Sequence[str]) -> list[list[str]]:
        """By cause, each with its quickest test first."""
        return [sorted(group, key=self._seconds) for group in grouped(tests, self.on_bad)]

    def set_apart(self) -> list[SetApart]:
        """All but the tests that pass on both builds, or that pass and then keep failing."""
        found: dict[tuple[Apart, str], list[str]] = {}
        for kind, test, results in self._apart():
            found.setdefault((kind, results.of(test).summary), []).append(test or "the whole suite")
        return [
            SetApart(kind=kind, reason=why, tests=(*tests,)) for (kind, why), tests in found.items()
        ]

    def _apart(self) -> Iterator[tuple[Apart, str, Results]]:
        good, bad = self.on_good, self.on_bad
        tests = {**good.tests, **bad.tests}
        # A file that one build cannot collect is told of through the other's tests, if it has any.
        holders = {test.partition("::")[0] for test in good.tests}
        files = [*good.files, *(node for node in bad.files if node and node not in holders)]
        for test in dict.fromkeys((*files, *tests)):
            match good.of(test).outcome, bad.of(test).outcome:
                case "failed", _ if test in good.tests or test in good.files:
                    yield "failing_on_good", test, good
                case "passed", "skipped":
                    yield "not_run_on_bad", test, bad
                case "passed", _ if test in self.unsteady:
                    yield "unsteady", test, bad
                case "skipped", "failed" if test in bad.tests or test in bad.files:
                    yield "failing_only_on_bad", test, bad
                case "skipped", _:
                    yield "not_run_on_good", test, good

    def disagreeing(
        self, group: Sequence[str], scope: Scope, sides: Sequence[PreparedProject]
    ) -> list[str]:
        """The tests that do not break between these sides, or not in the way that they do now."""
        first, *others = group
        if not others:
            return []
        patience = min(self._limit, self.time_limit(group, scope))
        with self.executor.progress.task(f"checking {len(others)} more tests at {sides[1].torch}"):
            before, after = self._run_on(sides, Selection(wanted=(*group,), scope=scope), patience)
        return [
            test
            for test in others
            if before.of(test).outcome != "passed"
            or after.of(test).outcome != "failed"
            or not (
                have_one_cause(first, after.of(first), test, after.of(test))
                or have_one_cause(test, self.on_bad.of(test), test, after.of(test))
            )
        ]

    def time_limit(self, tests: Sequence[str], scope: Scope) -> int:
        """For one attempt that runs these."""
        ran = tests if scope == "alone" else self.on_good.tests
        ample = int(LEAST_PATIENCE + TIMES_SLOWER * sum(map(self._seconds, ran)))
        hangs = scope == "alone" and all(self.on_bad.of(test).limit == "time" for test in tests)
        return min(self._limit, ample) if hangs else max(self._limit, ample)

    @property
    def _limit(self) -> int:
        return self.executor.provisioner.limits.seconds

    def _seconds(self, test: str) -> float:
        return self.on_good.of(test).seconds

    def _run_on(
        self, sides: Sequence[PreparedProject], tests: Selection, patience: float
    ) -> list[Results]:
        def run(side: PreparedProject) -> Results:
            return SuiteRun(self.executor, side).run(self.arguments, tests, patience)

        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                return list(pool.map(run, sides))
            except BaseException:
                self.executor.cancellation.cancel()
                raise
