"""Judges a complaint about memory by its growth over a loop, and reads the peak for comparing."""

from dataclasses import dataclass
from itertools import pairwise

from torch_repro.checks.failures import Signature
from torch_repro.checks.model import Check, JudgeInput, Judgement, Quantity, Runs
from torch_repro.model.attempt import LoopMemory
from torch_repro.model.claim import Claim, Complaint
from torch_repro.model.reading import Repro
from torch_repro.source.measuring import collects, watchable_loops

# The first of these parts of a loop warms up. Each later one must rise above the one before.
PARTS = 5
FEWEST_STEPS = 10
# Allocators settle within a few megabytes.
GROWTH_MEGABYTES, FLAT_MEGABYTES = 5, 1
# A script that counts objects may mean a leak that is too small to weigh.
COUNTS_OBJECTS = ("weakref", "gc.get_", "getrefcount", "tracemalloc", "objgraph")


@dataclass(frozen=True)
class GrowsInLoop(Signature):
    line: int


def judge_memory(given: JudgeInput) -> Judgement | None:
    measured, script = given.seen.measured, given.repro.script
    if given.seen.exit_code != 0 or measured is None:
        return None
    known = {one.line for one in given.confirmed.of_kind(GrowsInLoop)}
    lines = known or _loops_to_check_for_leaks(script)
    loops = [one for one in measured.loops if one.line in lines and _is_long_enough(one)]
    if growing := [loop for loop in loops if _grows(loop) and not given.other_device]:
        loop = max(growing, key=_growth)
        each = _growth(loop) / (loop.steps * (PARTS - 2) / PARTS)
        return Judgement(
            "same_failure",
            f"memory grows by about {each:.2g} MB a step in the loop in line {loop.line}",
            symptom="memory",
            signatures=frozenset(GrowsInLoop(one.line) for one in growing),
        )
    most = GROWTH_MEGABYTES if known else FLAT_MEGABYTES
    is_flat = loops and all(_growth(loop) < most for loop in loops)
    can_clear = given.claim.complaint == Complaint.LEAK and not any(
        w in script for w in COUNTS_OBJECTS
    )
    if is_flat and (known or can_clear):
        summary = f"memory grows by less than {most} MB in {max(one.steps for one in loops)} steps"
        return Judgement("passes", summary, symptom="memory")
    return Judgement(
        "inconclusive",
        "no steady growth of memory was seen, and there is no build to compare its peak with",
        symptom="memory",
        question="better_version",
        measures={} if known else {Quantity("peak_memory"): max(measured.peak_megabytes, 1)},
    )


def _loops_to_check_for_leaks(script: str) -> set[int]:
    """A loop that fills a list for a later one is meant to grow."""
    loops = watchable_loops(script)
    last = max((loop.end_lineno or 0 for loop in loops), default=0)
    return {loop.lineno for loop in loops if loop.end_lineno == last or not collects(loop)}


def _is_long_enough(loop: LoopMemory) -> bool:
    return min(loop.steps, len(loop.megabytes)) >= FEWEST_STEPS


def _floors(loop: LoopMemory) -> list[float]:
    """The least of each part, since memory that is freed now and then is no leak."""
    ends = [len(loop.megabytes) * part // PARTS for part in range(1, PARTS + 1)]
    return [min(loop.megabytes[start:end]) for start, end in pairwise(ends)]


def _growth(loop: LoopMemory) -> float:
    floors = _floors(loop)
    return floors[-1] - floors[0]


def _grows(loop: LoopMemory) -> bool:
    growth, rises = _growth(loop), [later - early for early, later in pairwise(_floors(loop))]
    return growth >= GROWTH_MEGABYTES and min(rises) > growth / (4 * len(rises))


def _looks_for(claim: Claim, _repro: Repro) -> list[str]:
    peak = ["a higher peak than on an older build"] if claim.complaint == Complaint.MEMORY else []
    return ["memory that grows over a loop", *peak]


MEMORY = Check(
    "memory",
    lambda claim: claim.complaint in (Complaint.MEMORY, Complaint.LEAK),
    judge_memory,
    _looks_for,
    needs=lambda _claim, _repro: Runs("memory", one_seed=True),
)
