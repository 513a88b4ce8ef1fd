"""Makes the Finding from the attempts so far."""

from dataclasses import replace
from typing import Any

from torch_repro.checks.excerpts import excerpt
from torch_repro.model.axis import TORCH
from torch_repro.model.case import Case, History
from torch_repro.model.finding import Alternative, Finding, Library, PythonSplit, Run
from torch_repro.model.options import Device
from torch_repro.search import first_builds
from torch_repro.search.bugs import combine, leading
from torch_repro.search.claim_words import claimed_symptom, looked_for, reported_words
from torch_repro.search.evidence import Evidence
from torch_repro.search.library_builds import searched_case
from torch_repro.search.planning import python_check, showing, weigh_all
from torch_repro.search.runs import JudgedRun, sum_up
from torch_repro.search.unseen_errors import unless_unseen
from torch_repro.search.verdicts import Decision, when_not_shown, when_shown
from torch_repro.source.replacements import replacements


def conclude(case: Case, history: History) -> Finding:
    """For a search of torch alone. `library_findings.conclude` also weighs the libraries."""
    findings = [conclude_bug(one, history) for one in case.for_each_bug()]
    return unless_unseen(combine(findings, case.reading.claims), case, history)


def leading_case(case: Case, history: History) -> Case:
    """The case of the bug that the Finding is about, on the axis that was searched."""
    cases = searched_case(case).for_each_bug()
    return cases[leading([conclude_bug(one, history) for one in cases]) if cases[1:] else 0]


def conclude_bug(case: Case, history: History) -> Finding:
    candidates, claim, unread = case.repros, case.claim, case.reading.unread_gists
    if not candidates:
        return Finding(verdict="no_repro", options=case.options, unread_gists=unread)
    weighed, split = weigh_all(case, history), None
    if evidence := showing(weighed):
        decision = when_shown(case, evidence)
        if decision.verdict == "fixed":
            decision, evidence, split = _on_newest_python(case, history, evidence, decision)
    elif obstacle := candidates[min(candidates)].obstacle:
        # Another script may be a control, whose passing says nothing about this one.
        evidence = Evidence(min(candidates), {}, {})
        decision = Decision("cannot_run", obstacle=obstacle)
    else:
        evidence = weighed[0]
        decision = when_not_shown(case, evidence, weighed[1:])

    repro, runs = candidates[evidence.candidate], evidence.runs
    shown = [runs[version].judgement for version in evidence.having("same_failure")]
    symptom = shown[-1].symptom if shown else claimed_symptom(claim)
    newest = first_builds.newest_builds(case)
    added = sorted({name for run in runs.values() for name in run.attempt.added_packages})
    return Finding(
        verdict=decision.verdict,
        script=repro.script,
        repairs=(
            *repro.repairs,
            *(f"installed {name}, which torch imports" for name in added),
            *_replaced(evidence),
        ),
        runs=tuple(
            run_of(case.device, case.probe(0, build).version, one) for build, one in runs.items()
        ),
        **_ranges(case, decision),
        files=repro.files,
        env=repro.env,
        processes=repro.processes,
        packages=(*repro.packages, *added),
        script_url=repro.url,
        moved_to_cpu=repro.moved_to_cpu,
        alternatives=tuple(
            Alternative(
                script=candidates[other.candidate].script,
                outcomes={version: one.outcome for version, one in other.runs.items()},
            )
            for other in weighed
            if other.candidate != evidence.candidate and other.runs
        ),
        reported=reported_words(claim, symptom, evidence),
        reported_torch=case.reading.reporter.torch,
        symptom=symptom,
        looked_for=looked_for(claim, repro),
        question=decision.question,
        python_split=split,
        unread_gists=unread,
        obstacle=decision.obstacle,
        latest_tried=any(version in runs for version in newest),
        untested=tuple(_untested(case)),
        notes=tuple(decision.notes),
        options=case.options,
    )


def _ranges(case: Case, decision: Decision) -> dict[str, Any]:
    """Those at the top of a Finding are always torch's."""
    ranges: dict[str, Any] = {
        "introduced": decision.introduced,
        "gone": decision.gone,
        "untried": decision.untried,
    }
    if case.axis == TORCH:
        return ranges
    return {"library": Library(name=case.axis.subject, torch=case.held[TORCH.subject], **ranges)}


def _on_newest_python(
    case: Case, history: History, evidence: Evidence, fixed: Decision
) -> tuple[Decision, Evidence, PythonSplit | None]:
    """What the run on the newest Python makes of a "fixed"."""
    probe = python_check(case, evidence)
    if probe is None:
        return fixed, evidence, None
    if probe not in history:
        note = "It has not been tried on the newest Python yet."
        return replace(fixed, notes=[*fixed.notes, note]), evidence, None
    build, run = case.build_of(probe), sum_up({probe: evidence.judgements[probe]}, history)
    passes_on, fails_on = evidence.runs[build].attempt.python, run.attempt.python
    is_same = run.outcome == "same_failure"
    if not (is_same or run.outcome == "other_failure") or not (passes_on and fails_on):
        return fixed, evidence, None
    split = PythonSplit(
        torch=probe.version, passes_on=passes_on, fails_on=fails_on, same_failure=is_same
    )
    if not is_same:
        return fixed, evidence, split
    evidence = replace(evidence, runs={**evidence.runs, build: run})
    return replace(fixed, verdict="reproduced", gone=None), evidence, split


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
        "libraries": attempt.libraries,
        "gpu": attempt.gpu,
        "cuda_variant": attempt.cuda_variant,
        "symptom": judgement.symptom,
        "measurement": judged_run.measurement,
    }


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


def _untested(case: Case) -> list[str]:
    if first_builds.below_floor(case):
        return [f"{first_builds.reported_version(case)}: older than the oldest build searched"]
    return []
