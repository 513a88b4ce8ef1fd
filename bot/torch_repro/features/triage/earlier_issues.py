"""Finds the earlier reports of a sweep that showed the same failure, from its `failures.json`."""

import re
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from torch_repro.model.finding import EarlierIssue, Finding, Run
from torch_repro.source.messages import unwrapped, words
from torch_repro.util.errors import BadInputError, cause_of
from torch_repro.util.values import Value, first_problem

# A message this short, such as a bare assertion, is told apart by where it was raised.
FEWEST_WORDS, COMPARED_WORDS = 4, 40
OUTER_CLASS = re.compile(r"(?:\w+\.)*(\w+)(?:: |$)")
FRAME = re.compile(r'^ *File "([^"\n]+)", line \d+, in (\S+)\n(?:    (.*))?', re.MULTILINE)
# Any wrong result ends in these, whatever its cause.
OWN_CHECK = re.compile(r"repro\.py$|(?:^|/)(?:testing|unittest)/")

# The oldest are the ones to close a duplicate against.
MOST_NAMED = 5

FAILURES = "failures.json"


# It is stored in `failures.json`: the error's class, and then its words.
SharedSignature = tuple[str, ...]


def signatures(finding: Finding) -> set[SharedSignature]:
    """Returns a signature for each wording that the failure had on the builds that showed it."""
    if finding.symptom not in ("exception", "warning", "graph_break"):
        return set()
    failing = (run for run in finding.runs if run.outcome == "same_failure" and not run.reworded)
    return set(filter(None, map(_signature, failing)))


def _signature(run: Run) -> SharedSignature | None:
    outer = OUTER_CLASS.match(run.summary)
    message, inner = unwrapped(run.summary[outer.end() if outer else 0 :])
    kind, said = inner[-1] if inner else outer[1] if outer else "", words(message)[:COMPARED_WORDS]
    frames = FRAME.findall(run.traceback)
    file, function, line = frames[-1] if frames else ("", "", "")
    if OWN_CHECK.search(file) and (kind == "AssertionError" or line.startswith("raise")):
        return None
    if len(said) >= FEWEST_WORDS:
        return kind, *said
    return (kind, *said, file, function, line) if file.startswith("torch") else None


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


def load_failures(place: Path | None) -> tuple[SweptFailure, ...]:
    """`place` is a sweep's folder, or any file in it."""
    if place is None:
        return ()
    path = (place.parent if place.is_file() else place) / FAILURES
    advice = f"`torch-repro merge {path.parent} --out {path.parent}` writes it for a sweep there"
    try:
        return SweptFailures.model_validate_json(path.read_bytes()).failures
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {cause_of(error)}", advice) from error
    except ValidationError as error:
        raise BadInputError(f"{path} is damaged: {first_problem(error)}", advice) from error
