"""Reads the durations of one attempt. They decide nothing until another build is timed too."""

import re
from collections import Counter

from torch_repro.checks.model import Check, JudgeInput, Judgement, Quantity, Runs
from torch_repro.model.claim import Complaint
from torch_repro.source.measuring import timing_lines

UNITS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3}
_NUMBER = r"(?<![\w.])(\d{1,12}\.?\d*(?:e[-+]?\d{1,2})?)(?![\d.])"
WITH_UNIT = re.compile(rf"{_NUMBER} ?({'|'.join(UNITS)}|s|sec|secs|seconds?)\b(?!/)")
AFTER_WORD = re.compile(rf"(?:time|took|elapsed|duration|latency)\b[^\d\n]{{0,20}}{_NUMBER}", re.I)
ANY_NUMBER = re.compile(_NUMBER)
# Of these, more is better, or they compare two things within one build.
NO_DURATION = re.compile(r"/ ?s\b|per sec|throughput|speed ?up|flops|ratio|faster|slower|\dx", re.I)
# One digit can double by rounding alone.
FEWEST_DIGITS = 2
# Below this, what torch sets up on first use outweighs the script's work.
SHORTEST_WORK = 0.05


def judge_timings(given: JudgeInput) -> Judgement | None:
    measured = given.seen.measured
    if given.seen.exit_code != 0 or measured is None:
        return None
    measures = own_timings(given)
    if not measures and measured.work_seconds < SHORTEST_WORK:
        summary = "it ran, but its work is too short to be timed"
        return Judgement("inconclusive", summary, symptom="slowdown", question="whole_script")
    return Judgement(
        "inconclusive",
        "it was timed, but there is no older build to compare it with",
        symptom="slowdown",
        question="better_version",
        measures={**measures, Quantity("work_time"): max(measured.work_seconds, SHORTEST_WORK)},
    )


def own_timings(given: JudgeInput) -> dict[Quantity, float]:
    """What a line prints again and again is added up."""
    lines, found = timing_lines(given.repro.script), Counter[Quantity]()
    coarse = set()
    for line, text in given.seen.prints:
        for printed in text.split("\n") if line in lines else ():
            for position, (number, unit) in enumerate(_durations(printed[:500])):
                quantity = Quantity("own_timing" if unit else "own_number", line, position)
                found[quantity] += float(number) * UNITS.get(unit, 1)  # type: ignore[assignment]
                if len(number.partition("e")[0].replace(".", "").lstrip("0")) < FEWEST_DIGITS:
                    coarse.add(quantity)
    return {quantity: value for quantity, value in found.items() if quantity not in coarse}


def _durations(printed: str) -> list[tuple[str, str]]:
    if found := WITH_UNIT.findall(printed):
        return found
    fractions = [one for one in ANY_NUMBER.findall(printed) if not one.isdigit()]
    if NO_DURATION.search(printed):
        return []
    return [(one, "") for one in AFTER_WORD.findall(printed) or fractions[: len(fractions) == 1]]


SLOWDOWN = Check(
    "slowdown",
    lambda claim: claim.complaint == Complaint.SPEED,
    judge_timings,
    lambda _claim, _repro: ["a longer time than on an older build"],
    needs=lambda _claim, _repro: Runs("time", one_seed=True),
)
