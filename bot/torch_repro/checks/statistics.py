"""Tells whether one build's samples are larger than another's, by a rank test."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from statistics import median
from typing import Literal

from torch_repro.checks.judgement import Judgement
from torch_repro.checks.measures import Quantity
from torch_repro.model.finding import Measurement, Ratio, Symptom

# The numbers of samples on each side at which the test is made. The last is the bound.
LOOKS = (4, 6, 10, 16, 24, 36)
# One-sided, and strict since it is tried at each look. Six a side are the fewest that can meet it.
FALSE_ALARM = 0.0011
# On each side of the interval.
TAIL = 0.025
# At the bound, an interval that reaches further than this says nothing.
WIDEST = 2.0

Answer = Literal["larger", "same", "sample_more", "unclear"]

Sample = Mapping[Quantity, float]

# The worst answer of any quantity is the answer.
ORDER: tuple[Answer, ...] = ("larger", "sample_more", "unclear", "same")
# Less than this is within what releases differ by for any script.
FEWEST_MEGABYTES = 50


@dataclass(frozen=True)
class Estimate:
    answer: Answer
    ratio: float
    low: float
    high: float


def estimate(baseline: Sequence[float], other: Sequence[float], smallest: float) -> Estimate:
    """The median of all pairwise ratios, with the interval of Mann and Whitney's test.

    Both sides have the same number of samples. "Same" includes smaller.
    """
    count = len(other)
    ratios = sorted(one / base for one in other for base in baseline)
    ratio, outer, strict = median(ratios), _rank(count, TAIL), _rank(count, FALSE_ALARM)
    low, high = (ratios[outer - 1], ratios[-outer]) if outer else (0, math.inf)
    answer: Answer = "sample_more"
    if count in LOOKS and ratio >= smallest and strict and ratios[strict - 1] > 1:
        answer = "larger"
    elif count in LOOKS and high < smallest:
        answer = "same"
    elif count >= LOOKS[-1]:
        answer = "same" if ratio < smallest and high < max(WIDEST, smallest) else "unclear"
    return Estimate(answer, ratio, low, high)


@cache
def _rank(count: int, chance: float) -> int:
    """With no real difference, fewer than this many ratios lie below 1 only with that chance."""
    # The coefficients of the Gaussian binomial count the orders with each number of inversions.
    orders = [1] + [0] * count**2
    for step in range(1, count + 1):
        for at in range(count**2, count + step - 1, -1):
            orders[at] -= orders[at - count - step]
        for at in range(step, count**2 + 1):
            orders[at] += orders[at - step]
    return sum(total <= chance * math.comb(2 * count, count) for total in accumulate(orders))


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
        found = _compare_samples(sides[True], sides[False], baseline, smallest)
        if found.answer != "sample_more":
            return found


def measurement_of(samples: Sequence[Sample], quantity: Quantity | None = None) -> Measurement:
    quantity = quantity or _quantities_to_compare(samples)[0]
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


def _compare_samples(
    base: list[Sample], other: list[Sample], baseline: str, smallest: float
) -> Comparison:
    found = []
    for quantity in _quantities_to_compare([*base, *other]):
        before, after = ([one[quantity] for one in side] for side in (base, other))
        if len(before) not in LOOKS:
            return Comparison("sample_more")
        result = estimate(before, after, smallest)
        if quantity.kind == "peak_memory" and median(after) - median(before) < FEWEST_MEGABYTES:
            result = replace(result, answer="same")
        ratio = Ratio(baseline=baseline, estimate=result.ratio, low=result.low, high=result.high)
        measurement = measurement_of(other, quantity).but(ratio=ratio)
        found.append((ORDER.index(result.answer), -result.ratio, quantity, result, measurement))
    if not found:
        return Comparison("unclear")
    *_, result, measurement = min(found)
    return Comparison(result.answer, measurement)


def _quantities_to_compare(samples: Sequence[Sample]) -> list[Quantity]:
    """The script's own timings, if every attempt printed them. They leave out its set-up."""
    shared = [quantity for quantity in samples[0] if all(quantity in one for one in samples)]
    return [quantity for quantity in shared if quantity.line] or shared
