"""Groups reports whose scripts showed the same failure. Pure."""

import re
from collections.abc import Collection, Mapping

from torch_repro.finding import Finding, Run
from torch_repro.inquiry.judge.messages import unwrapped, words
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


def groups(signed: Mapping[str, Collection[Signature]]) -> list[list[str]]:
    """Keys that share a signature, directly or through others. The largest group comes first."""
    holders: dict[Signature, list[str]] = {}
    for key, own in signed.items():
        for signature in own:
            holders.setdefault(signature, []).append(key)
    order = {key: at for at, key in enumerate(signed)}
    found, placed = [], set()
    for key in signed:
        members, todo = [], [key]
        while todo:
            if (member := todo.pop()) not in placed:
                placed.add(member)
                members.append(member)
                todo += [other for one in signed[member] for other in holders.pop(one, ())]
        if len(members) > 1:
            found.append(sorted(members, key=order.__getitem__))
    return sorted(found, key=len, reverse=True)
