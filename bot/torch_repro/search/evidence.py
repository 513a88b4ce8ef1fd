"""Judges all attempts of one script, and sums them up for each build."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from torch_repro.checks.judge import judge, runs_for
from torch_repro.checks.model import Confirmed, JudgeInput, Judgement, cannot_run, confirmed_by
from torch_repro.checks.numerics import RealError, rests_on_values
from torch_repro.checks.printed import FRACTION
from torch_repro.model.attempt import Attempt
from torch_repro.model.axis import Build
from torch_repro.model.case import Case, History, Probe
from torch_repro.model.finding import JUDGED, Obstacle, Outcome
from torch_repro.search.baselines import compared
from torch_repro.search.first_builds import reporters_builds
from torch_repro.search.naming import named_by_runs
from torch_repro.search.observed import Observed
from torch_repro.search.runs import (
    STEADY,
    UNSEEDABLE,
    JudgedRun,
    is_unseedable,
    sum_up,
)

# The accepted chance that a build has the failure and passes every attempt.
MISS = 0.01
UNINITIALISED = "its result depends on memory that it allocates and never fills"


@dataclass(frozen=True)
class Evidence:
    observed: Observed
    # Oldest build first.
    runs: dict[str, JudgedRun]
    judgements: dict[Probe, Judgement]
    # The attempt that a comparison of two builds waits for.
    next_sample: Probe | None = None
    # The attempts that have to tell a failure from noise.
    unconfirmed: Sequence[Probe] = ()

    @property
    def candidate(self) -> int:
        return self.observed.candidate

    def having(self, *outcomes: Outcome) -> list[str]:
        return [version for version, one in self.runs.items() if one.outcome in outcomes]


def evidence_of(case: Case, history: History, candidate: int) -> Evidence:
    own = (one for one in history if one.candidate == candidate and one.mode == "as_written")
    own = (one for one in own if one.against is None)
    probes = sorted(
        filter(case.includes, own), key=lambda probe: (_place(case, probe), probe.repeat)
    )
    plain = {probe: judge_probe(case, history, probe, Confirmed()) for probe in probes}
    observed, confirmed, wanted = (
        Observed(case, history, candidate),
        confirmed_by(plain.values()),
        list[Probe](),
    )
    if not confirmed:
        confirmed, wanted = named_by_runs(observed, plain, partial(_input_of, case, history))
    judgements = plain
    if confirmed:
        judgements = {probe: judge_probe(case, history, probe, confirmed) for probe in probes}
    judgements = _with_eager_control(_without_too_old_builds(case, judgements))
    by_values = [
        probe
        for probe, one in judgements.items()
        if rests_on_values(one) and one.outcome == "same_failure"
    ]
    wanted += observed.unfilled(*map(case.build_of, by_values[-1:]))
    if by_values and observed.reads_uninitialised_memory:
        doubt = Judgement("inconclusive", UNINITIALISED, question="whole_script")
        judgements = {
            probe: doubt if one.outcome in JUDGED else one for probe, one in judgements.items()
        }
    by_build: dict[str, dict[Probe, Judgement]] = {}
    for probe in (probe for probe in probes if probe.python is None):
        by_build.setdefault(case.build_of(probe), {})[probe] = judgements[probe]
    runs = {build: sum_up(made, history) for build, made in by_build.items()}
    if confirmed:
        return Evidence(observed, runs, judgements, unconfirmed=wanted)
    judge_alone = partial(judge_probe, case, history, confirmed=confirmed)
    found = compared(case, history, candidate, runs, judge_alone)
    return Evidence(observed, found.runs, judgements, found.wanted, wanted)


def _place(case: Case, probe: Probe) -> Build:
    return case.axis.build(case.build_of(probe))


def judge_probe(case: Case, history: History, probe: Probe, confirmed: Confirmed) -> Judgement:
    if obstacle := history[probe].obstacle:
        return cannot_run(obstacle)
    return judge(_input_of(case, history, probe, confirmed))


def _input_of(
    case: Case, history: History, probe: Probe, confirmed: Confirmed | None = None
) -> JudgeInput:
    seen, repro, confirmed = (
        history[probe].observation,
        case.reading.candidates[probe.candidate],
        confirmed or Confirmed(),
    )
    assert seen
    controls = (replace(probe, mode="eager", repeat=repeat) for repeat in (0, 1))
    eager = tuple(history[one].observation for one in controls if one in history)
    if probe.repeat and not runs_for(case.claim, repro).one_seed:
        # It has another seed than the attempts that its output would be compared with.
        first = history.get(replace(probe, repeat=0), Attempt()).observation
        if first and "wrong_output" in confirmed.symptoms:
            seen = seen.but(prints=first.prints, stdout=first.stdout)
        elif not case.claim.may_mean_values:
            seen = seen.but(prints=())
    return JudgeInput(
        repro,
        case.claim,
        seen,
        eager,
        confirmed,
        float64=_float64_attempt(
            history, probe, shares=not any(one.is_hidden for one in confirmed.of_kind(RealError))
        ),
        at_home=probe.builds.get(case.axis.subject) in reporters_builds(case),
        other_device=repro.devices.moved_to_cpu
        or case.reading.reporter.device not in {None, case.device},
        passes_elsewhere=bool(confirmed),
    )


def _float64_attempt(history: History, probe: Probe, *, shares: bool) -> Attempt | None:
    """The build's own, or that of a build on which the script gave the very same numbers."""
    if own := history.get(replace(probe, mode="float64", repeat=0)):
        return own

    def numbers(one: Probe) -> object:
        seen = history.get(replace(one, mode="as_written"), Attempt()).observation
        text = seen and seen.stdout + (seen.uncaught.chain[0].message if seen.uncaught else "")
        return text and FRACTION.search(text) and text

    others = (
        one
        for one in history
        if shares and one.mode == "float64" and one.candidate == probe.candidate
    )
    return next(
        (history[one] for one in others if numbers(probe) and numbers(one) == numbers(probe)), None
    )


