"""Judges all attempts of one script, sums them up for each build, and lists what changed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, product

from torch_repro.checks import picks, printed
from torch_repro.checks.behaviour import Behaviour, observe
from torch_repro.checks.comparison import USUAL, Difference, Noise, difference, noise_between
from torch_repro.checks.judge import judge
from torch_repro.checks.judgement import Complaint, Judgement, Observed, cannot_run
from torch_repro.checks.obstacles import lacks_api, obstacle_in
from torch_repro.checks.parts import Kind
from torch_repro.checks.specs import seed_of
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Case, History, Mode, Probe
from torch_repro.model.finding import Obstacle, Outcome
from torch_repro.search import first_builds
from torch_repro.search.baselines import compared
from torch_repro.search.runs import (
    JUDGED_MODES,
    STEADY,
    UNSEEDABLE,
    JudgedRun,
    is_unseedable,
    sum_up,
)
from torch_repro.source.traits import allocates

# The accepted chance that a build has the failure and passes every attempt.
MISS = 0.01
UNINITIALISED = "its result depends on memory that it allocates and never fills"
WAITING = Judgement("inconclusive", "its control runs were not made")

# Gives a probe's attempt. In a search it raises `NotMadeError`, and in a stage it makes it.
Attempts = Callable[[Probe], Attempt]


class NotMadeError(Exception):
    def __init__(self, probe: Probe) -> None:
        self.probe = probe


@dataclass(frozen=True)
class Pair:
    """Two builds that behave differently, with none between them that says anything."""

    before: str
    after: str
    difference: Difference


@dataclass(frozen=True)
class Evidence:
    case: Case
    history: History
    candidate: int
    complaint: Complaint | None
    noise: Noise
    judgements: dict[Probe, Judgement]
    # Oldest build first.
    runs: dict[str, JudgedRun]
    # The control runs that the judge waits for.
    wanted: Sequence[Probe] = ()

    def having(self, *outcomes: Outcome) -> list[str]:
        return [build for build, run in self.runs.items() if run.outcome in outcomes]

    def behaviour(self, build: str) -> Behaviour:
        """Of the attempt that speaks for the build."""
        found = behaviour_of(self.case, self.runs[build].probe, self.runs[build].attempt)
        assert found
        return found

    @cached_property
    def changes(self) -> list[Pair]:
        """No claim can hide one. A build that hit the time limit has a behaviour too."""
        ran = [
            build
            for build, run in self.runs.items()
            if run.outcome != "cannot_run" or (run.attempt.observation and self._is_stalled(build))
        ]
        found = (Pair(*ends, self.between(*ends)) for ends in pairwise(ran))
        return [pair for pair in found if pair.difference]

    def _is_stalled(self, build: str) -> bool:
        repro = self.case.reading.candidates[self.candidate]
        return self.behaviour(build).is_stalled and not obstacle_in(self.behaviour(build), repro)

    @property
    def kinds(self) -> frozenset[Kind]:
        """The parts in which two builds count as different."""
        parts = self.complaint.parts if self.complaint else ()
        return USUAL.union(part.kind for part in parts) - {"alarms"}

    def between(self, a: str, b: str) -> Difference:
        """Of two builds that were judged alike, it is no difference if some attempts agree."""
        differ = partial(difference, noise=self.noise, kinds=self.kinds)
        alike = {(self.runs[one].outcome, self.runs[one].judgement.reworded) for one in (a, b)}
        is_luck = not all(differ(x, y) for x, y in product(*map(self._written, (a, b))))
        if is_luck and (len(alike) == 1 or not self.complaint):
            return Difference()
        return differ(self.behaviour(a), self.behaviour(b))

    def _written(self, build: str) -> list[Behaviour]:
        own = (
            one for one in self.judgements if self.case.build_of(one) == build and not one.python
        )
        found = (behaviour_of(self.case, probe, self.history[probe]) for probe in own)
        return [one for one in found if one and one.has_output]

    @property
    def is_flaky(self) -> bool:
        return any(run.flaky for run in self.runs.values())

    @property
    def attempts_to_fail(self) -> int:
        """For a failing build: enough to tell how often it fails."""
        return UNSEEDABLE if self.is_flaky or is_unseedable(self.case, self.candidate) else STEADY

    @property
    def attempts_to_pass(self) -> int:
        """For a build without the failure. May be more than `MOST_ATTEMPTS`."""
        if not self.is_flaky:
            return self.attempts_to_fail
        runs = [*self.runs.values()]
        failing = [at for at, run in enumerate(runs) if run.failures]
        inside = runs[failing[0] : failing[-1] + 1]
        # The two outer builds are counted because they failed once, which flatters the rate.
        ends = len(failing[:2])
        failures = sum(run.failures for run in inside) - ends + 1
        rate = failures / (sum(run.ran for run in inside) - ends + 2)
        return max(UNSEEDABLE, math.ceil(math.log(MISS) / math.log(1 - rate)))


def behaviour_of(case: Case, probe: Probe, attempt: Attempt) -> Behaviour | None:
    has_output = probe.mode != "bare" and not seed_of(case.claim, probe)
    script, seen = case.reading.candidates[probe.candidate].script, attempt.observation
    return observe(seen, script, has_output=has_output) if seen else None


def observed_of(case: Case, probe: Probe, attempts: Attempts) -> Observed | None:
    def control(mode: Mode, repeat: int) -> Behaviour | None:
        other = replace(probe, mode=mode, repeat=repeat)
        return behaviour_of(case, other, attempts(other))

    repro, own = case.reading.candidates[probe.candidate], control(probe.mode, probe.repeat)
    first = control("as_written", 0) if probe.repeat or probe.mode != "as_written" else None
    elsewhere = repro.devices.moved_to_cpu or case.reading.reporter.device not in {
        None,
        case.device,
    }
    elsewhere |= bool(own) and case.device == "cuda" and not attempts(probe).gpu
    return Observed(own, repro, case.claim, control, first, elsewhere) if own else None


def judge_probe(
    case: Case, probe: Probe, attempts: Attempts, complaint: Complaint | None, noise: Noise
) -> Judgement:
    if observed := observed_of(case, probe, attempts):
        return judge(observed, complaint, noise)
    obstacle = attempts(probe).obstacle
    assert obstacle
    return cannot_run(obstacle)


def evidence_of(
    case: Case, history: History, candidate: int, complaint: Complaint | None = None
) -> Evidence:
    """The report picks the complaint, unless one is given."""
    own = (one for one in history if one.candidate == candidate and one.mode in JUDGED_MODES)
    probes = sorted(
        (probe for probe in own if case.includes(probe) and not probe.against),
        key=lambda one: (
            case.axis.build(case.build_of(one)),
            JUDGED_MODES.index(one.mode),
            one.repeat,
        ),
    )
    attempts, noise = partial(_recalled, case, history, probes), _noise(case, history, candidate)
    wanted, judgements = [], dict.fromkeys(probes, WAITING)
    try:
        complaint = complaint or _picked(case, probes, attempts, noise)
        is_garbage = complaint and _reads_uninitialised_memory(complaint)
    except NotMadeError as missing:
        wanted.append(missing.probe)
    for probe in () if wanted else probes:
        try:
            judgements[probe] = judge_probe(case, probe, attempts, complaint, noise)
        except NotMadeError as missing:
            wanted.append(missing.probe)
        if is_garbage and judgements[probe].outcome != "cannot_run":
            judgements[probe] = Judgement("inconclusive", UNINITIALISED, question="whole_script")
    judgements = _without_too_old_builds(case, judgements)
    by_build: dict[str, dict[Probe, Judgement]] = {}
    for probe in (probe for probe in probes if probe.python is None):
        by_build.setdefault(case.build_of(probe), {})[probe] = judgements[probe]
    runs = {build: sum_up(made, history) for build, made in by_build.items()}
    runs, turn = compared(case, history, candidate, runs)
    return Evidence(case, history, candidate, complaint, noise, judgements, runs, wanted or turn)


def _recalled(case: Case, history: History, probes: Sequence[Probe], probe: Probe) -> Attempt:
    """A build borrows a control run from another on which the script did just the same."""
    if probe in history:
        return history[probe]

    def did(other: Probe) -> object:
        first = replace(other, mode="eager" if other.repeat else "as_written", repeat=0)
        behaviour = behaviour_of(case, first, _recalled(case, history, probes, first))
        return behaviour and [(one.kind, one.line, one.text) for one in behaviour.of_kind(*USUAL)]

    is_newest = case.build_of(probe) == case.build_of(probes[-1])
    has_numbers = any(map(printed.is_fraction, printed.tokens(str(did(probe)))))
    if (probe.mode == "eager" and (probe.repeat or not is_newest)) or (
        probe.mode == "float64" and has_numbers
    ):
        for first in probes:
            other = replace(first, mode=probe.mode, repeat=probe.repeat)
            if other in history and did(other) == did(probe):
                return history[other]
    raise NotMadeError(probe)


def _noise(case: Case, history: History, candidate: int) -> Noise:
    own = (one for one in history if one.candidate == candidate and case.includes(one))
    repeats = (one for one in own if one.repeat and one.mode in ("as_written", "filled"))
    pairs = (
        [behaviour_of(case, one, history.get(one, Attempt())) for one in (first, probe)]
        for probe in repeats
        for first in [replace(probe, mode="as_written", repeat=0)]
    )
    # A repeat that fails in another way has not printed all that the first did.
    steady = ((a, b) for a, b in pairs if a and b and difference(a, b).is_only_output)
    return noise_between(steady)


def _picked(
    case: Case, probes: Sequence[Probe], attempts: Attempts, noise: Noise
) -> Complaint | None:
    place, reporters = case.axis.build, first_builds.reporters_builds(case)
    seen = {probe: observed_of(case, probe, attempts) for probe in probes if not probe.python}
    able = {
        probe: observed
        for probe, observed in seen.items()
        if observed and not obstacle_in(observed.behaviour, observed.repro)
    }
    firsts = {
        case.build_of(probe): observed for probe, observed in able.items() if not observed.first
    }
    builds, own = case.axis.ordered([*firsts, *reporters]), first_builds.own_builds(case)

    def offer(probe: Probe) -> picks.Offer:
        build = case.build_of(probe)
        return picks.Offer(
            able[probe],
            is_reporters=build in reporters,
            is_later=bool(own) and place(build) > place(own[-1]),
            beside=[firsts[one].behaviour for one in reporters if one in firsts and own],
            older=[it.behaviour for one, it in firsts.items() if place(one) < place(build)],
            newest=[*firsts.values()][-1].behaviour,
        )

    def distance(probe: Probe) -> tuple[bool, int, int]:
        """Of the releases round a build from source, the later may have the fix already."""
        at = builds.index(case.build_of(probe))
        steps = min((abs(at - builds.index(one)) for one in reporters), default=0)
        return bool(able[probe].first), steps, at if own else -at

    picked = picks.pick(
        [
            offer(probe)
            for probe in sorted(
                filter(lambda one: case.build_of(one) in firsts, able), key=distance
            )
        ]
    )
    named = (
        case.axis.resolve(name or "", list(firsts)) if name else None
        for name in (case.options.bad, case.options.good)
    )
    bad, good = (firsts.get(build or "") for build in named)
    return _as_the_user_said(picked, bad, good, noise) if bad and good else picked


def _as_the_user_said(
    picked: Complaint | None, bad: Observed, good: Observed, noise: Noise
) -> Complaint | None:
    """`good` and `bad` may also be mere guesses, and other output is not a quoted error."""
    is_on_bad = picked and picked.picked.behaviour is bad.behaviour
    if picked and is_on_bad and judge(good, picked, noise).outcome != "same_failure":
        return picks.with_right_side(picked, good.behaviour)
    side = picks.side_of_change(bad, good.behaviour, noise)
    if not side or (side.lines and not bad.claim.may_mean_values):
        return picked
    if side.parts[0].kind == "completes" and (picked or any(map(lacks_api, good.behaviour.errors))):
        return picked
    for observed in (bad, good) if side.lines else ():
        # Without these, noise would be taken for the change.
        observed.control("as_written", 1)
    if bad.is_compiled:
        bad.control("eager", 0)
    return picks.with_right_side(replace(side, right=None), good.behaviour)


def _reads_uninitialised_memory(complaint: Complaint) -> bool:
    observed = complaint.picked
    if not (complaint.parts[0].is_about_values and allocates(observed.repro.script)):
        return False
    one, other = (observed.control("filled", repeat) for repeat in (1, 2))
    return bool(one and other and difference(one, other))


def _without_too_old_builds(
    case: Case, judgements: dict[Probe, Judgement]
) -> dict[Probe, Judgement]:
    """A build that lacks what a newer one has is too old for the script: neither good nor bad."""

    def lacks_it(judgement: Judgement) -> bool:
        error = judgement.error
        return judgement.outcome == "other_failure" and bool(error and lacks_api(error))

    places = {probe: case.axis.build(case.build_of(probe)) for probe in judgements}
    ran = {probe: one for probe, one in judgements.items() if one.outcome != "cannot_run"}
    having_it = [places[probe] for probe, judgement in ran.items() if not lacks_it(judgement)]
    too_old = (probe for probe in ran if having_it and places[probe] < min(having_it))
    return judgements | {
        probe: cannot_run(Obstacle(kind="missing_api", subject=ran[probe].summary))
        for probe in too_old
    }
