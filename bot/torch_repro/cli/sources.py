"""SOURCE to a report."""

import codecs
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from torch_repro.errors import BadInputError
from torch_repro.github.references import parse_reference
from torch_repro.reading.gists import gist_ids
from torch_repro.report import Attachment, Reply, Report

# Far above any issue with all its comments. It stops a wrong file before it is read whole.
LARGEST_FILE = 16 * 2**20
ONE_OF_MANY = re.compile(r"(.+)#([0-9]{1,10})", re.DOTALL)


class _Comment(BaseModel):
    body: str | None = None
    html_url: str | None = None


class _Label(BaseModel):
    name: str


class _Issue(BaseModel):
    body: str | None
    title: str | None = None
    created_at: datetime | None = None
    # GitHub's own objects give just the number of comments.
    comments: list[_Comment | str] | int | None = None

    def report(self, source: str) -> Report:
        comments = self.comments if isinstance(self.comments, list) else []
        return Report(
            body=self.body or "",
            title=self.title or "",
            created=self.created_at.date() if self.created_at else None,
            replies=tuple(
                Reply(body=one)
                if isinstance(one, str)
                else Reply(body=one.body or "", url=one.html_url)
                for one in comments
            ),
            source=source,
        )


Issue = TypeVar("Issue", bound=_Issue)


class IssueObject(_Issue):
    """With the keys that only a sweep reads."""

    number: int | None = None
    html_url: str | None = None
    state: str | None = None
    labels: list[_Label | str] | None = None
    pull_request: object = None
    # The gists that `fetch` has read.
    gist_files: tuple[Attachment, ...] = ()

    def report(self, source: str) -> Report:
        return super().report(source).model_copy(update={"attachments": self.gist_files})


def load_report(source: str) -> Report:
    if not Path(source).exists():
        if (named := ONE_OF_MANY.fullmatch(source)) and Path(named[1]).is_file():
            return with_gists(_numbered(Path(named[1]), int(named[2])).report(source))
        if parse_reference(source):
            from torch_repro.github.issues import fetch_report

            return with_gists(fetch_report(source))
    return with_gists(report_in(read_text(source), source))


def report_in(text: str, source: str) -> Report:
    suffix = Path(source).suffix.lower()
    if suffix == ".json":
        return issue_report(text, source)
    return Report(body=text, source=source, is_script=suffix == ".py")


def with_gists(report: Report) -> Report:
    if report.attachments or not list(gist_ids(report)):
        return report
    # Late, since PyGithub takes longer to import than a sandbox takes to start.
    from torch_repro.github import gists

    return gists.with_gists(report)


def issue_report(text: str, source: str) -> Report:
    return _parse(_Issue, text, source).report(source)


def parse_issue(text: str | bytes, source: str) -> IssueObject:
    return _parse(IssueObject, text, source)


def _parse(kind: type[Issue], text: str | bytes, source: str) -> Issue:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{part}: " for part in problem["loc"][:1])
        raise BadInputError(f"{source} is not a GitHub issue: {place}{problem['msg']}") from error


def json_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                if content := line.removeprefix(codecs.BOM_UTF8).strip():
                    yield number, content
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from error


def _numbered(path: Path, number: int) -> IssueObject:
    found = None
    for _, line in json_lines(path):
        with suppress(BadInputError):
            issue = parse_issue(line, str(path))
            found = issue if issue.number == number else found
    if found is None:
        raise BadInputError(f"{path} has no issue with the number {number}")
    return found


def read_text(source: str) -> str:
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
