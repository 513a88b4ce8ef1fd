"""How many attempts a build gets, and what they show together."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from torch_repro.checks.excerpts import excerpt
from torch_repro.checks.model import Judgement
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Case, History, Probe
from torch_repro.model.finding import Measurement, Outcome, Run
from torch_repro.model.options import Device

# One failure outweighs any number of passes, and a pass needs all other attempts to agree.
WEIGHT: tuple[Outcome, ...] = (
    "same_failure", "other_failure", "inconclusive", "passes", "cannot_run",
)  # fmt: skip

# Each end of a range is run again, with another seed, before it is published.
STEADY = 2
# For scripts that no seed makes repeatable. A coin toss passes five times in 3% of cases.
UNSEEDABLE = 5
# Past this many attempts a build, a range is withheld.
MOST_ATTEMPTS = 20

UNSEEDED = re.compile(
    r"urandom|secrets|SystemRandom|uuid|getpid|time\.time|time_ns|[Tt]hread(?:ing|Pool)"
    r"|multiprocessing|num_workers|default_rng\(\)|Random\(\)|\.seed\(\)"
)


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

    def doubted(self, reason: str) -> "JudgedRun":
        return replace(self, judgement=Judgement("inconclusive", reason))


def sum_up(judgements: Mapping[Probe, Judgement], history: History) -> JudgedRun:
    """From the attempts on one build."""
    outcomes = [judgement.outcome for judgement in judgements.values()]
    speaker = min(judgements, key=lambda probe: WEIGHT.index(judgements[probe].outcome))
    made, failures = len(outcomes), outcomes.count("same_failure")
    ran = made - outcomes.count("cannot_run")
    return JudgedRun(history[speaker], judgements[speaker], made, ran, failures)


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
        "installed": attempt.installed,
        "gpu": attempt.gpu,
        "cuda_variant": attempt.cuda_variant,
        "symptom": judgement.symptom,
        "measurement": judged_run.measurement,
    }


def is_unseedable(case: Case, candidate: int) -> bool:
    repro, claim = case.reading.candidates[candidate], case.claim
    return bool(claim.crash_signal or claim.wording.intermittent or UNSEEDED.search(repro.script))
