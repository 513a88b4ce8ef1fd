"""Runs of the chosen script outside the search: on the CPU, or in a local environment.

They are judged by what the search has confirmed, and never change its verdict or its ranges.
"""

from dataclasses import dataclass, replace

from torch_repro.checks.model import Confirmed, Judgement
from torch_repro.model.case import Case, History, Probe
from torch_repro.model.reading import Repro
from torch_repro.search.evidence import MOST, attempts_to_pass, confirmed_by, judge_probe
from torch_repro.search.planning import showing, weigh_all
from torch_repro.search.runs import JudgedRun, sum_up

TOO_RARE = "the failure is too rare for these passes to rule it out"


@dataclass(frozen=True)
class CrossCheck:
    case: Case
    candidate: int
    confirmed: Confirmed
    passes_needed: int
    # The newest build that showed the failure, and the Python that it ran on.
    failing: str | None = None
    failing_python: str | None = None

    @property
    def repro(self) -> Repro:
        return self.case.reading.candidates[self.candidate]

    def next_probe(self, first: Probe, made: History) -> Probe | None:
        """Attempts go on until one does not pass, or enough have."""
        judgements = self._judgements(made)
        eager_runs = max((one.eager_runs for one in judgements.values()), default=0)
        wanted = [replace(first, mode="eager", repeat=repeat) for repeat in range(eager_runs)]
        if all(judgement.outcome == "passes" for judgement in judgements.values()):
            times = min(self.passes_needed, MOST)
            wanted += [replace(first, repeat=repeat) for repeat in range(times)]
        return next((probe for probe in wanted if probe not in made), None)

    def judged_run(self, made: History) -> JudgedRun:
        judged_run = sum_up(self._judgements(made), made)
        if judged_run.outcome == "passes" and self.passes_needed > MOST:
            return doubted(judged_run, TOO_RARE)
        return judged_run

    def _judgements(self, made: History) -> dict[Probe, Judgement]:
        probes = (probe for probe in made if probe.mode == "as_written")
        return {probe: judge_probe(self.case, made, probe, self.confirmed) for probe in probes}


def cross_check_of(case: Case, history: History) -> CrossCheck | None:
    """None where the Finding's script cannot run anywhere."""
    evidence = showing(weigh_all(case, history))
    if evidence is None:
        first = min(case.repros, default=None)
        runs = first is not None and not case.repros[first].obstacle
        return CrossCheck(case, first or 0, Confirmed(), 1) if runs else None
    failing = evidence.having("same_failure")[-1]
    return CrossCheck(
        case,
        evidence.candidate,
        confirmed_by(evidence.judgements.values()),
        attempts_to_pass(case, evidence),
        failing,
        evidence.runs[failing].attempt.python,
    )


def doubted(judged_run: JudgedRun, reason: str) -> JudgedRun:
    return replace(judged_run, judgement=Judgement("inconclusive", reason))
