"""Runs beside a search that tell a library's part in a failure from that of the build."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from packaging.version import Version

from torch_repro.model.case import Case, History
from torch_repro.model.finding import JUDGED, Finding, Gone, Introduced, Library, Run
from torch_repro.model.library import TIED_TO_TORCH, build_words
from torch_repro.model.subject import searched_library
from torch_repro.reading.scripts.packages import allowed_distributions
from torch_repro.search.boundaries import came_in, went_away
from torch_repro.search.dependencies import latest_release, reported_release
from torch_repro.search.known_failure import KnownFailure, SideRun, known_failure
from torch_repro.search.runs import JudgedRun, run_of


@dataclass(frozen=True)
class Control:
    """A boundary at which libraries changed together with the build."""

    range: Literal["introduced", "gone"]
    bad: str
    other: str
    # Each library's version on the failing side, and on the other.
    moved: dict[str, tuple[str, str]]
    cause: Literal["build", "libraries", "unknown"]
    runs: tuple[SideRun, ...]


def controls_of(case: Case, history: History) -> list[Control]:
    if not any(attempt.libraries for attempt in history.values()):
        return []
    failure, controls = known_failure(case, history), []
    if not (failure and failure.failing):
        return []
    runs = failure.evidence.runs
    ranges: tuple[Literal["introduced", "gone"], ...] = ("introduced", "gone")
    for name, search in zip(ranges, (came_in, went_away), strict=True):
        boundary = search(case, failure.evidence)
        if (other := boundary.first_no) is None:
            continue
        here, there = (runs[end].attempt.libraries for end in (boundary.last_yes, other))
        moved = {
            library: (version, there[library])
            for library, version in here.items()
            if library != case.axis.subject and there.get(library, version) != version
        }
        if moved:
            control = Control(name, boundary.last_yes, other, moved, "unknown", ())
            controls.append(_swapped(control, failure, history, runs[other].outcome))
    return controls


def _swapped(control: Control, failure: KnownFailure, history: History, without: str) -> Control:
    """Each end with the other end's libraries, until one of them gives an answer."""
    ends = ((control.bad, "same_failure", without), (control.other, without, "same_failure"))
    for at, (build, unchanged, flipped) in enumerate(ends):
        versions = {library: pair[1 - at] for library, pair in control.moved.items()}
        side = failure.side_run(history, build, versions)
        control = replace(control, runs=(*control.runs, side))
        if side.run is None:
            break
        if side.run.outcome in (unchanged, flipped):
            return replace(control, cause="build" if side.run.outcome == unchanged else "libraries")
    return control


def with_controls(finding: Finding, case: Case, history: History) -> Finding:
    """Credits each range to what the runs show has changed there."""
    for control in controls_of(case, history):
        if getattr(searched_library(finding) or finding, control.range):
            ran = [run for run in side_rows(case, control.runs) if run.outcome != "cannot_run"]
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
    where = f"Between {' and '.join(ends)}, {moves} too."
    if control.cause == "build":
        return finding.with_notes(f"{where} A control run shows that this does not matter.")
    if control.cause == "unknown":
        return finding.with_notes(f"{where} Both changed, and no run could tell which matters.")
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
