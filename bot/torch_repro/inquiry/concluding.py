"""Makes the Finding from the attempts so far."""

from typing import Any

from torch_repro.claim import Claim
from torch_repro.finding import Alternative, Finding, Run, Symptom
from torch_repro.inquiry import first_builds
from torch_repro.inquiry.evidence import Evidence, JudgedRun
from torch_repro.inquiry.judge.excerpts import excerpt
from torch_repro.inquiry.judge.failures import from_quote
from torch_repro.inquiry.judge.messages import likeness
from torch_repro.inquiry.model import Case, History
from torch_repro.inquiry.planning import showing, weigh_all
from torch_repro.inquiry.verdicts import Decision, when_not_shown, when_shown
from torch_repro.options import Device


def conclude(case: Case, history: History) -> Finding:
    candidates, claim = case.repros, case.claim
    if not candidates:
        return Finding(verdict="no_repro", options=case.options)
    weighed = weigh_all(case, history)
    if evidence := showing(weighed):
        decision = when_shown(case, evidence)
    elif obstacle := candidates[min(candidates)].obstacle:
        # Another script may be a control, whose passing says nothing about this one.
        evidence = Evidence(min(candidates), {}, {})
        decision = Decision("cannot_run", obstacle=obstacle)
    else:
        evidence = weighed[0]
        decision = when_not_shown(case, evidence)

    repro, runs = candidates[evidence.candidate], evidence.runs
    shown = [runs[version].judgement for version in evidence.having("same_failure")]
    symptom = shown[-1].symptom if shown else _symptom(claim)
    newest = first_builds.newest_builds(case)
    return Finding(
        verdict=decision.verdict,
        script=repro.script,
        repairs=repro.repairs,
        runs=tuple(run_of(case.device, version, one) for version, one in runs.items()),
        introduced=decision.introduced,
        gone=decision.gone,
        files=repro.files,
        env=repro.env,
        processes=repro.processes,
        packages=repro.packages,
        script_url=repro.url,
        moved_to_cpu=repro.moved_to_cpu,
        alternatives=tuple(
            Alternative(
                script=candidates[other.candidate].script,
                outcomes={version: one.outcome for version, one in other.runs.items()},
            )
            for other in weighed
            if other is not evidence and other.runs
        ),
        reported=_reported(claim, symptom, evidence),
        reported_torch=case.reading.reporter.torch,
        symptom=symptom,
        obstacle=decision.obstacle,
        latest_tried=any(version in runs for version in newest),
        untested=tuple(_untested(case)),
        notes=tuple(decision.notes),
        options=case.options,
    )


def run_of(device: Device, version: str, judged_run: JudgedRun) -> Run:
    return Run(torch=version, device=device, **run_facts(judged_run))


def run_facts(judged_run: JudgedRun) -> dict[str, Any]:
    """The fields of a run that do not say where it was made."""
    attempt, judgement = judged_run.attempt, judged_run.judgement
    seen = attempt.observation
    return {
        "python": attempt.python,
        "outcome": judgement.outcome,
        "attempts": max(judged_run.ran, 1),
        "failures": judged_run.failures,
        "reworded": judgement.reworded,
        "summary": judgement.summary,
        "traceback": judgement.traceback,
        "stdout": excerpt(seen.stdout) if seen else "",
        "stderr": excerpt(seen.stderr) if seen and not judgement.traceback else "",
        "obstacle": judgement.obstacle,
        "commit": attempt.commit,
        "symptom": judgement.symptom,
    }


def _quotes(claim: Claim) -> dict[Symptom, list[str]]:
    """For each symptom that the report claims, its words for it."""
    claimed: dict[Symptom, tuple[object, list[str]]] = {
        "exception": (claim.errors, [from_quote(error).summary for error in claim.errors]),
        "crash": (claim.crash_signal, [claim.crash_signal or ""]),
        "hang": (claim.hangs, []),
        "graph_break": (claim.graph_break, [*claim.graph_break_reasons]),
        "warning": (claim.warnings, [*claim.warnings]),
        "wrong_output": (claim.wrong_result, [*claim.outputs]),
    }
    return {symptom: quotes for symptom, (made, quotes) in claimed.items() if made}


def _symptom(claim: Claim) -> Symptom | None:
    return next(iter(_quotes(claim)), None)


def _reported(claim: Claim, symptom: Symptom | None, evidence: Evidence) -> str | None:
    quotes = _quotes(claim)
    options = (quotes.get(symptom) if symptom else None) or quotes.get("exception", [])
    seen = [evidence.runs[one].judgement.summary for one in evidence.having("same_failure")]

    def closeness(quote: str) -> float:
        return max((likeness(quote, summary) for summary in seen), default=0)

    return max(options, key=closeness, default=None)


def _untested(case: Case) -> list[str]:
    if first_builds.below_floor(case):
        return [f"{first_builds.reported_version(case)}: older than the oldest build searched"]
    return []