def _with_eager_control(judgements: dict[Probe, Judgement]) -> dict[Probe, Judgement]:
    """Where another error is compared with eager mode, so is the failure on an older build."""
    failing = None
    for probe, judgement in judgements.items():
        if judgement.outcome == "same_failure":
            failing = probe
        elif (
            failing
            and judgement.error
            and judgement.eager_runs
            and not judgements[failing].eager_runs
        ):
            return judgements | {failing: replace(judgements[failing], eager_runs=1)}
    return judgements


def _without_too_old_builds(
    case: Case, judgements: dict[Probe, Judgement]
) -> dict[Probe, Judgement]:
    """A build that lacks what a newer one has is too old for the script: neither good nor bad."""
    having_it = [
        _place(case, probe)
        for probe, judgement in judgements.items()
        if judgement.outcome == "same_failure"
        or not (judgement.missing_api or judgement.outcome == "cannot_run")
    ]
    excused = dict(judgements)
    for probe, judgement in judgements.items():
        too_old = having_it and _place(case, probe) < min(having_it)
        if too_old and judgement.missing_api and judgement.outcome == "other_failure":
            obstacle = Obstacle(kind="missing_api", subject=judgement.summary)
            excused[probe] = replace(judgement, outcome="cannot_run", obstacle=obstacle)
    return excused


def is_flaky(evidence: Evidence) -> bool:
    return any(judged_run.flaky for judged_run in evidence.runs.values())


def attempts_to_fail(case: Case, evidence: Evidence) -> int:
    """For a failing build: enough to tell how often it fails."""
    return UNSEEDABLE if is_flaky(evidence) or is_unseedable(case, evidence.candidate) else STEADY


def attempts_to_pass(case: Case, evidence: Evidence) -> int:
    """For a build without the failure. May be more than `MOST_ATTEMPTS`."""
    if not is_flaky(evidence):
        return attempts_to_fail(case, evidence)
    failing = [judged_run for judged_run in evidence.runs.values() if judged_run.failures]
    # Each of these builds is counted because it failed once, which flatters the rate.
    failures = sum(judged_run.failures - 1 for judged_run in failing) + 1
    rate = failures / (sum(judged_run.ran - 1 for judged_run in failing) + 2)
    return max(UNSEEDABLE, math.ceil(math.log(MISS) / math.log(1 - rate)))
