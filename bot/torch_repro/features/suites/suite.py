"""Runs a suite on two builds, and sets apart the tests that say nothing about them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate

from torch_repro.checks.excerpts import excerpt
from torch_repro.features.suites.environment import PreparedProject
from torch_repro.features.suites.grouping import (
    Arguments,
    Results,
    Scope,
    grouped,
    have_one_cause,
)
from torch_repro.features.suites.runs import SuiteRun
from torch_repro.model.attempt import Selection
from torch_repro.runner.provisioner import Provisioner
from torch_repro.util.errors import BadInputError

# A test that fails every other time gets through these and the search once in a thousand suites.
ROUNDS = 3
# Of each group, tests are repeated up to this many seconds, the quickest first.
REPEATED_SECONDS = 3
# For a test that has hung once for the whole time limit. It includes imports and collection.
LEAST_PATIENCE, TIMES_SLOWER = 45, 10


@dataclass(frozen=True)
class Group:
    # The first stands for all.
    tests: tuple[str, ...]
    scope: Scope = Scope.ALONE


@dataclass
class Suite:
    provisioner: Provisioner
    prepared: PreparedProject
    good: str
    bad: str
    arguments: Arguments
    jobs: int
    on_good: Results = field(default_factory=Results)
    on_bad: Results = field(default_factory=Results)
    unsteady: list[str] = field(default_factory=list)

    def run(self) -> None:
        def whole(version: str) -> SuiteRun:
            run = SuiteRun(self.provisioner, self.prepared, version)
            with self.provisioner.progress.task(f"running the suite on {version}"):
                run.run(self.arguments.words, Selection(), 0, self.provisioner.limits.seconds)
            return run

        good, bad = self._on_each(whole, (self.good, self.bad))
        if not good.results.having("passed"):
            failed = (*good.results.files.values(), *good.results.tests.values())
            errors = (one.failure.summary for one in failed if one.failure)
            said = next(errors, " ".join(excerpt(good.seen.output).strip().split("\n")[-6:]))
            raise BadInputError(f"no test passes on {self.good}: {said}", *self.prepared.notes[:1])
        self.on_good, self.on_bad = good.results, bad.results
        self.arguments = Arguments(self.arguments.words, good.paths)

    def ending_on_bad(self, outcome: str) -> list[str]:
        """Of those that pass on the good build."""
        passing = self.on_good.having("passed")
        return [test for test in passing if self.on_bad.of(test).outcome == outcome]

    def groups(self, tests: Sequence[str]) -> list[Group]:
        """By cause, each led by a test that keeps passing on one build and failing on the other."""
        found = []
        waiting = [sorted(one, key=self._seconds) for one in grouped(tests, self.on_bad)]
        while waiting:
            scopes = self._steady([test for one in waiting for test in self._quickest(one)])
            left = [[test for test in one if test not in self.unsteady] for one in waiting]
            for members in left:
                if steady := [test for test in members if test in scopes]:
                    first = min(steady, key=scopes.__getitem__)
                    members.remove(first)
                    found.append(Group((first, *members), scopes[first]))
                    members.clear()
            waiting = list(filter(None, left))
        return found

    def disagreeing(self, group: Group, last_good: str, first_bad: str) -> list[str]:
        """The tests that do not break between these builds, or not in the way that they do now."""
        others = group.tests[1:]
        versions = [one for one in (last_good, first_bad) if one not in (self.good, self.bad)]
        if not (others and versions):
            return []
        with self.provisioner.progress.task(f"checking {len(others)} more tests at {first_bad}"):
            runs = self._rerun(group.tests, group.scope, versions, 0)
        results = {self.good: self.on_good, self.bad: self.on_bad, **runs}
        before, after, first = results[last_good], results[first_bad], group.tests[0]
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
        limit = self.provisioner.limits.seconds
        ran = self.on_good.tests if scope else tests
        ample = int(LEAST_PATIENCE + TIMES_SLOWER * sum(map(self._seconds, ran)))
        return min(limit, ample) if self._hang(tests) and not scope else max(limit, ample)

    def _hang(self, tests: Sequence[str]) -> bool:
        return all(self.on_bad.of(test).limit == "time" for test in tests)

    def _seconds(self, test: str) -> float:
        return self.on_good.of(test).seconds

    def _quickest(self, tests: Sequence[str]) -> Sequence[str]:
        spent = accumulate(self._seconds(test) + self.on_bad.of(test).seconds for test in tests)
        return tests[: max(1, sum(total < REPEATED_SECONDS for total in spent))]

    def _steady(self, tests: Sequence[str]) -> dict[str, Scope]:
        """One that ends the same in every round, but not as in the suite, needs earlier ones."""
        found: dict[str, Scope] = {}
        for scope in Scope:
            endings: dict[str, set[tuple[bool, bool]]] = {test: set() for test in tests}
            for seed in range(ROUNDS):
                # A file or a suite takes long, so there one ending that differs is enough.
                wanted = [one for one in tests if not scope or endings[one] <= {(True, False)}]
                for test, ending in self._endings(wanted, scope, seed):
                    endings[test].add(ending)
            found |= {test: scope for test in tests if endings[test] == {(True, False)}}
            self.unsteady += [test for test in tests if len(endings[test]) > 1]
            tests = [test for test in tests if test not in found and test not in self.unsteady]
        self.unsteady += tests
        return found

    def _endings(
        self, tests: Sequence[str], scope: Scope, seed: int
    ) -> Iterator[tuple[str, tuple[bool, bool]]]:
        """Whether each passes on the good build, and on the bad."""
        hung = [test for test in tests if self._hang([test])]
        for some in filter(None, ([test for test in tests if test not in hung], hung)):
            with self.provisioner.progress.task(f"repeating {len(some)} of the tests"):
                good, bad = self._rerun(some, scope, (self.good, self.bad), seed).values()
            for test in some:
                yield test, (good.of(test).outcome == "passed", bad.of(test).outcome != "failed")

    def _rerun(
        self, tests: Sequence[str], scope: Scope, versions: Sequence[str], seed: int
    ) -> dict[str, Results]:
        patience = min(self.provisioner.limits.seconds, self.time_limit(tests, scope))

        def one(version: str) -> SuiteRun:
            run = SuiteRun(self.provisioner, self.prepared, version)
            run.run(*self.arguments.for_tests(tests, scope), seed, patience)
            return run

        return {run.version: run.results for run in self._on_each(one, versions)}

    def _on_each(self, work: Callable[[str], SuiteRun], versions: Sequence[str]) -> list[SuiteRun]:
        # Tests would take a GPU's memory from each other.
        with ThreadPoolExecutor(1 if self.provisioner.gpus else self.jobs) as pool:
            try:
                return list(pool.map(work, versions))
            except BaseException:
                self.provisioner.cancellation.cancel()
                raise
