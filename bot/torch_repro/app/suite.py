"""Takes a project's test suite to a list of breakages, each searched like a report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torch_repro.app.context import Context, PreparedCase
from torch_repro.app.reproduce import Announcer, run_stages, searching
from torch_repro.comment.suite import draft_of
from torch_repro.features.suites.checkout import Checkout, read_checkout
from torch_repro.features.suites.environment import prepare
from torch_repro.features.suites.grouping import Arguments, reading_of
from torch_repro.features.suites.suite import Group, Suite
from torch_repro.model.axis import TORCH, newest_of, resolve_name
from torch_repro.model.case import Case, Libraries
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report
from torch_repro.model.suite import Breakage, SuiteResult
from torch_repro.search.inquiry import Inquiry
from torch_repro.util.cancellation import Cancellation, CancelledError
from torch_repro.util.errors import BadInputError, ObstacleError, ReproError

# Each takes minutes, and nobody reads on after this many.
MOST_SEARCHES = 20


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
        suite = Suite(provisioner, prepared, good, bad, Arguments(tuple(arguments)), context.jobs)
        suite.run()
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
        while waiting and len(self.breakages) < MOST_SEARCHES:
            group = waiting.pop(0)
            say(f"searching {group.tests[0]}, for {len(group.tests)} of the tests")
            finding = self._finding(group)
            self.context.cancellation.check()
            outcomes = {run.torch: run.outcome for run in finding.runs}
            if outcomes.get(suite.bad) == "passes" or outcomes.get(suite.good) == "same_failure":
                suite.unsteady.append(group.tests[0])
                waiting += suite.groups(group.tests[1:])
                continue
            came = finding.introduced
            others = suite.disagreeing(group, came.last_good, came.first_bad) if came else []
            self._add([one for one in group.tests if one not in others], finding)
            waiting += suite.groups(others)

    def completed(self, result: SuiteResult) -> SuiteResult:
        suite = self.suite
        placed = {*suite.unsteady, *(test for one in self.breakages for test in one.tests)}

        def first_bad(one: Breakage) -> object:
            return TORCH.build(getattr(one.finding.introduced, "first_bad", suite.bad))

        return result.but(
            passing=len(suite.ending_on_bad("passed")),
            breakages=tuple(sorted(self.breakages, key=first_bad)),  # type: ignore[arg-type]
            failing_on_good=(*filter(None, suite.on_good.files), *suite.on_good.having("failed")),
            unsteady=tuple(suite.unsteady),
            not_run_on_bad=tuple(suite.ending_on_bad("skipped")),
            unsearched=tuple(one for one in suite.ending_on_bad("failed") if one not in placed),
        )

    def _add(self, tests: Sequence[str], finding: Finding) -> None:
        own, order = set(tests), self.suite.on_good.tests
        found = Breakage(
            tests=tuple(one for one in order if one in own), finding=finding, searched_test=tests[0]
        )
        draft = draft_of(found, self.suite.prepared.name, self.context.config.templates)
        self.breakages.append(found.but(draft=draft))

    def _finding(self, group: Group) -> Finding:
        suite, context, test = self.suite, self.context, group.tests[0]
        prepared, listed = suite.prepared, suite.provisioner.builds
        selected = suite.arguments.for_tests([test], group.scope)
        low, high = map(TORCH.build, (suite.good, suite.bad))
        case = Case(
            reading_of(
                test, suite.on_bad.of(test), selected, prepared.packages, self.checkout.text
            ),
            {name: one.date for name, one in listed.items() if low <= TORCH.build(name) <= high},
            context.options.but(python=prepared.python, package=None),
            device="cuda" if suite.provisioner.gpus else "cpu",
            libraries=Libraries(project=prepared.project),
        )
        limits = suite.provisioner.limits.but(seconds=suite.time_limit([test], group.scope))
        report, announcer = Report(title=test, body="", source=test), Announcer(context.progress)
        # Each group has a time budget of its own.
        with replace(suite.provisioner, limits=limits).stopped_by(Cancellation()) as provisioner:
            own = PreparedCase(Inquiry(case), test, provisioner, config_file=context.config.file)
            with searching(report, context, announcer, own) as result:
                finding = run_stages(result, context, announcer)
        is_latest = TORCH.build(newest_of(list(listed))[0]) <= high
        return context.for_publishing(finding.but(latest_tried=is_latest))
