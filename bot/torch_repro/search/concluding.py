"""Makes the Finding from the attempts so far: that of each bug, and then one of them all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from torch_repro.checks.failures import from_quote
from torch_repro.checks.picks import picks_for
from torch_repro.checks.specs import measure_for
from torch_repro.model.axis import TORCH
from torch_repro.model.case import Case, History
from torch_repro.model.claim import Claim, QuietSymptom
from torch_repro.model.finding import (
    SAW_THE_FAILURE,
    Alternative,
    Bug,
    Finding,
    Library,
    Outcome,
    PythonSplit,
    Symptom,
)
from torch_repro.model.options import Device
from torch_repro.model.subject import subject_ranges, subject_runs
from torch_repro.search import first_builds
from torch_repro.search.changes import changes_of, with_question
from torch_repro.search.controls import with_controls
from torch_repro.search.dependencies import latest_release, notes_on_versions, reported_release
from torch_repro.search.evidence import Evidence, evidence_of
from torch_repro.search.known_failure import known_failure
from torch_repro.search.planning import evidence_by_script, python_check
from torch_repro.search.ranges import Ranges, ranges_of
from torch_repro.search.runs import run_of, sum_up
from torch_repro.search.verdicts import (
    ABOUT_A_REPORT,
    Facts,
    doubted,
    other_python,
    with_verdict,
)
from torch_repro.source.messages import likeness, says_the_same
from torch_repro.source.replacements import replacements

QUIET: dict[QuietSymptom | None, Symptom] = {
    QuietSymptom.MISSING_ERROR: "missing_error",
    QuietSymptom.RECOMPILATION: "recompilation",
    QuietSymptom.GRAPHS: "graph_break",
    QuietSymptom.MEMORY: "memory",
    QuietSymptom.LEAK: "memory",
    QuietSymptom.SPEED: "slowdown",
}
COMPARED = {
    "time": "a longer time than on an older build",
    "memory": "a higher peak than on an older build",
}


def conclude_bug(case: Case, history: History) -> Finding:
    if not case.repros:
        return Finding(
            verdict="no_repro", options=case.options, unread_gists=case.reading.unread_gists
        )
    scripts, failure = evidence_by_script(case, history), known_failure(case, history)
    # Where the first script cannot run, another may be a control, whose passing says nothing.
    evidence = failure.evidence if failure else evidence_of(case, {}, min(case.repros))
    others = [one for one in scripts if one.candidate != evidence.candidate]
    ranges, evidence, split = _with_newest_python(
        case, history, evidence, ranges_of(case, evidence)
    )
    alternatives = (
        Alternative(
            script=case.repros[other.candidate].script,
            outcomes={version: one.outcome for version, one in other.runs.items()},
        )
        for other in others
        if other.runs
    )
    finding = _described(case, evidence, ranges).but(
        python_split=split,
        alternatives=tuple(alternatives),
        changes=changes_of(evidence, ranges),
    )
    facts = Facts(case, history, [evidence, *others])
    finding = with_verdict(with_controls(finding, case, history), facts)
    return with_question(finding, case).with_notes(
        *_notes_on_pass(finding, case, evidence), *notes_on_versions(case, evidence)
    )


def _described(case: Case, evidence: Evidence, ranges: Ranges) -> Finding:
    repro, runs, quotes = (
        case.repros[evidence.candidate],
        evidence.runs,
        _quotes_by_symptom(case.claim),
    )
    shown = [runs[version].judgement for version in evidence.having("same_failure")]
    symptom = shown[-1].symptom if shown else next(iter(quotes), None)
    added = sorted({name for run in runs.values() for name in run.attempt.added_packages})
    is_too_old, reported = first_builds.below_floor(case), first_builds.reported_version(case)

    ran = [run.attempt for run in runs.values() if run.attempt.observation]
    # A script that picks its own device may have left the GPU alone.
    device: Device = "cpu" if ran and not any(attempt.gpu for attempt in ran) else case.device

    def closeness(quote: str) -> float:
        return max((likeness(quote, one.summary) for one in shown), default=0)

    return Finding(
        verdict="inconclusive",
        script=repro.script,
        repairs=(
            *repro.repairs,
            *(f"installed {name}, which torch imports" for name in added),
            *_replaced(evidence),
        ),
        runs=tuple(
            run_of(device, case.probe(0, build).version, one) for build, one in runs.items()
        ),
        **_on_axis(case, ranges),
        files=repro.files,
        env=repro.env,
        processes=repro.processes,
        packages=(*repro.packages, *added),
        script_url=repro.url,
        moved_to_cpu=repro.devices.moved_to_cpu,
        reported=max(
            quotes.get(symptom or "exception") or quotes.get("exception", []),
            key=closeness,
            default=None,
        ),
        reported_torch=case.reading.reporter.torch,
        symptom=symptom,
        looked_for=_looked_for(evidence),
        names_failure=bool(
            quotes or case.claim.names_failure or case.claim.quiet or repro.role.said_to_fail
        ),
        unread_gists=case.reading.unread_gists,
        latest_tried=any(version in runs for version in first_builds.newest_builds(case)),
        untested=(f"{reported}: older than the oldest build searched",) * is_too_old,
        notes=ranges.notes,
        options=case.options,
    )


def _quotes_by_symptom(claim: Claim) -> dict[Symptom, Sequence[str]]:
    """For each symptom that the report claims, its words for it."""
    claimed: list[tuple[object, Symptom, Sequence[str]]] = [
        (claim.errors, "exception", [from_quote(error).summary for error in claim.errors]),
        (claim.crash_signal, "crash", [claim.crash_signal or ""]),
        (claim.hangs, "hang", ()),
        (claim.graph_break, "graph_break", claim.graph_break.reasons if claim.graph_break else ()),
        (claim.warnings, "warning", claim.warnings),
        (claim.wrong_result, "wrong_output", claim.outputs),
        (claim.quiet in QUIET, QUIET.get(claim.quiet, "exception"), claim.recompile_reasons),
    ]
    return {symptom: quotes for is_claimed, symptom, quotes in claimed if is_claimed}


def _looked_for(evidence: Evidence) -> str:
    claim, repro = evidence.case.claim, evidence.case.repros[evidence.candidate]
    if evidence.complaint:
        return evidence.complaint.words
    kinds = (*picks_for(claim, repro), COMPARED.get(measure_for(claim) or ""))
    return ", or ".join(filter(None, kinds)) or "no failure that a run can show"


def _on_axis(case: Case, ranges: Ranges) -> dict[str, Any]:
    """The ranges at the top of a Finding are always torch's."""
    keys: dict[str, Any] = {
        "introduced": ranges.introduced,
        "gone": ranges.gone,
        "untried": ranges.untried,
    }
    if case.axis == TORCH:
        return keys
    name = case.axis.subject
    keys |= {"reported": reported_release(case, name), "latest": latest_release(case, name)}
    return {"library": Library(name=name, torch=case.held[TORCH.subject], **keys)}


