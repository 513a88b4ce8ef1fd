"""Sums up the attempts on one build."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch_repro.checks.model import Judgement
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import History, Probe
from torch_repro.model.finding import Measurement, Outcome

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
    measurement: Measurement | None = None

    @property
    def outcome(self) -> Outcome:
        return self.judgement.outcome

    @property
    def flaky(self) -> bool:
        return 0 < self.failures < self.ran


def sum_up(judgements: Mapping[Probe, Judgement], history: History) -> JudgedRun:
    """From the attempts on one build."""
    outcomes = [judgement.outcome for judgement in judgements.values()]
    speaker = min(judgements, key=lambda probe: WEIGHT.index(judgements[probe].outcome))
    made, failures = len(outcomes), outcomes.count("same_failure")
    ran = made - outcomes.count("cannot_run")
    return JudgedRun(history[speaker], judgements[speaker], made, ran, failures)
