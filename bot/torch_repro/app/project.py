"""Takes a command in a project, with a good side and a bad one, to a Finding."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from torch_repro.app.context import Context, PreparedCase
from torch_repro.app.reproduce import Announcer, run_stages, searching
from torch_repro.builds.tools import Tools
from torch_repro.checks.behaviour import observe
from torch_repro.checks.comparison import ending_of
from torch_repro.checks.failures import Failure
from torch_repro.checks.specs import spec_for
from torch_repro.features.culprits.searching import CulpritSearch, torch_as_culprit
from torch_repro.features.projects.checkout import Checkout, read_checkout
from torch_repro.features.projects.environment import PreparedProject, common_python, prepare
from torch_repro.features.projects.grouping import TestResult, claim_of
from torch_repro.features.projects.pinned import Pinned, read_pinned
from torch_repro.model.attempt import PROJECT, Attempt, Observation
from torch_repro.model.axis import TORCH, newest_of, resolve_name
from torch_repro.model.case import Case, History, Libraries, Probe
from torch_repro.model.claim import Claim
from torch_repro.model.finding import Finding, ProjectRun
from torch_repro.model.options import BUILD_NAME
from torch_repro.model.reading import Reading, Reporter, Repro
from torch_repro.model.report import Report
from torch_repro.runner.executor import Executor
from torch_repro.runner.provisioner import Needs, Provisioner
from torch_repro.sandbox.backend import HARNESS_PACKAGE
from torch_repro.search.inquiry import Inquiry
from torch_repro.util.cancellation import Cancellation, CancelledError, time_budget
from torch_repro.util.errors import BadInputError, ObstacleError, ReproError

FORM = "torch-repro run FOLDER --good OLD --bad NEW -- python train.py"
# Their first argument is a file of the project.
PROGRAMS = ("python", "python3", "torchrun", "bash", "sh")
# What the first attempt on each side has shown.
Ends = Sequence[Observation | None]


@dataclass
class Comparison:
    """A project on its good side and on its bad one."""

    context: Context
    checkout: Checkout
    provisioner: Provisioner
    sides: list[Pinned]
    named: Sequence[str]
    has_tests: bool

    def __post_init__(self) -> None:
        self._prepared = cache(self._prepare)

    @property
    def is_whole(self) -> bool:
        return self.sides[0].lines is not None

    @property
    def good(self) -> PreparedProject:
        return self._prepared(self.sides[0])

    @property
    def bad(self) -> PreparedProject:
        # Between two builds, all else is chosen once.
        side = self._prepared(self.sides[self.is_whole])
        return replace(side, torch=self.sides[1].torch)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*dict.fromkeys((*self.good.notes, *self.bad.notes)),)

    def explain(self, reading: Reading, title: str, seconds: int) -> tuple[Finding, Ends]:
        """It finds the culprits, and goes on with a search of torch where that is the only one."""
        reading = reading.with_variables(self.context.options.env)
        builds = [self.good.torch, self.bad.torch]
        if not self.is_whole:
            finding, history = self._search_torch(reading, title, seconds, builds)
            ends = [history.get(Probe(0, build), Attempt()).observation for build in builds]
            return finding.but(culprits=(*torch_as_culprit(finding),)), ends
        spec = spec_for(reading.candidates[0], reading.claim, Probe(0, builds[1]))
        sides = [(side.torch, side.needs) for side in (self.good, self.bad)]
        with self._limited(seconds) as limited:
            search = CulpritSearch(Executor(limited), spec, sides, self._needs_on)
            with time_budget(self.context.config.budget_minutes * 60, limited.cancellation):
                culprits, notes = search.run()
        self.context.cancellation.check()
        good, bad, *_ = (one.observation for one in (*search.ends, Attempt(), Attempt()))
        builds = builds[1:]
        if [one.package for one in culprits] == ["torch"]:
            builds = [str(culprits[0].before), str(culprits[0].after)]
        elif bad and not reading.claim.names_failure:
            reading = reading.but(claim=claim_of(TestResult("failed", 0, bad.uncaught, bad.signal)))
        finding = self._search_torch(reading, title, seconds, builds)[0]
        return finding.with_notes(*notes).but(culprits=culprits), [good, bad]

    def own_lines(self, errors: Iterable[Failure | None]) -> tuple[str, ...]:
        found: list[str] = []
        for error in errors:
            if frame := error and error.in_project:
                path = frame.file.removeprefix(f"{PROJECT}/")
                found.append(f"{path}:{frame.line}: {frame.source}")
                found += self.checkout.lines_like(frame.source, error.summary if error else "")
        return (*dict.fromkeys(found),)

    def _search_torch(
        self, reading: Reading, title: str, seconds: int, ends: Sequence[str]
    ) -> tuple[Finding, History]:
        context, listed = self.context, self.provisioner.builds
        low, high = min(map(TORCH.build, ends)), max(map(TORCH.build, ends))
        options = context.options.but(
            python=self.bad.python, package=None, bad=ends[-1], versions=()
        )
        case = Case(
            reading,
            {name: one.date for name, one in listed.items() if low <= TORCH.build(name) <= high},
            options.but(good=ends[0] if ends[1:] else None),
            device="cuda" if self.provisioner.gpus else "cpu",
            libraries=Libraries(project=self.bad.project),
        )
        report, announcer = Report(title=title, body="", source=title), Announcer(context.progress)
        with self._limited(seconds) as limited:
            own = PreparedCase(Inquiry(case), title, limited, config_file=context.config.file)
            with searching(report, context, announcer, own) as result:
                finding = run_stages(result, context, announcer)
        is_latest = TORCH.build(newest_of(list(listed))[0]) <= high
        return finding.but(latest_tried=is_latest), result.history

    @contextmanager
    def _limited(self, seconds: int) -> Iterator[Provisioner]:
        """Each search has a time budget of its own."""
        provisioner = replace(self.provisioner, limits=self.provisioner.limits.but(seconds=seconds))
        with provisioner.stopped_by(Cancellation()) as limited:
            yield limited

    def _prepare(self, side: Pinned) -> PreparedProject:
        return prepare(self.checkout, self.provisioner, side, self.named, has_tests=self.has_tests)

    def _needs_on(self, python: str) -> Needs:
        """The project is installed once for each Python."""
        sides = (one for one in self.sides[::-1] if one.python == python)
        project = self._prepared(next(sides, replace(self.sides[1], python=python))).project
        needs = self.bad.needs
        return replace(needs, python=python, additions=replace(needs.additions, project=project))


def compare(
    folder: Path,
    context: Context,
    names: Sequence[str | None],
    named: Sequence[str],
    data: Sequence[Path] | None = None,
) -> Comparison:
    """`names` are the good side and the bad. Without `data`, it is for a test suite."""
    if not all(names):
        raise BadInputError("a project needs a good side and a bad one", f"For example: {FORM}")
    tools = Tools(context.cancellation)
    sides = [
        Pinned(name, name) if re.match(BUILD_NAME, name) else read_pinned(name, tools)
        for name in filter(None, names)
    ]
    checkout = read_checkout(folder, context.cancellation, data or ())
    provisioner, listing = context.provisioner_for_device([side.torch for side in sides])
    # A remembered attempt would not notice that the data has changed.
    provisioner = replace(provisioner, attempt_cache=None) if data else provisioner
    builds = [resolve_name(side.torch, list(listing.builds)) or "" for side in sides]
    if not all(builds):
        raise ReproError(f"cannot list both builds: {'; '.join(listing.untested)}")
    # A side that is only a build has all else from the other side.
    lines = next((side.lines for side in sides if side.lines is not None), None)
    if lines is None and TORCH.build(builds[0]) >= TORCH.build(builds[1]):
        raise BadInputError(
            f"the good build, {builds[0]}, must be older than the bad one, {builds[1]}"
        )
    fixed, own = context.options.python, [side.python for side in sides if side.python]
    python = fixed or next(iter(own), None) or common_python(checkout, provisioner, builds)
    sides = [
        Pinned(
            side.name,
            build,
            fixed or side.python or python,
            lines if side.lines is None else side.lines,
        )
        for side, build in zip(sides, builds, strict=True)
    ]
    return Comparison(context, checkout, provisioner, sides, named, has_tests=data is None)


def explain_command(
    folder: Path,
    context: Context,
    command: Sequence[str],
    names: Sequence[str | None],
    named: Sequence[str] = (),
    data: Sequence[Path] = (),
) -> Finding:
    if not command:
        raise BadInputError(f"{folder} is a folder, and needs a command", f"For example: {FORM}")
    scripts = command[1:2] if command[0] in PROGRAMS else command[:1]
    for name in (one for one in scripts if one.endswith((".py", ".sh"))):
        if os.path.isabs(name) or not (folder / name).is_file():
            raise BadInputError(f"{folder} has no file {name}", "Give its path from that folder.")
    comparison = compare(folder, context, names, named, data)
    places = dict(zip(map(str, data), comparison.checkout.data, strict=False))
    words = [places.get(os.path.normpath(word), word) for word in command]
    script = f"from {HARNESS_PACKAGE} import project\nproject.run({words}, {[*places.values()]})\n"
    try:
        repro = Repro(script=script, packages=comparison.bad.packages)
        reading = Reading(candidates=(repro,), claim=Claim(eager_counts=True), reporter=Reporter())
        seconds = comparison.provisioner.limits.seconds
        finding, ends = comparison.explain(reading, str(folder), seconds)
    except ObstacleError as error:
        raise ReproError(f"the project cannot run: {error.subject}") from error
    except CancelledError:
        if not context.cancellation.interrupted:
            raise
        return Finding(verdict="inconclusive", source=str(folder), unfinished=True)
    good, bad = (observe(seen, script) if seen else None for seen in ends)
    ending = ending_of(good) if good else None
    failure = f"{ending.kind} {ending.text}" if ending and ending.kind != "finishes" else None
    sides = [side.name for side in comparison.sides]
    run = ProjectRun(command=(*command,), good=sides[0], bad=sides[1], good_failure=failure)
    hidden = comparison.checkout.note_on_hidden_files if failure or finding.obstacle else ()
    finding = finding.with_notes(*comparison.notes, *hidden).but(
        project=run,
        own_lines=comparison.own_lines([bad.uncaught] if bad else ()),
        unfinished=context.cancellation.interrupted,
    )
    return context.for_publishing(finding)
