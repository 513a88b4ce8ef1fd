"""Runs beside a search that tell a library's part in a failure from that of the build."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Literal

from packaging.version import Version

from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Case, History
from torch_repro.model.finding import JUDGED, Finding, Gone, Introduced, Library, Outcome, Run
from torch_repro.model.library import PART_OF_TORCH, TIED_TO_TORCH, build_words
from torch_repro.model.subject import searched_library
from torch_repro.reading.scripts.packages import allowed_distributions
from torch_repro.search.bisection import Boundary
from torch_repro.search.boundaries import came_in, main_change, went_away
from torch_repro.search.dependencies import latest_release, reported_release
from torch_repro.search.known_failure import KnownFailure, SideRun, failure_of_change, known_failure
from torch_repro.search.runs import STEADY, JudgedRun, run_of

Direction = Literal["introduced", "gone"]


@dataclass(frozen=True)
class Control:
    """A boundary at which libraries changed together with the build."""

    range: Direction
    bad: str
    other: str
    # Each library's version on the failing side, and on the other.
    moved: dict[str, tuple[str, str]]
    # Those of them that the script imports. The others came with torch or with a library.
    imported: frozenset[str]
    cause: Literal["build", "libraries", "unknown"] = "unknown"
    runs: tuple[SideRun, ...] = ()


def controls_of(case: Case, history: History) -> list[Control]:
    failure = known_failure(case, history)
    if not (failure and failure.failing):
        pair = failure and main_change(failure.evidence)
        side = failure and pair and failure_of_change(failure.evidence, pair.after, pair.before)
        found = side and pair and _control_at(side, history, "introduced", pair.after, pair.before)
        return [found] if found else []
    ends: dict[Direction, Boundary] = {
        "introduced": came_in(case, failure.evidence),
        "gone": went_away(case, failure.evidence),
    }
    closed = ((name, one.last_yes, one.first_no) for name, one in ends.items() if one.first_no)
    return [one for place in closed if (one := _control_at(failure, history, *place))]


def _control_at(
    failure: KnownFailure, history: History, direction: Direction, bad: str, other: str
) -> Control | None:
    case, ends = failure.case, [failure.evidence.runs[one] for one in (bad, other)]
    here, there = (_dependencies(case, one.attempt) | one.attempt.libraries for one in ends)
    imported = frozenset(ends[0].attempt.libraries)
    named = " ".join((failure.repro.script, *(one.judgement.traceback for one in ends))).lower()

    def is_suspect(name: str) -> bool:
        return name in imported or name.replace("-", "_") in named

    moved = {
        name: (here[name], there[name])
        for name in sorted(here, key=lambda name: not is_suspect(name))
        if name != case.axis.subject and there.get(name, here[name]) != here[name]
    }
    # Between builds that are far apart, something always moves, and no boundary is claimed.
    if not any(is_suspect(name) or case.options.bisect for name in moved):
        return None
    return _swapped(Control(direction, bad, other, moved, imported), failure, history)


def _dependencies(case: Case, attempt: Attempt) -> dict[str, str]:
    return {
        name: version
        for name, version in attempt.installed.items()
        if not (PART_OF_TORCH.match(name) or name in (case.axis.subject, *case.held))
    }


def _swapped(control: Control, failure: KnownFailure, history: History) -> Control:
    """Each end with the other end's libraries, until one of them gives an answer."""
    runs, hidden = failure.evidence.runs, control.moved.keys() - control.imported
    made: list[SideRun] = []

    def outcome(at: int, build: str, names: Iterable[str]) -> Outcome | None:
        versions = {name: control.moved[name][1 - at] for name in names}
        exact = {name: one for name, one in versions.items() if name in control.imported}
        own = _dependencies(failure.case, runs[build].attempt)
        others = (own | versions) if hidden else None
        # Only an outcome that would blame the libraries is repeated.
        made.append(
            failure.side_run(
                history, build, exact, others, is_hint=bool(at), failures=STEADY if at else 1
            )
        )
        if (run := made[-1].run) is None:
            return None
        return "inconclusive" if at and 0 < run.failures < STEADY else run.outcome

    for at, (build, other) in enumerate(permutations((control.bad, control.other))):
        found = outcome(at, build, control.moved)
        if found == runs[other].outcome:
            # Which one it is matters, since the reader did not choose the others.
            for name in control.moved if hidden and len(control.moved) > 1 else ():
                if (alone := outcome(at, build, [name])) in (None, found):
                    moved = {name: control.moved[name]} if alone else control.moved
                    control = replace(control, moved=moved)
                    break
            return replace(control, cause="libraries", runs=tuple(made))
        if found == runs[build].outcome:
            # Nobody needs to hear of those that they did not choose, and that do not matter.
            own = {name: one for name, one in control.moved.items() if name not in hidden}
            return replace(control, moved=own, cause="build", runs=tuple(made))
        if found is None:
            break
    return replace(control, runs=tuple(made))


