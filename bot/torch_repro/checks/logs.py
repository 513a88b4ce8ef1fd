"""Judges what a script that exits 0 has logged: graph breaks and warnings."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch_repro.checks.behaviour import WARNING, LogRecord
from torch_repro.checks.excerpts import excerpt, one_line
from torch_repro.checks.failures import RaisedAt, Signature
from torch_repro.checks.model import Check, JudgeInput, Judgement, Runs
from torch_repro.model.finding import LOG_LABELS, Outcome, Symptom
from torch_repro.source.messages import says_the_same


@dataclass(frozen=True)
class LoggedAt(Signature):
    symptom: Symptom
    # The source of the script's line that the record blames.
    line: str


@dataclass(frozen=True)
class LoggedWith(Signature):
    # The start of the reason.
    text: str


def judge_graph_breaks(given: JudgeInput) -> Judgement | None:
    claimed, logged = given.claim.graph_break, given.behaviour.logged_breaks
    if not (claimed and given.seen.ran_through):
        return None
    counted = given.behaviour.counted_breaks
    quotes = (*claimed.reasons, *(error.message for error in given.claim.errors))
    records = logged or counted
    matching = _quoted([*logged, *counted], quotes)
    matching += [record for record in logged if record.line in claimed.lines]
    if not (quotes or claimed.lines) and given.anchoring:
        # A print always breaks the graph, and is not what anyone reports.
        matching = [record for record in records if "print" not in record.line + record.reason]
    if len(logged) == 1 and matching:
        matching.append(logged[0])
    if judgement := _same(given, "graph_break", matching, records, quotes):
        return judgement
    bystanders = given.confirmed.bystanders
    new = [one for one in records if LoggedAt("graph_break", one.line) not in bystanders]
    if not new:
        return None
    summary = one_line(f"another graph break: {new[0].reason}")
    outcome: Outcome = "other_failure" if given.confirmed else "inconclusive"
    return Judgement(outcome, summary, excerpt(new[0].text), "graph_break")


def judge_warnings(given: JudgeInput) -> Judgement | None:
    if not given.seen.ran_through:
        return None
    records, quotes = (
        given.behaviour.warnings,
        [WARNING.sub("", one) for one in given.claim.warnings],
    )
    return _same(given, "warning", _quoted(records, quotes), records, quotes)


def _quoted(records: Sequence[LogRecord], quotes: Sequence[str]) -> list[LogRecord]:
    return [one for one in records if any(says_the_same(quote, one.reason) for quote in quotes)]


def _same(
    given: JudgeInput,
    symptom: Symptom,
    matching: list[LogRecord],
    records: Sequence[LogRecord],
    quotes: Sequence[str],
) -> Judgement | None:
    """The reported record, or any record on the line where it was confirmed."""

    def signatures(some: Sequence[LogRecord]) -> frozenset[Signature]:
        return frozenset(
            sign for one in some for sign in (LoggedAt(symptom, one.line), _words(one))
        )

    confirmed = given.confirmed
    lines = {one.line for one in confirmed.of_kind(LoggedAt) if one.symptom == symptom}
    lines |= {one.line for one in confirmed.of_kind(RaisedAt)}
    matching = matching or [
        record
        for record in records
        if (record.line in lines - {""} and _words(record) not in confirmed.bystanders)
        or _words(record) in confirmed.signatures
    ]
    if not matching:
        return None
    return Judgement(
        "same_failure",
        one_line(LOG_LABELS[symptom] + matching[0].reason),
        excerpt(matching[0].text),
        symptom,
        reworded=bool(quotes) and not _quoted(matching, quotes),
        signatures=signatures(matching),
        bystanders=signatures([record for record in records if record not in matching]),
    )


def _words(record: LogRecord) -> LoggedWith:
    return LoggedWith(record.reason[:80])


GRAPH_BREAK = Check(
    "graph_break",
    lambda claim: claim.graph_break,
    judge_graph_breaks,
    lambda _claim, _repro: ["a graph break"],
    quotes=lambda claim: claim.graph_break.reasons if claim.graph_break else (),
    needs=lambda _claim, _repro: Runs(logs="graph_breaks"),
)
WARNED = Check(
    "warning",
    lambda claim: claim.warnings,
    judge_warnings,
    lambda _claim, _repro: ["the quoted warning"],
    quotes=lambda claim: claim.warnings,
)
