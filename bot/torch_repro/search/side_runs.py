"""Runs beside a search that change one thing, to tell which of two made a difference."""

from dataclasses import dataclass, replace
from typing import Literal

from torch_repro.model.case import Case, History, Probe
from torch_repro.search.boundaries import came_in, went_away
from torch_repro.search.known_failure import CrossCheck, cross_check_of
from torch_repro.search.planning import showing, weigh_all
from torch_repro.search.runs import JudgedRun


@dataclass(frozen=True)
class SideRun:
    first: Probe
    # Exactly one of these is set.
    wanted: Probe | None
    run: JudgedRun | None


def side_run(check: CrossCheck, history: History, first: Probe) -> SideRun:
    made = {
        probe: attempt
        for probe, attempt in history.items()
        if replace(probe, repeat=0, mode="as_written") == first
    }
    wanted = check.next_probe(first, made)
    return SideRun(first, wanted, None if wanted else check.judged_run(made))


def with_versions(probe: Probe, versions: dict[str, str]) -> Probe:
    return replace(probe, others=tuple(sorted({**dict(probe.others), **versions}.items())))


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
    evidence = showing(weigh_all(case, history))
    if evidence is None:
        return []
    controls = []
    ranges: tuple[Literal["introduced", "gone"], ...] = ("introduced", "gone")
    for name, search in zip(ranges, (came_in, went_away), strict=True):
        boundary = search(case, evidence)
        if (other := boundary.first_no) is None:
            continue
        bad = boundary.last_yes
        here, there = (evidence.runs[end].attempt.libraries for end in (bad, other))
        moved = {
            library: (version, there[library])
            for library, version in here.items()
            if library != case.axis.subject and there.get(library, version) != version
        }
        if moved and (check := cross_check_of(case, history)):
            control = Control(name, bad, other, moved, "unknown", ())
            controls.append(_swapped(control, check, history, evidence.runs[other].outcome))
    return controls


def _swapped(control: Control, check: CrossCheck, history: History, without: str) -> Control:
    """Each end with the other end's libraries, until one of them gives an answer."""
    ends = ((control.bad, "same_failure", without), (control.other, without, "same_failure"))
    for at, (build, unchanged, flipped) in enumerate(ends):
        versions = {library: pair[1 - at] for library, pair in control.moved.items()}
        side = side_run(
            check, history, with_versions(check.case.probe(check.candidate, build), versions)
        )
        control = replace(control, runs=(*control.runs, side))
        if side.run is None:
            break
        if side.run.outcome in (unchanged, flipped):
            return replace(control, cause="build" if side.run.outcome == unchanged else "libraries")
    return control
