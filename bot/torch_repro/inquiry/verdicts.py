"""Decides the verdict and the ranges from the evidence."""

from dataclasses import dataclass, field

from torch_repro.finding import Gone, Introduced, Obstacle, Verdict
from torch_repro.inquiry import first_builds, repeats
from torch_repro.inquiry.boundaries import JUDGED, came_in, went_away
from torch_repro.inquiry.evidence import Evidence
from torch_repro.inquiry.model import Case
from torch_repro.inquiry.planning import python_control
from torch_repro.inquiry.search import Boundary

BY_NEWEST: dict[str, Verdict] = {
    "same_failure": "reproduced",
    "passes": "fixed",
    "other_failure": "changed",
}
SYSTEMS = {"macos": "macOS", "windows": "Windows"}


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    introduced: Introduced | None = None
    gone: Gone | None = None
    obstacle: Obstacle | None = None
    notes: list[str] = field(default_factory=list)


def when_shown(case: Case, evidence: Evidence) -> Decision:
    verdict = BY_NEWEST[evidence.runs[evidence.having(*JUDGED)[-1]].outcome]
    before, after = came_in(case, evidence), went_away(case, evidence)
    doubt_before, doubt_after = (_doubt(case, evidence, boundary) for boundary in (before, after))
    notes = list(dict.fromkeys(filter(None, (doubt_before, doubt_after))))
    introduced = gone = None
    if before.first_no and not doubt_before:
        introduced = Introduced(last_good=before.first_no, first_bad=before.last_yes)
    if after.first_no and not doubt_after:
        gone = Gone(last_bad=after.last_yes, first_without=after.first_no)
    elif verdict != "reproduced":
        verdict = "inconclusive"
    if repeats.is_flaky(evidence):
        failing = [judged_run for judged_run in evidence.runs.values() if judged_run.failures]
        failures, ran = sum(one.failures for one in failing), sum(one.ran for one in failing)
        notes.insert(0, f"Flaky: it failed in {failures} of {ran} attempts on the failing builds.")
    return Decision(verdict, introduced, gone, notes=notes)


def when_not_shown(case: Case, evidence: Evidence) -> Decision:
    runs = evidence.runs
    home = [runs[version] for version in first_builds.home_builds(case) if version in runs]
    if not runs:
        return Decision("inconclusive")
    if len(evidence.having("cannot_run")) == len(runs):
        telling = (home or [*runs.values()])[-1]
        return Decision("cannot_run", obstacle=telling.judgement.obstacle)

    # A neighbour that is too old for the script cannot have had the failure.
    able = [
        judged_run
        for judged_run in home
        if not (
            judged_run.judgement.obstacle and judged_run.judgement.obstacle.kind == "missing_api"
        )
    ]
    unrun_script = any(
        repro.obstacle and repro.obstacle.kind in {"hardware", "package"}
        for repro in case.repros.values()
    )
    passes = able and all(judged_run.outcome == "passes" for judged_run in able)
    if not passes or unrun_script or (first_builds.below_floor(case) and not case.options.versions):
        return Decision("inconclusive")
    if system := SYSTEMS.get(case.reading.reporter.os or ""):
        return Decision("not_reproduced", notes=[f"The report is from {system}; this is Linux."])
    return Decision("not_reproduced")


def _doubt(case: Case, evidence: Evidence, boundary: Boundary) -> str | None:
    """Why a range must be withheld."""
    if boundary.first_no is None:
        return None
    without = evidence.runs[boundary.first_no]
    if repeats.is_flaky(evidence) and without.ran < repeats.attempts_to_pass(case, evidence):
        return "No range is given: the failure is too rare for these passes to rule it out."
    control = python_control(evidence, boundary)
    judgement = evidence.judgements.get(control) if control else None
    if control and judgement and judgement.outcome == "passes":
        bad = evidence.runs[boundary.last_yes].attempt
        return (
            f"The failure depends on Python: {boundary.last_yes} fails on {bad.python} and passes "
            f"on {control.python}, so the pass of {boundary.first_no} marks no boundary."
        )
    return None
