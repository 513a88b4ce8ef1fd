"""Judges an attempt that ended at a limit: as a hang, or as one that could not run."""

import math
import re

from torch_repro.checks.excerpts import excerpt
from torch_repro.checks.model import Check, JudgeInput, Judgement, cannot_run
from torch_repro.checks.obstacles import LIMITS
from torch_repro.model.finding import Obstacle

NUMBER = r"[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?(?:e-?[0-9]+)?"
# Python's, or a shell's.
SLEEP = re.compile(rf"\bsleep[( ] *({NUMBER}(?: *\* *{NUMBER})*)")


def judge_limit(given: JudgeInput) -> Judgement | None:
    seen = given.seen
    if not seen.limit:
        return None
    limit = LIMITS[seen.limit]
    if seen.limit == "time" and _sleeps_long(given):
        limit += ", most of which it asks to sleep"
    elif given.claim.hangs and given.behaviour.is_stalled:
        summary = f"still running after {seen.seconds:.0f} s"
        return Judgement("same_failure", summary, excerpt(seen.stderr), "hang")
    elif given.claim.hangs and seen.limit == "time":
        limit += ", while it was still at work"
    return cannot_run(Obstacle(kind="limit", subject=limit))


def _sleeps_long(given: JudgeInput) -> bool:
    """Such a script would still be running on a build without the hang too."""
    code = "\n".join((given.repro.script, *given.repro.files.values()))
    asked = sum(math.prod(map(float, factors.split("*"))) for factors in SLEEP.findall(code))
    return asked > given.seen.seconds / 2


HANG = Check(
    "hang",
    lambda claim: claim.hangs,
    judge_limit,
    lambda claim, _: ["a hang"] * claim.hangs,
    is_always_made=True,
    comes_first=True,
)
