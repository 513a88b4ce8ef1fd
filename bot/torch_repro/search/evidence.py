"""Judges all attempts of one script, and sums them up for each build."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from torch_repro.checks.judge import judge, runs_for
from torch_repro.checks.model import Confirmed, JudgeInput, Judgement, cannot_run
from torch_repro.model.axis import Build
from torch_repro.model.case import Case, History, Probe
from torch_repro.model.finding import Obstacle, Outcome
from torch_repro.search.baselines import compared
from torch_repro.search.first_builds import home_builds
from torch_repro.search.runs import JudgedRun, sum_up

# Each end of a range is run again, with another seed, before it is published.
STEADY = 2
# For scripts that no seed makes repeatable. A coin toss passes five times in 3% of cases.
UNSEEDABLE = 5
# Past this many attempts a build, a range is withheld.
MOST_ATTEMPTS = 20
# The accepted chance that a build has the failure and passes every attempt.
MISS = 0.01

UNSEEDED = re.compile(
    r"urandom|secrets|SystemRandom|uuid|getpid|time\.time|time_ns|[Tt]hread(?:ing|Pool)"
    r"|multiprocessing|num_workers|default_rng\(\)|Random\(\)|\.seed\(\)"
)


@dataclass(frozen=True)
class Evidence:
    candidate: int
    # Oldest build first.
    runs: dict[str, JudgedRun]
    judgements: dict[Probe, Judgement]
    # The attempt that a comparison of two builds waits for.
    next_sample: Probe | None = None

    def having(self, *outcomes: Outcome) -> list[str]:
        return [version for version, one in self.runs.items() if one.outcome in outcomes]


def evidence_of(case: Case, history: History, candidate: int) -> Evidence:
    own = (one for one in history if one.candidate == candidate and one.mode == "as_written")
    own = (one for one in own if one.against is None)
    probes = sorted(
        filter(case.includes, own), key=lambda probe: (_place(case, probe), probe.repeat)
    )
    plain = {probe: judge_probe(case, history, probe, Confirmed()) for probe in probes}
    confirmed = confirmed_by(plain.values()) or _seen_on_reporters_build(case, history, plain)
    judgements = plain
    if confirmed:
        judgements = {probe: judge_probe(case, history, probe, confirmed) for probe in probes}
    judgements = _without_too_old_builds(case, judgements)
    by_build: dict[str, dict[Probe, Judgement]] = {}
    for probe in (probe for probe in probes if probe.python is None):
        by_build.setdefault(case.build_of(probe), {})[probe] = judgements[probe]
    runs = {build: sum_up(made, history) for build, made in by_build.items()}
    if confirmed:
        return Evidence(candidate, runs, judgements)
    judge_alone = partial(judge_probe, case, history, confirmed=confirmed)
    found = compared(case, history, candidate, runs, judge_alone)
    return Evidence(candidate, found.runs, judgements, found.wanted)


def _place(case: Case, probe: Probe) -> Build:
    return case.axis.build(case.build_of(probe))


def judge_probe(
    case: Case,
    history: History,
    probe: Probe,
    confirmed: Confirmed,
    anchoring: bool = False,
    passes_elsewhere: bool = False,
) -> Judgement:
    attempt, repro = history[probe], case.reading.candidates[probe.candidate]
    if attempt.observation is None:
        assert attempt.obstacle
        return cannot_run(attempt.obstacle)
    twins = (replace(probe, mode="eager", repeat=repeat) for repeat in (0, 1))
    eager = tuple(history[twin].observation for twin in twins if twin in history)
    elsewhere = repro.devices.moved_to_cpu or case.reading.reporter.device not in {
        None,
        case.device,
    }
    seen = attempt.observation
    if probe.repeat and not runs_for(case.claim, repro).one_seed and not case.claim.may_mean_values:
        # It has another seed than the eager runs, and the first attempt was compared with them.
        seen = seen.but(prints=())
    given = JudgeInput(repro, case.claim, seen, eager, confirmed, anchoring, elsewhere)
    return judge(replace(given, passes_elsewhere=passes_elsewhere or bool(confirmed)))


def confirmed_by(judgements: Iterable[Judgement]) -> Confirmed:
    same = [judgement for judgement in judgements if judgement.outcome == "same_failure"]
    # Output is the weakest evidence, and counts only where there is no other.
    same = [judgement for judgement in same if judgement.symptom != "wrong_output"] or same
    return Confirmed(
        frozenset(judgement.symptom for judgement in same if judgement.symptom),
        frozenset().union(*(judgement.signatures for judgement in same)),
        frozenset().union(*(judgement.bystanders for judgement in same)),
    )


def _seen_on_reporters_build(
    case: Case, history: History, plain: dict[Probe, Judgement]
) -> Confirmed:
    """Where nothing is quoted, the failure is what the reporter's own build shows.

    An error on some other build proves nothing: old builds fail for many reasons.
    """
    home = home_builds(case)
    for probe in reversed([probe for probe in plain if case.build_of(probe) in home]):
        passes = any(one.outcome == "passes" for one in plain.values())
        judgement = judge_probe(case, history, probe, Confirmed(), True, passes)
        # A missing name is a proposal or a typo, unless an older build had it.
        once_worked = any(
            _place(case, other) < _place(case, probe)
            and plain[other].outcome in {"passes", "inconclusive"}
            for other in plain
        )
        if (confirmed := confirmed_by([judgement])) and (once_worked or not judgement.missing_api):
            return confirmed
    return Confirmed()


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


def is_unseedable(case: Case, candidate: int) -> bool:
    repro, claim = case.reading.candidates[candidate], case.claim
    return bool(claim.crash_signal or claim.wording.intermittent or UNSEEDED.search(repro.script))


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
