"""Judges each build of a complaint about speed or memory against one older build, its baseline."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from torch_repro.checks.judgement import Judgement
from torch_repro.checks.measures import quantities
from torch_repro.checks.specs import measure_for
from torch_repro.checks.statistics import Sample, compare, judgement_of, measurement_of
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Case, History, Probe
from torch_repro.search import first_builds
from torch_repro.search.runs import JudgedRun

# Where a report says only that it became worse: how many release lines to go back.
LINES_BACK = 3


def sample_of(case: Case, candidate: int, attempt: Attempt) -> Sample:
    script, seen = case.reading.candidates[candidate].script, attempt.observation
    return quantities(seen, script, measure_for(case.claim)) if seen else {}


def compared(
    case: Case, history: History, candidate: int, runs: dict[str, JudgedRun]
) -> tuple[dict[str, JudgedRun], list[Probe]]:
    """Also the next attempt. There is never more than one, since each must run alone."""
    able = [build for build, run in runs.items() if run.judgement.measures]
    if not able:
        return runs, []
    runs = runs | {build: _with_own_measurement(runs[build]) for build in able}
    named = _named_baselines(case)
    choices = named or _guessed_baselines(case)
    baseline = next((one for one in choices if one in able or one not in runs), None)
    if baseline not in runs:
        return runs, [case.probe(candidate, baseline)] if baseline else []
    assert baseline

    def turn(build: str, is_baseline: bool, number: int) -> Probe:
        own, other = (baseline, build) if is_baseline else (build, baseline)
        return replace(case.probe(candidate, own, number), against=other)

    def sample(build: str, is_baseline: bool, number: int) -> Sample | None:
        probe = turn(build, is_baseline, number)
        return sample_of(case, candidate, history[probe]) if probe in history else None

    wanted, newer = [], [one for one in able if case.axis.build(one) > case.axis.build(baseline)]
    for build in newer:
        found, run = compare(partial(sample, build), baseline, case.smallest_change), runs[build]
        wanted += [turn(build, *found.next_turn)] if found.next_turn else []
        judgement = judgement_of(found, run.judgement.symptom, case.smallest_change)
        measurement = found.measurement or run.measurement
        count = measurement.samples if measurement else 1
        failures = count if judgement.outcome == "same_failure" else 0
        runs[build] = JudgedRun(
            run.probe, run.attempt, judgement, count, count, failures, measurement
        )
    runs |= _against_reporters_builds(case, {build: runs[build] for build in newer}, bool(named))
    if done := [build for build in newer if _ratio(runs[build])]:
        runs[baseline] = _as_baseline(runs, baseline, done[0], partial(sample, done[0], True))
    return runs, wanted[:1]


def _against_reporters_builds(
    case: Case, runs: dict[str, JudgedRun], is_named: bool
) -> dict[str, JudgedRun]:
    """Only the reporter's builds can show the reported change, and only a clear drop ends it."""
    home = [run for build, run in runs.items() if build in first_builds.home_builds(case)]
    shown = [_ratio(run) for run in home if run.outcome == "same_failure"]

    def in_context(run: JudgedRun) -> Judgement:
        judgement = run.judgement
        if run.outcome == "same_failure" and not shown:
            return replace(judgement, outcome="other_failure")
        is_close = shown and _ratio(run) ** 2 > min(shown)
        if run.outcome == "passes" and (is_close or not (shown or is_named)):
            return replace(judgement, outcome="inconclusive", question="better_version")
        return judgement

    return {build: replace(run, judgement=in_context(run)) for build, run in runs.items()}


def _as_baseline(
    runs: dict[str, JudgedRun], baseline: str, other: str, sample: Callable[[int], Sample | None]
) -> JudgedRun:
    run, like = runs[baseline], runs[other].measurement
    assert like
    samples = list(filter(None, map(sample, range(like.samples))))
    quantity = next(
        one for one in samples[0] if (one.kind, one.line) == (like.kind, like.line or 0)
    )
    judgement = Judgement("passes", "the baseline", symptom=run.judgement.symptom)
    return replace(run, judgement=judgement, measurement=measurement_of(samples, quantity))


def _with_own_measurement(run: JudgedRun) -> JudgedRun:
    return replace(run, measurement=measurement_of([run.judgement.measures]))


def _ratio(run: JudgedRun) -> float:
    return run.measurement.ratio.estimate if run.measurement and run.measurement.ratio else 0


def _named_baselines(case: Case) -> list[str]:
    """The first that can run the script is taken."""
    options, home = case.options, first_builds.home_builds(case)
    if options.good:
        return list(filter(None, [case.axis.resolve(options.good, list(case.builds))]))
    if options.versions and (home[1:] or not options.bisect):
        return first_builds.named_builds(case)[:-1]
    return [one for one in first_builds.said_to_work(case) if _is_before(case, one, home)]


def _guessed_baselines(case: Case) -> list[str]:
    home, heads = first_builds.home_builds(case), case.axis.line_heads(first_builds.in_range(case))
    older = [head for head in heads if _is_before(case, head, home[:1])]
    return older[-LINES_BACK:] if case.claim.regression and case.options.bisect else []


def _is_before(case: Case, build: str, others: list[str]) -> bool:
    return any(case.axis.build(build) < case.axis.build(other) for other in others)