def _with_newest_python(
    case: Case, history: History, evidence: Evidence, ranges: Ranges
) -> tuple[Ranges, Evidence, PythonSplit | None]:
    """If the newest build fails on the newest Python, that run speaks for it."""
    probe = python_check(case, evidence) if ranges.gone else None
    if probe is None:
        return ranges, evidence, None
    if probe not in history:
        note = "It has not been tried on the newest Python yet."
        return replace(ranges, notes=(*ranges.notes, note)), evidence, None
    build, run = case.build_of(probe), sum_up({probe: evidence.judgements[probe]}, history)
    passes_on, fails_on = evidence.runs[build].attempt.python, run.attempt.python
    is_same = run.outcome == "same_failure"
    if not (is_same or run.outcome == "other_failure") or not (passes_on and fails_on):
        return ranges, evidence, None
    split = PythonSplit(
        torch=probe.version, passes_on=passes_on, fails_on=fails_on, same_failure=is_same
    )
    if is_same:
        ranges, evidence = (
            replace(ranges, gone=None),
            replace(evidence, runs=evidence.runs | {build: run}),
        )
    return ranges, evidence, split


def _notes_on_pass(finding: Finding, case: Case, evidence: Evidence) -> Iterator[str]:
    if finding.verdict not in ("fixed", "not_reproduced"):
        return
    if note := other_python(case, evidence, evidence.runs[evidence.having("passes")[-1]]):
        yield note


