"""Judges what a script that exits 0 has logged: graph breaks and warnings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from torch_repro.finding import Symptom
from torch_repro.inquiry.excerpts import excerpt, last_script_line, one_line
from torch_repro.inquiry.messages import says_the_same
from torch_repro.inquiry.model import Judgement
from torch_repro.inquiry.scene import Scene
from torch_repro.reading.logs import without_prefix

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
class Entry:
    reason: str
    # The source of the script's line that it blames; empty if none.
    line: str
    text: str


def judge_graph_breaks(scene: Scene) -> Judgement | None:
    claim, script = scene.claim, scene.repro.script
    logged = logged_breaks(scene.seen.stderr, script)
    # Dynamo's counters name no line, but also cover builds and cases that log nothing.
    counted = [Entry(reason, "", reason) for reason in scene.seen.graph_breaks]
    quotes = (*claim.graph_break_reasons, *(error.message for error in claim.errors))
    entries = logged or counted
    matching = _quoted([*logged, *counted], quotes)
    matching += [entry for entry in logged if entry.line in claim.graph_break_lines]
    if not (quotes or claim.graph_break_lines) and scene.anchoring:
        # A print always breaks the graph, and is not what anyone reports.
        matching = [entry for entry in entries if "print" not in entry.line + entry.reason]
    if len(logged) == 1 and matching:
        matching.append(logged[0])
    if judgement := _same(scene, "graph_break", "break", matching, entries, quotes):
        return judgement
    new = [entry for entry in entries if ("break", entry.line) not in scene.confirmed.bystanders]
    if not new:
        return None
    summary = one_line(f"another graph break: {new[0].reason}")
    outcome = "other_failure" if scene.confirmed else "inconclusive"
    return Judgement(outcome, summary, excerpt(new[0].text), "graph_break")  # type: ignore[arg-type]


def judge_warnings(scene: Scene) -> Judgement | None:
    lines = f"{scene.seen.stderr}\n{scene.seen.stdout}".split("\n")
    entries = []
    for number, line in enumerate(lines):
        if start := WARNING.match(line):
            text = "\n".join(lines[number : number + WARNING_LINES])
            blamed = last_script_line(line, scene.repro.script)
            entries.append(Entry(text[start.end() :], blamed, text))
    quotes = [WARNING.sub("", quote) for quote in scene.claim.warnings]
    return _same(scene, "warning", "warn", _quoted(entries, quotes), entries, quotes)


def logged_breaks(stderr: str, script: str) -> list[Entry]:
    texts: list[str] = []
    for line in stderr.split("\n"):
        if "__graph_breaks" in line:
            line = without_prefix(line)
            if BREAK_START.match(line.strip()):
                texts.append("")
            if texts:
                texts[-1] += line + "\n"
    return [
        Entry(
            # Some versions log the reason after the stack.
            STACK_START.split(BREAK_HEADER.sub("", text))[0].strip()
            or text.strip().split("\n")[-1],
            last_script_line(text, script),
            text,
        )
        for text in texts
    ]


def _quoted(entries: Sequence[Entry], quotes: Sequence[str]) -> list[Entry]:
    return [one for one in entries if any(says_the_same(quote, one.reason) for quote in quotes)]


def _same(
    scene: Scene,
    symptom: Symptom,
    kind: str,
    matching: list[Entry],
    entries: Sequence[Entry],
    quotes: Sequence[str],
) -> Judgement | None:
    """The reported entry, or any entry on the line where it was confirmed."""
    confirmed = scene.confirmed
    lines = {mark[-1] for mark in confirmed.marked(kind) | confirmed.marked("raise")} - {""}
    matching = matching or [
        entry
        for entry in entries
        if (entry.line in lines and ("bystander", entry.reason[:80]) not in confirmed.bystanders)
        or ("reason", entry.reason[:80]) in confirmed.marks
    ]
    if not matching:
        return None
    others = [entry for entry in entries if entry not in matching]
    label = symptom.replace("_", " ")
    return Judgement(
        "same_failure",
        one_line(f"{label}: {matching[0].reason}"),
        excerpt(matching[0].text),
        symptom,
        reworded=bool(quotes) and not _quoted(matching, quotes),
        marks=frozenset(
            mark for one in matching for mark in ((kind, one.line), ("reason", one.reason[:80]))
        ),
        bystanders=frozenset(
            mark for one in others for mark in ((kind, one.line), ("bystander", one.reason[:80]))
        ),
    )
