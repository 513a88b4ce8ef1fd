"""Decides the verdict and the ranges of one bug from the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from torch_repro.model.case import Case
from torch_repro.model.finding import JUDGED, Gone, Introduced, Obstacle, Question, Untried, Verdict
from torch_repro.search import first_builds
from torch_repro.search.bisection import Boundary
from torch_repro.search.boundaries import came_in, leaves_main, went_away
from torch_repro.search.evidence import Evidence, attempts_to_pass, is_flaky
from torch_repro.search.planning import python_control
from torch_repro.search.runs import JudgedRun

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
    untried: Untried = field(default_factory=Untried)
    question: Question | None = None


def when_shown(case: Case, evidence: Evidence) -> Decision:
    newest = evidence.runs[evidence.having(*JUDGED)[-1]]
    verdict = BY_NEWEST[newest.outcome]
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
    notes += _about_release_branches(case, evidence, before)
    if is_flaky(evidence):
        failing = [run for run in evidence.runs.values() if run.failures]
        failures, ran = sum(one.failures for one in failing), sum(one.ran for one in failing)
        notes.insert(0, f"Flaky: it failed in {failures} of {ran} attempts on the failing builds.")
    notes += _pythons_differ(evidence)
    if verdict == "fixed":
        notes += _other_python(case, evidence, newest)
    untried = Untried(introduced=_between(case, before), gone=_between(case, after))
    return Decision(verdict, introduced, gone, notes=notes, untried=untried)


def when_not_shown(case: Case, evidence: Evidence, others: Sequence[Evidence] = ()) -> Decision:
    """`others` is the evidence of the bug's other scripts."""
    runs, builds = evidence.runs, first_builds.home_builds(case)
    home = [runs[version] for version in builds if version in runs]
    if not runs:
        return Decision("inconclusive")
    if len(evidence.having("cannot_run")) == len(runs):
        telling = (home or [*runs.values()])[-1]
        return Decision("cannot_run", obstacle=telling.judgement.obstacle)

    # A neighbour that is too old for the script cannot have had the failure.
    able = [run for run in home if not _is_too_old(run)]
    # The same script with an optional package is as much the reporter's as the one without.
    script = case.reading.candidates[evidence.candidate].script
    for twin in (one for one in others if case.reading.candidates[one.candidate].script == script):
        able += [
            run for build, run in twin.runs.items() if build in builds and not _is_too_old(run)
        ]
    if not able or any(run.outcome != "passes" for run in able):
        asked = (run.judgement.question for run in (*able, *runs.values()))
        return Decision("inconclusive", question=next(filter(None, asked), "failure"))
    if any(
        repro.obstacle and repro.obstacle.kind in {"hardware", "package"}
        for repro in case.repros.values()
    ):
        note = "Another of the report's scripts could not run."
        return Decision("inconclusive", notes=[note], question="whole_script")
    if not case.options.versions and (other_build := _not_the_reporters_build(case, builds)):
        return Decision("inconclusive", notes=[other_build], question="version")
    notes = _other_python(case, evidence, able[-1])
    if notes and not case.options.python:
        return Decision("inconclusive", notes=notes, question="version")
    unmet = case.reading.candidates[evidence.candidate].unmet_condition
    if system := SYSTEMS.get(case.reading.reporter.os or ""):
        unmet = f"The report is from {system}; this is Linux."
    if unmet:
        return Decision("inconclusive", notes=[*notes, unmet], question="conditions")
    reported = first_builds.reported_version(case)
    if reported and reported.is_prerelease and reported.public not in runs:
        notes.append("The reporter's own build is no release, and was not run.")
    return Decision("not_reproduced", notes=notes)


def _is_too_old(run: JudgedRun) -> bool:
    return bool(run.judgement.obstacle and run.judgement.obstacle.kind == "missing_api")


def _not_the_reporters_build(case: Case, home: Sequence[str]) -> str | None:
    reported = first_builds.reported_version(case)
    if first_builds.below_floor(case):
        return "The reporter's build is older than any that was run."
    if reported and reported > Version(home[-1]):
        return "The reporter's build is newer than any that was run."
    return None


def _other_python(case: Case, evidence: Evidence, run: JudgedRun) -> list[str]:
    """It matters where Dynamo reads the script's bytecode."""
    reported, used = case.reading.reporter.python, run.attempt.python
    if case.reading.candidates[evidence.candidate].compiles and reported not in (None, used):
        return [f"The report is from Python {reported}, and the script passed on {used}."]
    return []


def _pythons_differ(evidence: Evidence) -> list[str]:
    if len({run.attempt.python for run in evidence.runs.values() if run.measurement}) > 1:
        return ["The builds were measured on different Pythons, which may be part of the change."]
    return []


def _between(case: Case, boundary: Boundary) -> int:
    """Between two releases only releases count, and between two nightlies only nightlies."""
    if boundary.first_no is None:
        return 0
    low, high = sorted(map(case.axis.build, (boundary.last_yes, boundary.first_no)))
    inside = [build for build in map(case.axis.build, case.builds) if low < build < high]
    if low.is_nightly == high.is_nightly:
        inside = [build for build in inside if build.is_nightly == low.is_nightly]
    return len(inside)


def _about_release_branches(case: Case, evidence: Evidence, came: Boundary) -> list[str]:
    if leaves_main(case, came):
        return [
            f"{came.first_no} comes from a release branch, and no nightly before {came.last_yes} "
            "was seen to pass, so on `main` the failure may be older than that release."
        ]
    first, last = map(case.axis.build, (came.last_yes, evidence.having("same_failure")[-1]))
    passed_over = [one for one in evidence.having("passes") if first < case.axis.build(one) < last]
    if not passed_over:
        return []
    return [
        f"{passed_over[-1]} passes, but builds on both sides of it fail, so it is not counted as "
        "the last good one: a fix or a revert may have reached only its release branch."
    ]


def _doubt(case: Case, evidence: Evidence, boundary: Boundary) -> str | None:
    """Why a range must be withheld."""
    if boundary.first_no is None:
        return None
    without = evidence.runs[boundary.first_no]
    if is_flaky(evidence) and without.ran < attempts_to_pass(case, evidence):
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
