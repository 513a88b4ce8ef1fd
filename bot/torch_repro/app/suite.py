"""Takes a project's test suite to a list of breakages, each searched like a report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from torch_repro.app.context import Context, PreparedCase
from torch_repro.app.reproduce import Announcer, run_stages, searching
from torch_repro.comment.suite import draft_of
from torch_repro.features.suites.checkout import Checkout, read_checkout
from torch_repro.features.suites.environment import prepare
from torch_repro.features.suites.grouping import reading_of
from torch_repro.features.suites.suite import Suite
from torch_repro.model.attempt import Scope, Selection
from torch_repro.model.axis import TORCH, newest_of, resolve_name
from torch_repro.model.case import Case, Libraries
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report
from torch_repro.model.suite import Apart, Breakage, SuiteResult
from torch_repro.runner.executor import Executor
from torch_repro.search.inquiry import Inquiry
from torch_repro.util.cancellation import Cancellation, CancelledError
from torch_repro.util.errors import BadInputError, ObstacleError, ReproError

# Each takes minutes, and nobody reads on after this many.
MOST_SEARCHES = 20
FAILING = ("same_failure", "other_failure")


def explain_suite(
    folder: Path, context: Context, arguments: Sequence[str] = (), named: Sequence[str] = ()
) -> SuiteResult:
    """`context.options` name the two builds. `named` are the sources of its test dependencies."""
    checkout, options = read_checkout(folder, context.cancellation), context.options
    provisioner, listing = context.provisioner_for_device()
    good, bad = (
        resolve_name(name or "", list(listing.builds)) for name in (options.good, options.bad)
    )
    if not (good and bad):
        raise ReproError(f"cannot list both builds: {'; '.join(listing.untested)}")
    if TORCH.build(good) >= TORCH.build(bad):
        raise BadInputError(f"the good build, {good}, must be older than the bad one, {bad}")
    result, search = SuiteResult(project=checkout.folder.name, good=good, bad=bad), None
    try:
        prepared = prepare(checkout, provisioner, (good, bad), options.python, named)
        result = result.but(project=prepared.name, python=prepared.python, notes=prepared.notes)
        suite = Suite(Executor(provisioner), prepared, good, bad, arguments, context.jobs)
        suite.run()
        ends = (*suite.on_good.files.values(), *suite.on_good.tests.values())
        missed = (
            checkout.note_on_hidden_files if any(end.outcome != "passed" for end in ends) else ()
        )
        result = result.but(notes=(*result.notes, *missed))
        suite.check_that_a_test_passes(*prepared.notes[:1], *missed)
        search = _Search(checkout, suite, context)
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
    checkout: Checkout
    suite: Suite
    context: Context
    breakages: list[Breakage] = field(default_factory=list)

    def run(self) -> None:
        suite, say = self.suite, self.context.progress.say
        failing = suite.ending_on_bad("failed")
        say(f"result: {len(failing)} tests pass on {suite.good} and fail on {suite.bad}")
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
            runs = {run.torch: run for run in finding.runs}
            good, bad, came = runs.get(suite.good), runs.get(suite.bad), finding.introduced
            if not came and any(0 < run.failures < run.attempts for run in finding.runs):
                break
            if not (bad and bad.outcome == "passes") and not (good and good.outcome in FAILING):
                ends = (came.last_good, came.first_bad) if came else (suite.good, suite.bad)
                others = suite.disagreeing(group, scope, ends)
                self._add([test for test in group if test not in others], finding)
                return others
        suite.unsteady.append(group[0])
        return group[1:]

    def completed(self, result: SuiteResult) -> SuiteResult:
        suite, apart = self.suite, self.suite.set_apart()
        placed = {*suite.unsteady, *(test for one in self.breakages for test in one.tests)}

        def first_bad(one: Breakage) -> object:
            return TORCH.build(getattr(one.finding.introduced, "first_bad", suite.bad))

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
        own, order = set(tests), self.suite.on_good.tests
        found = Breakage(
            tests=tuple(one for one in order if one in own), finding=finding, searched_test=tests[0]
        )
        draft = draft_of(found, self.suite.prepared.name, self.context.config.templates)
        self.breakages.append(found.but(draft=draft))

    def _finding(self, test: str, scope: Scope) -> Finding:
        suite, context, provisioner = self.suite, self.context, self.suite.executor.provisioner
        prepared, listed = suite.prepared, provisioner.builds
        selected = suite.arguments, Selection(wanted=(test,), scope=scope)
        low, high = map(TORCH.build, (suite.good, suite.bad))
        case = Case(
            reading_of(
                test, suite.on_bad.of(test), selected, prepared.packages, self.checkout.text
            ),
            {name: one.date for name, one in listed.items() if low <= TORCH.build(name) <= high},
            context.options.but(python=prepared.python, package=None),
            device="cuda" if provisioner.gpus else "cpu",
            libraries=Libraries(project=prepared.project),
        )
        limits = provisioner.limits.but(seconds=suite.time_limit([test], scope))
        report, announcer = Report(title=test, body="", source=test), Announcer(context.progress)
        # Each group has a time budget of its own.
        with replace(provisioner, limits=limits).stopped_by(Cancellation()) as limited:
            own = PreparedCase(Inquiry(case), test, limited, config_file=context.config.file)
            with searching(report, context, announcer, own) as result:
                finding = run_stages(result, context, announcer)
        is_latest = TORCH.build(newest_of(list(listed))[0]) <= high
        return context.for_publishing(finding.but(latest_tried=is_latest))
