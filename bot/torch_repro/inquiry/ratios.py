"""Tells whether one build's samples are larger than another's, by a rank test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from statistics import median
from typing import Literal

# The numbers of samples on each side at which the test is made. The last is the bound.
LOOKS = (4, 6, 10, 16, 24, 36)
# One-sided, and strict since it is tried at each look. Six a side are the fewest that can meet it.
FALSE_ALARM = 0.0011
# On each side of the interval.
TAIL = 0.025
# At the bound, an interval that reaches further than this says nothing.
WIDEST = 2.0

Answer = Literal["larger", "same", "sample_more", "unclear"]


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
