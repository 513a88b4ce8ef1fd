"""How many attempts a build gets, and what they show together."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from torch_repro.checks.excerpts import excerpt
from torch_repro.checks.judgement import Judgement
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Case, History, Mode, Probe
from torch_repro.model.finding import Measurement, Outcome, Run, ShownBehaviour
from torch_repro.model.options import Device

# One failure outweighs any number of passes, and a pass needs all other attempts to agree.
WEIGHT: tuple[Outcome, ...] = (
    "same_failure", "other_failure", "inconclusive", "passes", "cannot_run",
)  # fmt: skip

# The other modes are control runs.
JUDGED_MODES: tuple[Mode, ...] = ("as_written", "bare", "stressed")

# Each end of a range is run again before it is published.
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
    probe: Probe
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

    @property
    def shown(self) -> ShownBehaviour:
        part, summary = self.judgement.part, self.judgement.summary
        kind: Literal["shows", "finishes"] = "shows" if summary else "finishes"
        return part.shown if part else ShownBehaviour(kind=kind, text=summary)

    def doubted(self, reason: str) -> "JudgedRun":
        return replace(self, judgement=Judgement("inconclusive", reason))


def sum_up(judgements: Mapping[Probe, Judgement], history: History) -> JudgedRun:
    """From the attempts on one build."""
    # With the collector off, a script may need more than the limits allow.
    kept = {
        probe: judgement
        for probe, judgement in judgements.items()
        for seen in [history[probe].observation]
        if judgement.outcome == "same_failure"
        or not (probe.mode == "stressed" and seen and seen.limit)
    }
    outcomes = [judgement.outcome for judgement in kept.values()]
    speaker = min(kept, key=lambda probe: (WEIGHT.index(kept[probe].outcome), kept[probe].reworded))
    made, failures = len(outcomes), outcomes.count("same_failure")
    ran = made - outcomes.count("cannot_run")
    return JudgedRun(speaker, history[speaker], kept[speaker], made, ran, failures)


def run_of(device: Device, version: str, run: JudgedRun) -> Run:
    return Run(torch=version, device=device, **run_facts(run))


def run_facts(run: JudgedRun) -> dict[str, Any]:
    """The fields of a run that do not say where it was made."""
    attempt, judgement = run.attempt, run.judgement
    seen = attempt.observation
    return {
        "python": attempt.python,
        "outcome": judgement.outcome,
        "attempts": max(run.ran, 1),
        "failures": run.failures,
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
        "measurement": run.measurement,
    }


def is_unseedable(case: Case, candidate: int) -> bool:
    repro, claim = case.reading.candidates[candidate], case.claim
    sources = (repro.script, *repro.files.values())
    return bool(claim.crash_signal or claim.intermittent or any(map(UNSEEDED.search, sources)))
