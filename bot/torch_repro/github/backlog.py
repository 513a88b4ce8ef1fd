"""Saves a repository's issues to a JSON Lines file, which a sweep can read without a token."""

import json
import math
import time as clock
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any, Literal

from github import Github
from requests.utils import parse_header_links

from torch_repro.github.client import GitHubError, calling, connect, seconds_until_spare_requests
from torch_repro.github.gists import read_gists
from torch_repro.github.markers import is_marked
from torch_repro.github.payloads import Issue, SavedIssue, report_of
from torch_repro.github.thread import Thread
from torch_repro.model.report import Reference
from torch_repro.util.cancellation import Cancellation, CancelledError
from torch_repro.util.errors import BadInputError, as_bad_input
from torch_repro.util.files import write_text
from torch_repro.util.progress import Progress

PAGE = 100
KEPT_KEYS = ("number", "title", "body", "state", "html_url", "created_at", "updated_at")
# Fetching waits for the hourly limit to reset.
PATIENCE_SECONDS = 3700

# How a file starts that this module wrote.
FETCHED_SIGN = rb'\{"number": \d+, "title": [^\n]*"gists_read": '


@dataclass(frozen=True)
class Filters:
    # A report must have them all.
    labels: tuple[str, ...] = ()
    state: Literal["open", "closed", "all"] = "all"
    # Days of creation, both included.
    since: date | None = None
    until: date | None = None

    def spans(self, day: date | None) -> bool:
        if day is None:
            return not (self.since or self.until)
        return (self.since or day) <= day <= (self.until or day)


def fetch_backlog(
    repository: str,
    filters: Filters,
    path: Path,
    progress: Progress,
    deadline: float = math.inf,
    cancellation: Cancellation | None = None,
) -> int:
    """Returns the number of issues. At the deadline it raises `CancelledError`.

    Comments cost a request an issue, so those in the last file serve where nothing changed.
    The same goes for a fetch that was cut short: the next one reuses its draft.
    """
    github = connect(min(PATIENCE_SECONDS, max(deadline - clock.monotonic(), 0)))
    stop = cancellation or Cancellation()

    def pace() -> None:
        seconds = seconds_until_spare_requests(github)
        if clock.monotonic() + seconds >= deadline:
            raise CancelledError
        if seconds:
            minutes = math.ceil(seconds / 60)
            progress.say(f"waiting {minutes} minutes, so that new issues have requests left")
            stop.sleep(seconds)
        stop.check()

    draft, lines = path.with_name(f"{path.name}.part"), {}
    with as_bad_input(f"cannot write {path}"):
        known = _lines_by_change(path) | _lines_by_change(draft)
        with draft.open("a", encoding="utf-8", buffering=1) as file:
            # A draft may end in half a line.
            file.write("\n")
            for listed in _listing(github, repository, filters, progress, pace):
                if line := known.get((listed["html_url"], listed["updated_at"])):
                    issue = json.loads(line)
                else:
                    issue = _with_comments(github, repository, listed, pace)
                if not issue.get("gists_read"):
                    line = json.dumps(_with_gists(issue))
                    file.write(f"{line}\n")
                lines[listed["number"]] = line
        write_text(path, "".join(f"{lines[number]}\n" for number in sorted(lines)))
        draft.unlink()
    return len(lines)


def _lines_by_change(path: Path) -> dict[tuple[str, str], str]:
    known = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError, KeyError, TypeError):
            issue = json.loads(line)
            SavedIssue.model_validate(issue)
            known[issue["html_url"], issue["updated_at"]] = line.decode()
    return known


def _listing(
    github: Github, repository: str, filters: Filters, progress: Progress, pace: Callable[[], None]
) -> Iterator[dict[str, Any]]:
    url: str | None = f"/repos/{repository}/issues"
    query: dict[str, Any] = {"state": filters.state, "direction": "asc", "per_page": PAGE}
    if filters.labels:
        query["labels"] = ",".join(filters.labels)
    if filters.since:
        # It filters by the last change, which is never before the creation.
        query["since"] = datetime.combine(filters.since, time(), UTC).isoformat()
    count = 0
    while url:
        pace()
        try:
            with calling(f"list the issues of {repository}"):
                headers, page = github.requester.requestJsonAndCheck("GET", url, query)
        except GitHubError as error:
            if error.status != 404:
                raise
            advice = "for a private repository, set GITHUB_TOKEN"
            raise BadInputError(
                f"{repository} is no file, folder or repository; {advice}"
            ) from error
        for listed in page:
            created = datetime.fromisoformat(listed["created_at"]).date()
            if filters.until and created > filters.until:
                return
            # The bot's own issue about a test suite is no report.
            is_report = "pull_request" not in listed and not is_marked(listed.get("body") or "")
            if is_report and filters.spans(created):
                count += 1
                yield listed
        progress.say(f"{count} issues of {repository} listed")
        links = parse_header_links(headers.get("link", ""))
        url, query = next((link["url"] for link in links if link.get("rel") == "next"), None), {}


def _with_comments(
    github: Github, repository: str, listed: dict[str, Any], pace: Callable[[], None]
) -> dict[str, Any]:
    reference, comments = Reference(repository, listed["number"]), []
    if listed["comments"]:
        pace()
        try:
            comments = Thread(github, reference).comments()
        except GitHubError as error:
            # It was deleted or moved a moment ago, and the next listing will lack it.
            if not error.is_gone:
                raise
    issue = Issue.model_validate(listed)
    replies = report_of(reference, issue, comments).replies
    return {
        **{key: listed[key] for key in KEPT_KEYS},
        "labels": [label.name for label in issue.labels],
        "comments": [
            {"body": reply.body, "html_url": reply.url}
            | ({} if reply.is_authors else {"is_authors": False})
            for reply in replies
        ],
    }


def _with_gists(issue: dict[str, Any]) -> dict[str, Any]:
    """Adds the gists' files. Those of an earlier try stay, unless this one gets more."""
    saved = SavedIssue.model_validate(issue)
    report, is_all = read_gists(saved.model_copy(update={"gist_files": ()}).report(""))
    files = max(report.attachments, saved.gist_files, key=len)
    return issue | {"gist_files": [file.model_dump() for file in files], "gists_read": is_all}