def with_controls(finding: Finding, case: Case, history: History) -> Finding:
    """Credits each range to what the runs show has changed there."""
    for control in controls_of(case, history):
        if control.moved and getattr(searched_library(finding) or finding, control.range):
            sides = control.runs[-1:] if control.moved.keys() - control.imported else control.runs
            ran = [
                run.but(
                    libraries={
                        name: one for name, one in run.installed.items() if name in control.moved
                    }
                    | run.libraries
                )
                for run in side_rows(case, sides)
                if run.outcome != "cannot_run"
            ]
            finding = finding.but(library_runs=(*finding.library_runs, *ran))
            finding = _credited(finding, case.axis.subject, control)
    return finding


def side_rows(case: Case, sides: Iterable[SideRun]) -> list[Run]:
    return [run_of(case.device, side.first.version, side.run) for side in sides if side.run]


def _credited(finding: Finding, subject: str, control: Control) -> Finding:
    order = -1 if control.range == "introduced" else 1
    moves = " and ".join(
        f"{name} went from {' to '.join(pair[::order])}" for name, pair in control.moved.items()
    )
    ends = (build_words(subject, end) for end in (control.bad, control.other)[::order])
    between = f"Between {' and '.join(ends)}"
    where = f"{between}, {moves} too."
    if control.cause == "build":
        return finding.with_notes(f"{where} A control run shows that this does not matter.")
    if control.cause == "unknown":
        where = (
            where
            if control.moved.keys() <= control.imported
            else f"{between}, other packages changed too."
        )
        return finding.with_notes(f"{where} No run could tell which of the two matters.")
    finding = finding.with_notes(
        f"{where} A control run shows that this makes the difference, and not {subject}."
    )
    if library := searched_library(finding):
        return finding.but(library=library.but(**{control.range: None}))
    finding = finding.but(**{control.range: None})
    (name, (bad, other)), *more = control.moved.items()
    library = finding.library or Library(name=name)
    if more or library.name != name:
        return finding
    return finding.but(library=_with_range(library, bad, other))


def _with_range(library: Library, bad: str, other: str) -> Library:
    if Version(other) < Version(bad):
        return library.but(introduced=Introduced(last_good=other, first_bad=bad))
    return library.but(gone=Gone(last_bad=bad, first_without=other))


def latest_run(failure: KnownFailure, history: History) -> SideRun | None:
    """In a search of torch: the latest release of the library that is suspected."""
    case, evidence = failure.case, failure.evidence
    ran = [build for build, run in evidence.runs.items() if run.attempt.observation]
    for build in (evidence.having("same_failure") or evidence.having(*JUDGED) or ran)[-1:]:
        run = evidence.runs[build]
        for name in _suspects(case, run)[:1]:
            latest = latest_release(case, name)
            if latest and latest != run.attempt.libraries[name]:
                return failure.side_run(history, build, {name: latest})
    return None


def _suspects(case: Case, run: JudgedRun) -> list[str]:
    """The libraries that it fails in, innermost first, and then those that the report blames."""
    seen = run.attempt.observation
    frames = seen.uncaught.chain[0].frames if seen and seen.uncaught else ()
    modules = (frame.file.partition("/site-packages/")[2].partition("/")[0] for frame in frames)
    allowed = allowed_distributions(case.libraries.allowed)
    names = [*(allowed.get(one.removesuffix(".py")) for one in modules)][::-1]
    return [
        name
        for name in (*names, *case.reading.reporter.blamed)
        if name and name in run.attempt.libraries and name not in TIED_TO_TORCH
    ]


def with_latest(finding: Finding, case: Case, latest: SideRun | None) -> Finding:
    if not (latest and latest.run):
        return finding
    (run,), ((name, version),) = side_rows(case, [latest]), latest.first.others
    if run not in finding.library_runs:
        finding = finding.but(library_runs=(*finding.library_runs, run))
    library = finding.library or Library(name=name)
    if searched_library(finding) or library.name != name:
        return finding
    library = library.but(latest=version, reported=reported_release(case, name))
    before = next(one for one in finding.runs if one.torch == run.torch)
    if (before.outcome, run.outcome) == ("same_failure", "passes") and not library.gone:
        library = _with_range(library, before.libraries[name], version)
    return finding.but(library=library)
