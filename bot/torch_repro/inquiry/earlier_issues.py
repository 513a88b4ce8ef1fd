"""Finds the earlier reports of a sweep that showed the same failure. Pure."""

from collections.abc import Iterable
from datetime import date
from typing import Literal

from torch_repro.finding import EarlierIssue, Finding
from torch_repro.inquiry.failure_signatures import signatures
from torch_repro.values import Value

# The oldest are the ones to close a duplicate against.
MOST_NAMED = 5


class SweptFailure(Value):
    """One report of a sweep, with what is needed to compare it."""

    issue: EarlierIssue
    source: str
    created: date | None = None
    # A digest of the report's text.
    body: str = ""
    signatures: tuple[tuple[str, ...], ...]


class SweptFailures(Value):
    version: Literal[1] = 1
    failures: tuple[SweptFailure, ...]


def earlier_issues(
    finding: Finding, created: date | None, body: str, swept: Iterable[SweptFailure]
) -> tuple[EarlierIssue, ...]:
    """`created` and `body` are those of the Finding's own report."""
    own = signatures(finding)
    alike = [
        other
        for other in swept
        if own.intersection(other.signatures) and _is_earlier(other, finding.source, created, body)
    ]
    alike.sort(key=lambda other: other.created or date.max)
    return tuple(other.issue for other in alike[:MOST_NAMED])


def _is_earlier(other: SweptFailure, source: str, created: date | None, body: str) -> bool:
    """Where nothing tells, the swept report counts as the earlier one."""
    tracker, _, number = source.casefold().rpartition("#")
    other_tracker, _, other_number = other.source.casefold().rpartition("#")
    if tracker and tracker == other_tracker and number.isdecimal() and other_number.isdecimal():
        return int(other_number) < int(number)
    if created and other.created:
        # The same text on the same day is the report itself, saved to a file.
        return other.created <= created and (other.created, other.body) != (created, body)
    return other.source != source
