"""How many attempts it takes to believe a build's result."""

import math
import re

from torch_repro.inquiry.evidence import Evidence
from torch_repro.inquiry.model import Case

# Each end of a range is run again, with another seed, before it is published.
STEADY = 2
# For scripts that no seed makes repeatable. A coin toss passes five times in 3% of cases.
CHANCY = 5
# Past this many attempts a build, a range is withheld.
MOST = 20
# The accepted chance that a build has the failure and passes every attempt.
MISS = 0.01

UNSEEDED = re.compile(
    r"urandom|secrets|SystemRandom|uuid|getpid|time\.time|time_ns|[Tt]hread(?:ing|Pool)"
    r"|multiprocessing|num_workers|default_rng\(\)|Random\(\)|\.seed\(\)"
)


def is_chancy(case: Case, candidate: int) -> bool:
    repro, claim = case.reading.candidates[candidate], case.claim
    return bool(claim.crash_signal or claim.intermittent or UNSEEDED.search(repro.script))


def is_flaky(evidence: Evidence) -> bool:
    return any(judged_run.flaky for judged_run in evidence.runs.values())


def attempts_to_fail(case: Case, evidence: Evidence) -> int:
    """For a failing build: enough to tell how often it fails."""
    return CHANCY if is_flaky(evidence) or is_chancy(case, evidence.candidate) else STEADY


def attempts_to_pass(case: Case, evidence: Evidence) -> int:
    """For a build without the failure. May be more than `MOST`."""
    if not is_flaky(evidence):
        return attempts_to_fail(case, evidence)
    failing = [judged_run for judged_run in evidence.runs.values() if judged_run.failures]
    # Each of these builds is counted because it failed once, which flatters the rate.
    failures = sum(judged_run.failures - 1 for judged_run in failing) + 1
    rate = failures / (sum(judged_run.ran - 1 for judged_run in failing) + 2)
    return max(CHANCY, math.ceil(math.log(MISS) / math.log(1 - rate)))
