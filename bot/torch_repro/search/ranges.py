"""The ranges that the runs support, and the notes that qualify them."""

from dataclasses import dataclass, field

from torch_repro.checks.specs import STRESS
from torch_repro.model.case import Case
from torch_repro.model.finding import Gone, Introduced, Untried
from torch_repro.search.bisection import Boundary
from torch_repro.search.boundaries import came_in, leaves_main, went_away
from torch_repro.search.evidence import Evidence
from torch_repro.search.planning import python_control
from torch_repro.search.repeats import TOO_RARE, is_firm
from torch_repro.search.runs import MOST_ATTEMPTS

CONDITIONS = {"stressed": STRESS, "bare": "with less of the bot loaded"}


@dataclass(frozen=True)
class Ranges:
    introduced: Introduced | None = None
    gone: Gone | None = None
    untried: Untried = field(default_factory=Untried)
    notes: tuple[str, ...] = ()


def ranges_of(case: Case, evidence: Evidence) -> Ranges:
    if not evidence.having("same_failure"):
        return Ranges()
    before, after = came_in(case, evidence), went_away(case, evidence)
    no_before, no_after = (_why_withheld(evidence, one) for one in (before, after))
    notes = list(dict.fromkeys(filter(None, (no_before, no_after))))
    introduced = gone = None
    if before.first_no and not no_before:
        introduced = Introduced(last_good=before.first_no, first_bad=before.last_yes)
    if after.first_no and not no_after:
        gone = Gone(last_bad=after.last_yes, first_without=after.first_no)
    notes += _about_release_branches(case, evidence, before)
    if any(run.flaky and run.probe.mode == "as_written" for run in evidence.runs.values()):
        failing = [run for run in evidence.runs.values() if run.failures]
        failures, ran = sum(run.failures for run in failing), sum(run.ran for run in failing)
        notes.insert(0, f"Flaky: it failed in {failures} of {ran} attempts on the failing builds.")
    else:
        for mode, condition in CONDITIONS.items():
            if on := ", ".join(at for at, run in evidence.runs.items() if run.probe.mode == mode):
                notes.insert(0, f"On {on} it passed at first, and failed {condition}.")
    if len({run.attempt.python for run in evidence.runs.values() if run.measurement}) > 1:
        notes.append(
            "The builds were measured on different Pythons, which may be part of the change."
        )
    untried = Untried(
        introduced=untried_between(case, before.last_yes, before.first_no),
        gone=untried_between(case, after.last_yes, after.first_no),
    )
    return Ranges(introduced, gone, untried, tuple(notes))


def untried_between(case: Case, one: str, other: str | None) -> int:
    """Between two releases only releases count, and between two nightlies only nightlies."""
    if other is None:
        return 0
    low, high = sorted(map(case.axis.build, (one, other)))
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


def _why_withheld(evidence: Evidence, boundary: Boundary) -> str | None:
    if boundary.first_no is None:
        return None
    if evidence.attempts_to_pass > MOST_ATTEMPTS:
        return f"No range is given: {TOO_RARE}."
    if not all(is_firm(evidence, end) for end in (boundary.last_yes, boundary.first_no)):
        return "No range is given, since its ends have not been repeated."
    control = python_control(evidence, boundary)
    judgement = evidence.judgements.get(control) if control else None
    if control and judgement and judgement.outcome == "passes":
        bad = evidence.runs[boundary.last_yes].attempt
        return (
            f"The failure depends on Python: {boundary.last_yes} fails on {bad.python} and passes "
            f"on {control.python}, so the pass of {boundary.first_no} marks no boundary."
        )
    return None
