"""SOURCE to a report."""

import sys
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from torch_repro.errors import BadInputError
from torch_repro.github.references import parse_reference
from torch_repro.reading.gists import gist_ids
from torch_repro.report import Reply, Report

# Far above any issue with all its comments. It stops a wrong file before it is read whole.
LARGEST_FILE = 16 * 2**20


class _Comment(BaseModel):
    body: str | None = None
    html_url: str | None = None


class _Issue(BaseModel):
    body: str | None
    title: str | None = None
    created_at: datetime | None = None
    # GitHub's own objects give just the number of comments.
    comments: list[_Comment | str] | int | None = None


def load_report(source: str) -> Report:
    if not Path(source).exists() and parse_reference(source):
        from torch_repro.github.issues import fetch_report

        return with_gists(fetch_report(source))
    text, suffix = _read(source), Path(source).suffix.lower()
    if suffix == ".json":
        return with_gists(issue_report(text, source))
    return with_gists(Report(body=text, source=source, is_script=suffix == ".py"))


def with_gists(report: Report) -> Report:
    if not list(gist_ids(report)):
        return report
    # Late, since PyGithub takes longer to import than a sandbox takes to start.
    from torch_repro.github import gists

    return gists.with_gists(report)


def issue_report(text: str, source: str) -> Report:
    try:
        issue = _Issue.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{part}: " for part in problem["loc"][:1])
        raise BadInputError(f"{source} is not a GitHub issue: {place}{problem['msg']}") from error
    comments = issue.comments if isinstance(issue.comments, list) else []
    return Report(
        body=issue.body or "",
        title=issue.title or "",
        created=issue.created_at.date() if issue.created_at else None,
        replies=tuple(
            Reply(body=one)
            if isinstance(one, str)
            else Reply(body=one.body or "", url=one.html_url)
            for one in comments
        ),
        source=source,
    )


def _read(source: str) -> str:
    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise BadInputError(f"cannot read {source}: {error.strerror}") from error
    if len(content) > LARGEST_FILE:
        raise BadInputError(f"{source} is larger than the limit of {LARGEST_FILE // 2**20} MB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        cause = f"it is binary, or not UTF-8 (at byte {error.start}). Save it as UTF-8"
        raise BadInputError(f"cannot read {source}: {cause}") from error
