"""The failure to get round: one script, on one build that plainly showed it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch_repro.finding import Finding
from torch_repro.inquiry import repeats
from torch_repro.inquiry.evidence import confirmed_by
from torch_repro.inquiry.judging import blocked, judge
from torch_repro.inquiry.model import Attempt, Case, Confirmed, History, Judgement, Probe
from torch_repro.inquiry.planning import showing, weigh_all
from torch_repro.inquiry.scene import Scene
from torch_repro.inquiry.starting import home_builds
from torch_repro.reading.model import Repro
from torch_repro.sandbox.model import Observation


@dataclass(frozen=True)
class Subject:
    case: Case
    probe: Probe
    seen: Observation
    shown: Judgement
    confirmed: Confirmed
    # The script's runs on that build with compilation off.
    eager: tuple[Observation | None, ...]
    # How many passes in a row it takes to believe that the failure is gone.
    passes_needed: int

    @property
    def repro(self) -> Repro:
        return self.case.reading.candidates[self.probe.candidate]

    @property
    def version(self) -> str:
        return self.probe.version

    def judge(self, repro: Repro, attempt: Attempt, *, comparable: bool = True) -> Judgement:
        """`comparable`: the script prints from the same lines as the report's."""
        if attempt.observation is None:
            assert attempt.obstacle
            return blocked(attempt.obstacle)
        claim, eager = self.case.reading.claim, self.eager if comparable else ()
        return judge(Scene(repro, claim, attempt.observation, eager, self.confirmed))


def subject_of(case: Case, history: History, finding: Finding) -> Subject | None:
    evidence = showing(weigh_all(case, history))
    if evidence is None:
        return None
    version = most_relevant(evidence.having("same_failure"), case, finding)
    standing, probe = evidence.standings[version], Probe(evidence.candidate, version)
    assert standing.attempt.observation
    twins = (replace(probe, mode="eager", repeat=repeat) for repeat in (0, 1))
    unsteady = repeats.is_flaky(evidence) or repeats.is_chancy(case, evidence.candidate)
    return Subject(
        case,
        probe,
        standing.attempt.observation,
        standing.judgement,
        confirmed_by(evidence.judgements.values()),
        tuple(history[twin].observation for twin in twins if twin in history),
        repeats.attempts_to_pass(case, evidence) if unsteady else 1,
    )


def most_relevant(failing: Sequence[str], case: Case, finding: Finding) -> str:
    """The newest while the failure lasts. Once it is gone, only the reporter's build matters."""
    own = [version for version in failing if version in home_builds(case)]
    return (own if own and finding.verdict != "reproduced" else failing)[-1]
