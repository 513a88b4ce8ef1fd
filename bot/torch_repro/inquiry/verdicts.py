"""The verdict and the ranges that the evidence carries."""

from dataclasses import dataclass, field

from torch_repro.finding import Gone, Introduced, Obstacle, Verdict
from torch_repro.inquiry import repeats, starting
from torch_repro.inquiry.boundaries import JUDGED, came_in, went_away
from torch_repro.inquiry.evidence import Evidence
from torch_repro.inquiry.model import Case
from torch_repro.inquiry.planning import python_control
from torch_repro.inquiry.search import Bracket

BY_NEWEST: dict[str, Verdict] = {
    "same_failure": "reproduced",
    "passes": "fixed",
    "other_failure": "changed",
}
SYSTEMS = {"macos": "macOS", "windows": "Windows"}


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    introduced: Introduced | None = None
    gone: Gone | None = None
    obstacle: Obstacle | None = None
    notes: list[str] = field(default_factory=list)


def when_shown(case: Case, evidence: Evidence) -> Conclusion:
    verdict = BY_NEWEST[evidence.standings[evidence.having(*JUDGED)[-1]].outcome]
    before, after = came_in(case, evidence), went_away(case, evidence)
    doubt_before, doubt_after = (_doubt(case, evidence, bracket) for bracket in (before, after))
    notes = list(dict.fromkeys(filter(None, (doubt_before, doubt_after))))
    introduced = gone = None
    if before.first_no and not doubt_before:
        introduced = Introduced(last_good=before.first_no, first_bad=before.last_yes)
    if after.first_no and not doubt_after:
        gone = Gone(last_bad=after.last_yes, first_without=after.first_no)
    elif verdict != "reproduced":
        verdict = "inconclusive"
    if repeats.is_flaky(evidence):
        failing = [standing for standing in evidence.standings.values() if standing.failures]
        failures, ran = sum(one.failures for one in failing), sum(one.ran for one in failing)
        notes.insert(0, f"Flaky: it failed in {failures} of {ran} attempts on the failing builds.")
    return Conclusion(verdict, introduced, gone, notes=notes)


def when_not_shown(case: Case, evidence: Evidence) -> Conclusion:
    standings = evidence.standings
    home = [standings[version] for version in starting.home_builds(case) if version in standings]
    if not standings:
        return Conclusion("inconclusive")
    if len(evidence.having("cannot_run")) == len(standings):
        telling = (home or [*standings.values()])[-1]
        return Conclusion("cannot_run", obstacle=telling.judgement.obstacle)

    # A neighbour that is too old for the script cannot have had the failure.
    able = [
        standing
        for standing in home
        if not (standing.judgement.obstacle and standing.judgement.obstacle.kind == "missing_api")
    ]
    unrun_script = any(
        repro.obstacle and repro.obstacle.kind in {"hardware", "package"}
        for repro in case.reading.candidates
    )
    passes = able and all(standing.outcome == "passes" for standing in able)
    if not passes or unrun_script or (starting.below_floor(case) and not case.options.versions):
        return Conclusion("inconclusive")
    if system := SYSTEMS.get(case.reading.reporter.os or ""):
        return Conclusion("not_reproduced", notes=[f"The report is from {system}; this is Linux."])
    return Conclusion("not_reproduced")


def _doubt(case: Case, evidence: Evidence, bracket: Bracket) -> str | None:
    """Why a range must be withheld."""
    if bracket.first_no is None:
        return None
    without = evidence.standings[bracket.first_no]
    if repeats.is_flaky(evidence) and without.ran < repeats.attempts_to_pass(case, evidence):
        return "No range is given: the failure is too rare for these passes to rule it out."
    control = python_control(evidence, bracket)
    judgement = evidence.judgements.get(control) if control else None
    if control and judgement and judgement.outcome == "passes":
        bad = evidence.standings[bracket.last_yes].attempt
        return (
            f"The failure depends on Python: {bracket.last_yes} fails on {bad.python} and passes "
            f"on {control.python}, so the pass of {bracket.first_no} marks no boundary."
        )
    return None
