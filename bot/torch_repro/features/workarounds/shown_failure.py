"""Picks the failure to work around: one script, on one build that plainly showed it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch_repro.checks.endings import cannot_run
from torch_repro.checks.judge import judge
from torch_repro.checks.model import Confirmed, JudgeInput, Judgement
from torch_repro.model.attempt import Attempt, Observation
from torch_repro.model.case import Case, History, Probe
from torch_repro.model.finding import Finding
from torch_repro.model.reading import Repro
from torch_repro.search.evidence import attempts_to_pass, confirmed_by, is_chancy, is_flaky
from torch_repro.search.first_builds import home_builds
from torch_repro.search.planning import showing, weigh_all


@dataclass(frozen=True)
class ShownFailure:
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
            return cannot_run(attempt.obstacle)
        claim, eager = self.case.claim, self.eager if comparable else ()
        return judge(JudgeInput(repro, claim, attempt.observation, eager, self.confirmed))


def shown_failure(case: Case, history: History, finding: Finding) -> ShownFailure | None:
    evidence = showing(weigh_all(case, history))
    if evidence is None:
        return None
    version = most_relevant(evidence.having("same_failure"), case, finding)
    judged_run, probe = evidence.runs[version], case.probe(evidence.candidate, version)
    assert judged_run.attempt.observation
    twins = (replace(probe, mode="eager", repeat=repeat) for repeat in (0, 1))
    unsteady = is_flaky(evidence) or is_chancy(case, evidence.candidate)
    return ShownFailure(
        case,
        probe,
        judged_run.attempt.observation,
        judged_run.judgement,
        confirmed_by(evidence.judgements.values()),
        tuple(history[twin].observation for twin in twins if twin in history),
        attempts_to_pass(case, evidence) if unsteady else 1,
    )


def most_relevant(failing: Sequence[str], case: Case, finding: Finding) -> str:
    """The newest while the failure lasts. Once it is gone, only the reporter's build matters."""
    own = [version for version in failing if version in home_builds(case)]
    return (own if own and finding.verdict != "reproduced" else failing)[-1]
