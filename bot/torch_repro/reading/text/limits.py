"""Refuses reports that are empty, binary or too large."""

import re

from torch_repro.model.report import Report
from torch_repro.source.logs import normalise
from torch_repro.util.errors import BadInputError

# Thirty times GitHub's limit for one post, which leaves room for replies and gists.
MAX_CHARACTERS = 2_000_000
# Reading costs time by the line; a post of 65,536 characters has a few thousand.
MAX_LINES = 50_000
# Python itself stops at 200 brackets; logs with symbolic sizes go a little deeper.
MAX_NESTING = 1_000
# Pasted terminal logs hold a few control characters; compressed data has about one in ten.
MAX_CONTROL_SHARE = 0.05

_CONTROL = re.compile("[\x00-\x07\x0e-\x1a\x1c-\x1f\ufffd]")
_NESTING = re.compile(r"[()\[\]{}]|(?<![(\[{])\n")
_QUOTE_LEVELS = re.compile(rf"^(?:> ?){{{MAX_NESTING + 1}}}", re.M)


def check_limits(report: Report, code: str | None, error: str | None) -> None:
    others = [reply.body for reply in report.replies] + [file.text for file in report.attachments]
    others += report.files.values()
    texts = [report.title, report.body, code or "", error or "", *others]
    size = sum(map(len, texts))
    if size > MAX_CHARACTERS:
        raise BadInputError(
            f"the report has {size:,} characters; the limit is {MAX_CHARACTERS:,}. "
            "Cut it down to the script and its error."
        )
    lines = sum(normalise(text).count("\n") for text in texts)
    if lines > MAX_LINES:
        raise BadInputError(
            f"the report has {lines:,} lines; the limit is {MAX_LINES:,}. "
            "Cut it down to the script and its error."
        )
    # Only the report proper is refused for its content: one odd reply must not silence the bot.
    own = "\n".join([report.title, report.body, code or ""])
    if len(_CONTROL.findall(own)) > MAX_CONTROL_SHARE * len(own):
        raise BadInputError(
            f"the report is binary data: over {MAX_CONTROL_SHARE:.0%} of it is control "
            "characters. Save it as UTF-8 text."
        )
    if not any(normalise(text).strip() for text in texts):
        raise BadInputError("the report is empty: it has no title and no text.")
    if _nests_too_deeply(own):
        raise BadInputError(
            f"the report nests brackets or quotations deeper than the limit of {MAX_NESTING:,}."
        )


def _nests_too_deeply(text: str) -> bool:
    depth = 0
    for mark in _NESTING.findall(text):
        # Cut-off log lines leave brackets open, so most line ends start the count again.
        depth = 0 if mark == "\n" else depth + 1 if mark in "([{" else max(depth - 1, 0)
        if depth > MAX_NESTING:
            return True
    return bool(_QUOTE_LEVELS.search(text))