def _replaced(evidence: Evidence) -> list[str]:
    builds: dict[str, list[str]] = {}
    for build, run in evidence.runs.items():
        for name in run.attempt.observation.replaced if run.attempt.observation else ():
            builds.setdefault(name, []).append(build)
    return [
        f"on {', '.join(lacking)}, {replacement.repair}"
        for replacement in replacements()
        if (lacking := builds.get(replacement.name))
    ]


def leading(findings: Sequence[Finding]) -> int:
    """The bug that decides the verdict: the one that is least fixed, or else the first."""
    seen = (
        at
        for verdict in SAW_THE_FAILURE
        for at, one in enumerate(findings)
        if one.verdict == verdict
    )
    failing = (at for at, one in enumerate(findings) if _failure(one))
    return next(chain(seen, failing), 0)


def combine(findings: Sequence[Finding], first: int, facts: Facts) -> Finding:
    lead, claims = findings[first], facts.case.reading.claims
    seen = [run.summary for one in findings for run in one.runs if run.outcome == "same_failure"]
    quotes = {one.reported for one in findings if _failure(one)} - {None}

    def counts(finding: Finding, claim: Claim) -> bool:
        """A script that never failed is a bug only if the report says how it fails by itself."""
        said = (from_quote(one).summary for one in claim.errors[:1])
        shown = [run.summary for run in finding.runs if run.outcome == "other_failure"]
        is_gone = all(run.outcome != "other_failure" for run in finding.runs[-1:])
        # It quotes the failure that another script showed, or it had that and has lost it.
        is_the_same = any(
            says_the_same(one, other) for one in (*said, *shown * is_gone) for other in seen
        )
        is_own = bool(claim.title) and finding.reported not in quotes and not is_the_same
        return finding is lead or bool(_failure(finding)) or is_own

    pairs = list(zip(findings, claims, strict=True))
    bugs = [(finding, claim) for finding, claim in pairs if counts(finding, claim)]
    variants = [finding for finding, claim in pairs if not counts(finding, claim)]
    others = [finding for finding, _ in bugs if finding is not lead]
    alternatives = (
        Alternative(script=one.script, outcomes=_outcomes(one))
        for one in variants
        if one.script and one.runs
    )
    whole = lead.but(
        alternatives=(*lead.alternatives, *alternatives),
        bugs=tuple(_bug(at, *pair) for at, pair in enumerate(bugs, 1)) if others else (),
    )
    return doubted(whole, ABOUT_A_REPORT, replace(facts, bugs=others, variants=variants))


def _failure(finding: Finding) -> str:
    failing = [run for run in finding.runs if run.outcome == "same_failure"]
    return (failing[-1].summary or "a failure") if failing else ""


def _outcomes(finding: Finding) -> dict[str, Outcome]:
    return {build: run.outcome for build, run in subject_runs(finding)}


def _bug(number: int, finding: Finding, claim: Claim) -> Bug:
    obstacle, last = finding.obstacle, "".join(run.summary for run in finding.runs[-1:])
    introduced, gone = subject_ranges(finding)
    return Bug(
        title=claim.title or f"Script {number}",
        verdict=finding.verdict,
        script=finding.script,
        summary=_failure(finding) or (obstacle.subject if obstacle else last),
        outcomes=_outcomes(finding),
        introduced=introduced,
        gone=gone,
    )
