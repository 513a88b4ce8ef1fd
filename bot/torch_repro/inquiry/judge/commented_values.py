"""Reads the observed and the expected value from a comment on a line that prints."""

import re
from dataclasses import dataclass

from torch_repro.inquiry.judge import printed

_CUE = re.compile(
    r"(?P<expected>(?<!un)expect\w*|should\w*|want\w*|(?<!in)correct|instead of"
    r"|\bnot\b(?= [\d(\[t]))"
    r"|(?P<observed>\bactual\w*|\bgot\b|\bgets?\b|\bbut\b|\bobserved|\bprints\b)|(?P<unknown>\bvs\b)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class CommentedValues:
    observed: list[str]
    expected: list[str]


def values_in(comment: str) -> CommentedValues:
    """Each value takes the role of the cue before it. Without one, it is what was printed.

    A comment may give a value twice, and then the later one stands.
    """
    found: dict[str | None, list[str]] = {"observed": [], "expected": [], "unknown": []}
    role: str | None = "observed"
    position = 0
    for cue in _CUE.finditer(comment):
        found[role] = printed.values(comment[position : cue.start()]) or found[role]
        role, position = cue.lastgroup, cue.end()
    found[role] = printed.values(comment[position:]) or found[role]
    # "1.0 (correct)" and "1.0 as expected" name the right value after the fact.
    if role == "unknown" or (role == "expected" and not found["expected"]):
        return CommentedValues([], [])
    return CommentedValues(found["observed"], found["expected"])
