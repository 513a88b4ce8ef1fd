"""Takes a project's test suite to a list of breakages, each searched like a report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from torch_repro.app.context import Context
from torch_repro.app.project import Comparison, compare
from torch_repro.checks.behaviour import observe
from torch_repro.checks.failures import is_quoted
from torch_repro.comment.suite import draft_of, is_torchs_fault
from torch_repro.features.projects.grouping import claim_of, file_of, reading_of, script_of
from torch_repro.features.projects.suite import Suite
from torch_repro.model.attempt import Scope, Selection, Spec
from torch_repro.model.axis import TORCH
from torch_repro.model.finding import Finding
from torch_repro.model.suite import Apart, Breakage, SuiteResult
from torch_repro.runner.executor import Executor
from torch_repro.runner.provisioner import Needs
from torch_repro.util.cancellation import CancelledError
from torch_repro.util.errors import ObstacleError, ReproError

# Each takes minutes, and nobody reads on after this many.
MOST_SEARCHES = 20
FAILING = ("same_failure", "other_failure")


def explain_suite(
    folder: Path,
    context: Context,
    sides: Sequence[str | None],
    arguments: Sequence[str] = (),
    named: Sequence[str] = (),
) -> SuiteResult:
    """`sides` are the good and the bad. `named` are the sources of its test dependencies."""
    comparison, search = compare(folder, context, sides, named), None
    checkout, (good, bad) = comparison.checkout, comparison.sides
    names = (side.name for side in (good, bad) if comparison.is_whole)
    result = SuiteResult(
        project=checkout.folder.name, good=good.torch, bad=bad.torch, environments=(*names,)
    )
    try:
        result = result.but(project=comparison.bad.name, python=bad.python, notes=comparison.notes)
        executor = Executor(comparison.provisioner)
        suite = Suite(executor, comparison.good, comparison.bad, arguments, context.jobs)
        suite.run()
        ends = (*suite.on_good.files.values(), *suite.on_good.tests.values())
        missed = (
            checkout.note_on_hidden_files if any(end.outcome != "passed" for end in ends) else ()
        )
        result = result.but(notes=(*result.notes, *missed))
        suite.check_that_a_test_passes(*comparison.notes[:1], *missed)
        search = _Search(comparison, suite, context)
        search.run()
    except ObstacleError as error:
        if search is None:
            raise ReproError(f"the suite cannot run: {error.subject}") from error
        result = result.but(notes=(*result.notes, f"The search stopped: {error.subject}."))
    except CancelledError:
        if not context.cancellation.interrupted:
            raise
    result = result.but(unfinished=context.cancellation.interrupted)
    return search.completed(result) if search else result


@dataclass
class _Search:
    comparison: Comparison
    suite: Suite
    context: Context
    breakages: list[Breakage] = field(default_factory=list)

    def run(self) -> None:
        suite, say = self.suite, self.context.progress.say
        failing = suite.ending_on_bad("failed")
        say(f"result: {len(failing)} tests pass on the good side and fail on the bad")
        waiting = suite.groups(failing)
        for _ in range(MOST_SEARCHES):
            if not waiting:
                break
            group = waiting.pop(0)
            say(f"searching {group[0]}, for {len(group)} of the tests")
            others = self._search(group)
            waiting += suite.groups(others)

    def _search(self, group: Sequence[str]) -> Sequence[str]:
        """Gives the tests that its first one does not stand for."""
        suite = self.suite
        # It may fail only after other tests, or pass only after them.
        for scope in get_args(Scope):
            finding = self._finding(group[0], scope)
            self.context.cancellation.check()
            runs, came = {run.torch: run for run in finding.runs}, finding.introduced
            good, bad = runs.get(suite.good.torch), runs.get(suite.bad.torch)
            good = None if self.comparison.is_whole else good
            if not came and any(0 < run.failures < run.attempts for run in finding.runs):
                break
            if not (bad and bad.outcome == "passes") and not (good and good.outcome in FAILING):
                ends = (came.last_good, came.first_bad) if came else ()
                sides = [replace(suite.bad, torch=end) for end in ends] or [suite.good, suite.bad]
                others = suite.disagreeing(group, scope, sides)
                self._add([test for test in group if test not in others], finding)
                return others
        suite.unsteady.append(group[0])
        return group[1:]

    def completed(self, result: SuiteResult) -> SuiteResult:
        suite, apart = self.suite, self.suite.set_apart()
        placed = {*suite.unsteady, *(test for one in self.breakages for test in one.tests)}

        def first_bad(one: Breakage) -> object:
            return TORCH.build(getattr(one.finding.introduced, "first_bad", suite.bad.torch))

        return result.but(
            passing=len(suite.ending_on_bad("passed")),
            breakages=tuple(sorted(self.breakages, key=first_bad)),  # type: ignore[arg-type]
            set_apart=(*sorted(apart, key=lambda group: get_args(Apart).index(group.kind)),),
            **{
                kind: (*(test for group in apart if group.kind == kind for test in group.tests),)
                for kind in get_args(Apart)
            },
            passing_on_bad=(*suite.on_bad.having("passed"),),
            unsearched=tuple(one for one in suite.ending_on_bad("failed") if one not in placed),
        )

    def _add(self, tests: Sequence[str], finding: Finding) -> None:
        own, suite = set(tests), self.suite
        lines = self.comparison.own_lines(suite.on_bad.of(test).failure for test in tests)
        found = Breakage(
            tests=tuple(one for one in suite.on_good.tests if one in own),
            finding=self.context.for_publishing(finding.but(own_lines=lines)),
            searched_test=tests[0],
        )
        if script := is_torchs_fault(finding) and self._script_of(tests[0], finding):
            draft = draft_of(found, suite.bad.name, script, self.context.config.templates)
            found = found.but(draft=draft)
        self.breakages.append(found)

    def _script_of(self, test: str, finding: Finding) -> str | None:
        """The test by itself, if it shows the same change without the project."""
        suite, came = self.suite, finding.introduced
        script = script_of(test, self.comparison.checkout.text(file_of(test)) or "")
        if not (script and came):
            return None
        needs = Needs(False, dict.fromkeys(("pytest", *suite.bad.packages)), suite.bad.python, True)
        spec, claim = Spec(script=script), claim_of(suite.on_bad.of(test))
        ends = (
            suite.executor.attempt(end, needs, spec) for end in (came.first_bad, came.last_good)
        )
        bad = next(ends).observation
        errors = observe(bad, script).every_error if bad and bad.exit_code else ()
        is_shown = any(is_quoted(one, claim.errors) for one in errors)
        is_shown |= bool(bad and bad.signal and bad.signal == claim.crash_signal)
        good = next(ends).observation if is_shown else None
        return script if good and good.ran_through else None

    def _finding(self, test: str, scope: Scope) -> Finding:
        suite, text = self.suite, self.comparison.checkout.text
        selected = suite.arguments, Selection(wanted=(test,), scope=scope)
        reading = reading_of(test, suite.on_bad.of(test), selected, suite.bad.packages, text)
        return self.comparison.explain(reading, test, suite.time_limit([test], scope))[0]
