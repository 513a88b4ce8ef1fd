"""Judges what a script that exits 0 has logged: graph breaks and warnings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from torch_repro.checks.excerpts import excerpt, last_script_line, one_line
from torch_repro.checks.model import JudgeInput, Judgement
from torch_repro.model.finding import LOG_LABELS, Outcome, Symptom
from torch_repro.source.logs import without_prefix
from torch_repro.source.messages import says_the_same

BREAK_START = re.compile(r"(?:Reason: )?Graph break(?::| in user code| \(user stack)")
BREAK_HEADER = re.compile(
    r"Graph break(?: in user code at \S+| \(user stack[^\n]*?\d)?:?\s*(?:(?:Graph Break )?Reason:)?"
)
STACK_START = re.compile(r"from user code at|User code traceback")
WARNING = re.compile(
    r"^.*?(?:\b\w*Warning: |\[W[ \d].{0,200}?\] |^W\d{4} .{0,200}?\] |WARNING\]?:?)"
)
# A warning's text seldom runs longer.
WARNING_LINES = 4


@dataclass(frozen=True)
class LogRecord:
    reason: str
    # The source of the script's line that it blames; empty if none.
    line: str
    text: str


def judge_graph_breaks(given: JudgeInput) -> Judgement | None:
    claim, script = given.claim, given.repro.script
    logged = logged_breaks(given.seen.stderr, script)
    # Dynamo's counters name no line, but also cover builds and cases that log nothing.
    counted = [LogRecord(reason, "", reason) for reason in given.seen.graph_breaks]
    quotes = (*claim.graph_break_reasons, *(error.message for error in claim.errors))
    records = logged or counted
    matching = _quoted([*logged, *counted], quotes)
    matching += [record for record in logged if record.line in claim.graph_break_lines]
    if not (quotes or claim.graph_break_lines) and given.anchoring:
        # A print always breaks the graph, and is not what anyone reports.
        matching = [record for record in records if "print" not in record.line + record.reason]
    if len(logged) == 1 and matching:
        matching.append(logged[0])
    if judgement := _same(given, "graph_break", "break", matching, records, quotes):
        return judgement
    new = [record for record in records if ("break", record.line) not in given.confirmed.bystanders]
    if not new:
        return None
    summary = one_line(f"another graph break: {new[0].reason}")
    outcome: Outcome = "other_failure" if given.confirmed else "inconclusive"
    return Judgement(outcome, summary, excerpt(new[0].text), "graph_break")


def judge_warnings(given: JudgeInput) -> Judgement | None:
    lines = f"{given.seen.stderr}\n{given.seen.stdout}".split("\n")
    records = []
    for number, line in enumerate(lines):
        if start := WARNING.match(line):
            text = "\n".join(lines[number : number + WARNING_LINES])
            blamed = last_script_line(line, given.repro.script)
            records.append(LogRecord(text[start.end() :], blamed, text))
    quotes = [WARNING.sub("", quote) for quote in given.claim.warnings]
    return _same(given, "warning", "warn", _quoted(records, quotes), records, quotes)


def logged_breaks(stderr: str, script: str) -> list[LogRecord]:
    texts: list[str] = []
    for line in stderr.split("\n"):
        if "__graph_breaks" in line:
            line = without_prefix(line)
            if BREAK_START.match(line.strip()):
                texts.append("")
            if texts:
                texts[-1] += line + "\n"
    return [
        LogRecord(
            # Some versions log the reason after the stack.
            STACK_START.split(BREAK_HEADER.sub("", text))[0].strip()
            or text.strip().split("\n")[-1],
            last_script_line(text, script),
            text,
        )
        for text in texts
    ]


def _quoted(records: Sequence[LogRecord], quotes: Sequence[str]) -> list[LogRecord]:
    return [one for one in records if any(says_the_same(quote, one.reason) for quote in quotes)]


def _same(
    given: JudgeInput,
    symptom: Symptom,
    kind: str,
    matching: list[LogRecord],
    records: Sequence[LogRecord],
    quotes: Sequence[str],
) -> Judgement | None:
    """The reported record, or any record on the line where it was confirmed."""
    confirmed = given.confirmed
    lines = {
        signature[-1] for signature in confirmed.of_kind(kind) | confirmed.of_kind("raise")
    } - {""}
    matching = matching or [
        record
        for record in records
        if (record.line in lines and ("bystander", record.reason[:80]) not in confirmed.bystanders)
        or ("reason", record.reason[:80]) in confirmed.signatures
    ]
    if not matching:
        return None
    others = [record for record in records if record not in matching]
    return Judgement(
        "same_failure",
        one_line(LOG_LABELS[symptom] + matching[0].reason),
        excerpt(matching[0].text),
        symptom,
        reworded=bool(quotes) and not _quoted(matching, quotes),
        signatures=frozenset(
            signature
            for one in matching
            for signature in ((kind, one.line), ("reason", one.reason[:80]))
        ),
        bystanders=frozenset(
            signature
            for one in others
            for signature in ((kind, one.line), ("bystander", one.reason[:80]))
        ),
    )
