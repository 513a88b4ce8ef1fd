"""Judges all attempts of one script, and sums them up for each build."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from torch_repro.axis import Build
from torch_repro.claim import means_values
from torch_repro.finding import Obstacle, Outcome
from torch_repro.inquiry.first_builds import home_builds
from torch_repro.inquiry.judge.model import Confirmed, JudgeInput, Judgement
from torch_repro.inquiry.judge.outcome import cannot_run, judge
from torch_repro.inquiry.model import Attempt, Case, History, Probe

# One failure outweighs any number of passes, and a pass needs all other attempts to agree.
WEIGHT: tuple[Outcome, ...] = (
    "same_failure", "other_failure", "inconclusive", "passes", "cannot_run",
)  # fmt: skip


@dataclass(frozen=True)
class JudgedRun:
    # The attempt that speaks for the build.
    attempt: Attempt
    judgement: Judgement
    made: int
    # Of those made: how many ran, and how many showed the reported failure.
    ran: int
    failures: int

    @property
    def outcome(self) -> Outcome:
        return self.judgement.outcome

    @property
    def flaky(self) -> bool:
        return 0 < self.failures < self.ran


@dataclass(frozen=True)
class Evidence:
    candidate: int
    # Oldest build first.
    runs: dict[str, JudgedRun]
    judgements: dict[Probe, Judgement]

    def having(self, *outcomes: Outcome) -> list[str]:
        return [version for version, one in self.runs.items() if one.outcome in outcomes]


def weigh(case: Case, history: History, candidate: int) -> Evidence:
    own = (one for one in history if one.candidate == candidate and one.mode == "as_written")
    probes = sorted(
        filter(case.includes, own), key=lambda probe: (_place(case, probe), probe.repeat)
    )
    plain = {probe: judge_probe(case, history, probe, Confirmed()) for probe in probes}
    confirmed = confirmed_by(plain.values()) or _anchor(case, history, plain)
    judgements = plain
    if confirmed:
        judgements = {probe: judge_probe(case, history, probe, confirmed) for probe in probes}
    judgements = _excusing_old_builds(case, judgements)
    by_build: dict[str, dict[Probe, Judgement]] = {}
    for probe in (probe for probe in probes if probe.python is None):
        by_build.setdefault(case.build_of(probe), {})[probe] = judgements[probe]
    runs = {build: sum_up(made, history) for build, made in by_build.items()}
    return Evidence(candidate, runs, judgements)


def _place(case: Case, probe: Probe) -> Build:
    return case.axis.build(case.build_of(probe))


def sum_up(judgements: Mapping[Probe, Judgement], history: History) -> JudgedRun:
    """From the attempts on one build."""
    outcomes = [judgement.outcome for judgement in judgements.values()]
    speaker = min(judgements, key=lambda probe: WEIGHT.index(judgements[probe].outcome))
    made, failures = len(outcomes), outcomes.count("same_failure")
    ran = made - outcomes.count("cannot_run")
    return JudgedRun(history[speaker], judgements[speaker], made, ran, failures)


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
    elsewhere = repro.moved_to_cpu or case.reading.reporter.device not in {None, case.device}
    seen = attempt.observation
    if probe.repeat and not means_values(case.claim):
        # It has another seed than the eager runs, and the first attempt was compared with them.
        seen = seen.model_copy(update={"prints": ()})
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


def _anchor(case: Case, history: History, plain: dict[Probe, Judgement]) -> Confirmed:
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


def _excusing_old_builds(case: Case, judgements: dict[Probe, Judgement]) -> dict[Probe, Judgement]:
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
