"""Makes one Finding of those of a report's several bugs."""

from collections.abc import Sequence
from itertools import chain

from torch_repro.model.claim import Claim
from torch_repro.model.finding import SAW_THE_FAILURE, Alternative, Bug, Finding, Outcome
from torch_repro.model.subject import subject_ranges, subject_runs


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


def combine(findings: Sequence[Finding], claims: Sequence[Claim]) -> Finding:
    lead = findings[leading(findings)]
    quotes = {one.reported for one in findings if _failure(one)} - {None}

    def counts(finding: Finding, claim: Claim) -> bool:
        """A script that never failed is a bug only if the report says how it fails by itself."""
        is_own = bool(claim.title) and finding.reported not in quotes
        return finding is lead or bool(_failure(finding)) or is_own

    pairs = list(zip(findings, claims, strict=True))
    bugs = [(finding, claim) for finding, claim in pairs if counts(finding, claim)]
    variants = [finding for finding, claim in pairs if not counts(finding, claim)]
    others = [finding for finding, _ in bugs if finding is not lead]
    verdict = lead.verdict
    if verdict == "fixed" and not all(map(_is_gone, others)):
        verdict = "inconclusive"
    unrun = any(one.verdict == "cannot_run" for one in variants)
    if verdict == "not_reproduced" and (unrun or any(one.verdict != verdict for one in others)):
        verdict = "inconclusive"
    alternatives = (
        Alternative(script=one.script, outcomes=_outcomes(one))
        for one in variants
        if one.script and one.runs
    )
    update = {
        "verdict": verdict,
        "question": lead.question if verdict == lead.verdict else "whole_script",
        "alternatives": (*lead.alternatives, *alternatives),
        "bugs": tuple(_bug(at, *pair) for at, pair in enumerate(bugs, 1)) if others else (),
    }
    return lead.model_copy(update=update)


def _is_gone(finding: Finding) -> bool:
    passes = not _failure(finding) and [run.outcome for run in finding.runs[-1:]] == ["passes"]
    return finding.verdict == "fixed" or passes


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
