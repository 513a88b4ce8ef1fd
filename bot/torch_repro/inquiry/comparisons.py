"""Compares the time or the memory of two builds, from attempts that they make in turns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from torch_repro.finding import Measurement, Ratio, Symptom
from torch_repro.inquiry.judge.model import Judgement, Quantity
from torch_repro.inquiry.ratios import LOOKS, Answer, estimate

Sample = Mapping[Quantity, float]

# The worst answer of any quantity is the answer.
ORDER: tuple[Answer, ...] = ("larger", "sample_more", "unclear", "same")
# Less than this is within what releases differ by for any script.
FEWEST_MEGABYTES = 50


@dataclass(frozen=True)
class Comparison:
    answer: Answer
    # None until both sides have enough samples.
    measurement: Measurement | None = None
    # While more samples are wanted: whether the baseline is next, and the number of that attempt.
    next_turn: tuple[bool, int] | None = None


def compare(
    sample: Callable[[bool, int], Sample | None], baseline: str, smallest: float
) -> Comparison:
    """`sample(is_baseline, number)` is None if that attempt is yet to be made."""
    sides: dict[bool, list[Sample]] = {True: [], False: []}
    while True:
        number = len(sides[True])
        # The pairs start with either build in turn, so a steady drift favours neither.
        for is_baseline in (True, False) if number % 2 else (False, True):
            made = sample(is_baseline, number)
            if made is None:
                return Comparison("sample_more", next_turn=(is_baseline, number))
            sides[is_baseline].append(made)
        found = _so_far(sides[True], sides[False], baseline, smallest)
        if found.answer != "sample_more":
            return found


def measurement_of(samples: Sequence[Sample], quantity: Quantity | None = None) -> Measurement:
    quantity = quantity or _telling(samples)[0]
    values = [one[quantity] for one in samples if quantity in one]
    return Measurement(
        kind=quantity.kind, line=quantity.line or None, median=median(values), samples=len(values)
    )


def judgement_of(comparison: Comparison, symptom: Symptom | None, smallest: float) -> Judgement:
    measurement = comparison.measurement
    if not (measurement and measurement.ratio):
        words = "was cut short" if comparison.next_turn else "failed, since an attempt did"
        return Judgement("inconclusive", f"the comparison {words}", symptom=symptom)
    ratio, what = measurement.ratio, "memory" if symptom == "memory" else "time"
    size = (
        f"{ratio.estimate:.2f} times the {what} of {ratio.baseline} "
        f"(95% interval {ratio.low:.2f} to {ratio.high:.2f})"
    )
    if comparison.answer == "larger":
        return Judgement("same_failure", size, symptom=symptom)
    if comparison.answer == "unclear":
        return Judgement("inconclusive", f"too noisy to tell: {size}", symptom=symptom)
    visible = f"{max(smallest, ratio.high):.2g} times would have been seen"
    return Judgement("passes", f"no change found: {size}; {visible}", symptom=symptom)


def _so_far(base: list[Sample], other: list[Sample], baseline: str, smallest: float) -> Comparison:
    found = []
    for quantity in _telling([*base, *other]):
        before, after = ([one[quantity] for one in side] for side in (base, other))
        if len(before) not in LOOKS:
            return Comparison("sample_more")
        result = estimate(before, after, smallest)
        if quantity.kind == "peak_memory" and median(after) - median(before) < FEWEST_MEGABYTES:
            result = replace(result, answer="same")
        ratio = Ratio(baseline=baseline, estimate=result.ratio, low=result.low, high=result.high)
        measurement = measurement_of(other, quantity).model_copy(update={"ratio": ratio})
        found.append((ORDER.index(result.answer), -result.ratio, quantity, result, measurement))
    if not found:
        return Comparison("unclear")
    *_, result, measurement = min(found)
    return Comparison(result.answer, measurement)


def _telling(samples: Sequence[Sample]) -> list[Quantity]:
    """The script's own timings, if every attempt printed them. They leave out its set-up."""
    shared = [quantity for quantity in samples[0] if all(quantity in one for one in samples)]
    return [quantity for quantity in shared if quantity.line] or shared
