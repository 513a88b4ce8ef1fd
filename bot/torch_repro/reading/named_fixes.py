"""The pull requests that a report's replies name as the fix."""

import re

from torch_repro.model.report import Report

MOST_FIXES = 3
HOME = re.compile(r"([\w.-]+/[\w.-]+)(?:#|/issues/)[0-9]+")
PULL = (
    r"\[?(?:https://(?:redirect\.)?github\.com/(?P<linked>[\w.-]+/[\w.-]+)/pull/"
    r"|(?<![\w/&])(?P<named>[\w.-]{1,100}/[\w.-]{1,100})?#)(?P<number>[0-9]{1,9})\b"
)
FIXED = r"(?:fixed|resolved|solved|addressed|closed)"
AS_FIX = (
    re.compile(
        rf"\b(?:{FIXED}(?: \w+){{0,3}} (?:by|in|with|via|after)|fix(?: is| was)?(?: in| here)?:?)"
        rf"(?: (?:the|this|PR|pull request))*:? \(?{PULL}",
        re.IGNORECASE,
    ),
    re.compile(
        rf"{PULL}\S{{0,200}}(?: (?:should|will|would|might|may|has|have|probably|likely))* "
        rf"(?:fix(?:es)?|resolves?|solves?|address(?:es)?|{FIXED}) (?:this|it|that|the)\b",
        re.IGNORECASE,
    ),
)
DENIED = re.compile(r"(?:\bnot|n['\u2019]t|\bnever)(?: \w+){0,2} $", re.IGNORECASE)
QUOTED = re.compile(r"^```.*?(?:^```|\Z)|^>[^\n]*", re.MULTILINE | re.DOTALL)


def named_fixes(report: Report, repository: str | None) -> list[int]:
    """The latest first. A bare number belongs to the repository that the report is in."""
    home = HOME.search(report.source)
    at_home = not home or (repository or "").lower() in ("", home[1].lower())
    numbers: list[int] = []
    for reply in report.replies:
        text = " ".join(QUOTED.sub(" . ", reply.body).split())
        for found in (found for pattern in AS_FIX for found in pattern.finditer(text)):
            named = (found["linked"] or found["named"] or "").lower()
            is_ours = named == (repository or "").lower() if named else at_home
            if is_ours and not DENIED.search(text[max(found.start() - 40, 0) : found.start()]):
                numbers.append(int(found["number"]))
    return list(dict.fromkeys(reversed(numbers)))[:MOST_FIXES]
