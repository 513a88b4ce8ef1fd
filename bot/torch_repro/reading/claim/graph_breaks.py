"""The graph breaks that a report quotes from Dynamo's log."""

import re

from torch_repro.code import logs
from torch_repro.reading.text.posts import Post

# A reason and its frames stand within this many lines of the start of the entry.
_ENTRY_LINES = 40

_ENTRY = re.compile(r"\s*+Graph break(?: in user code at|: | due to )")
_REASON = re.compile(
    r"\s*+(?:Graph break: |(?:Graph Break |Failure )?Reason: ?|(?=Graph break due to))"
    r"(?:Unsupported: )?(.*)"
)
_FILLER = re.compile(r"^skip: |from user code at.*")


def quoted_graph_breaks(post: Post) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The reasons, and the innermost source line of each."""
    reasons: list[str] = []
    blamed: dict[int, str] = {}
    text = "\n".join(post.texts("quote", "prose"))
    lines = [logs.without_prefix(line) for line in text.split("\n")]
    entry = None
    for number, (line, after) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        if _ENTRY.match(line) or line.strip() == "Failure Reason:":
            entry = number
        elif entry is not None and (number - entry > _ENTRY_LINES or "Traceback (" in line):
            entry = None
        if entry is None:
            continue
        if reason := _REASON.match(line):
            reasons.append(_FILLER.sub("", reason[1] or after).strip())
        elif logs.FRAME.match(line) and "site-packages" not in line and not logs.FRAME.match(after):
            blamed[entry] = after.strip()
    return _distinct(reasons), _distinct(list(blamed.values()))


def _distinct(texts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))
