"""The gists that a report links."""

import re

from torch_repro.report import Report

_LINK = re.compile(
    r"(?<![\w.@/-])(?:https?://)?gist\.github(?:usercontent)?\.com/"
    r"(?:[\w-]{1,39}/)?([0-9a-f]{32}|[0-9a-f]{20})(?![\w-])",
    re.I | re.A,
)


def gist_ids(report: Report) -> tuple[str, ...]:
    """Each linked gist once, those of the body first."""
    texts = [report.body, *(reply.body for reply in report.replies)]
    return tuple(dict.fromkeys(gist.lower() for text in texts for gist in _LINK.findall(text)))
