"""Gives the signatures by which the failures of different reports are compared."""

import re

from torch_repro.code.messages import unwrapped, words
from torch_repro.finding import Finding, Run
from torch_repro.inquiry.judge.model import Signature

# A message this short, such as a bare assertion, is told apart by where it was raised.
TELLING_WORDS, COMPARED_WORDS = 4, 40
OUTER_CLASS = re.compile(r"(?:\w+\.)*(\w+)(?:: |$)")
FRAME = re.compile(r'^ *File "([^"\n]+)", line \d+, in (\S+)\n(?:    (.*))?', re.MULTILINE)
# Any wrong result ends in these, whatever its cause.
OWN_CHECK = re.compile(r"repro\.py$|(?:^|/)(?:testing|unittest)/")


def signatures(finding: Finding) -> set[Signature]:
    """One for each wording that the failure had on the builds that showed it."""
    if finding.symptom not in ("exception", "warning", "graph_break"):
        return set()
    failing = (run for run in finding.runs if run.outcome == "same_failure" and not run.reworded)
    return set(filter(None, map(_signature, failing)))


def _signature(run: Run) -> Signature | None:
    outer = OUTER_CLASS.match(run.summary)
    message, inner = unwrapped(run.summary[outer.end() if outer else 0 :])
    kind, said = inner[-1] if inner else outer[1] if outer else "", words(message)[:COMPARED_WORDS]
    frames = FRAME.findall(run.traceback)
    file, function, line = frames[-1] if frames else ("", "", "")
    if OWN_CHECK.search(file) and (kind == "AssertionError" or line.startswith("raise")):
        return None
    if len(said) >= TELLING_WORDS:
        return kind, *said
    return (kind, *said, file, function, line) if file.startswith("torch") else None
