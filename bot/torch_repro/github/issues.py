"""Fetches one issue from GitHub, as a Report."""

from urllib.parse import urlsplit

from github import Github

from torch_repro.errors import BadInputError
from torch_repro.github.client import GitHubError, api_url, connect
from torch_repro.github.issue_reports import report_of
from torch_repro.github.payloads import Issue
from torch_repro.github.references import Reference, parse_reference
from torch_repro.github.thread import MovedError, Thread
from torch_repro.report import Report


def fetch_report(source: str) -> Report:
    """Reads `owner/repo#N` or an issue's URL. Only the configured API is ever contacted."""
    reference = parse_reference(source)
    if reference is None:
        raise BadInputError(f"{source} is neither owner/repo#N nor the URL of an issue")
    api_host = checked_host(reference)
    try:
        thread, issue = _where_it_is_now(connect(), reference)
    except GitHubError as error:
        if not error.is_gone:
            raise
        raise BadInputError(
            f"{api_host} has no issue {reference}; for a private repository, set GITHUB_TOKEN"
        ) from error
    if issue.pull_request is not None:
        raise BadInputError(f"{reference} is a pull request, not an issue")
    return report_of(thread.reference, issue, thread.comments())


def _where_it_is_now(github: Github, reference: Reference) -> tuple[Thread, Issue]:
    """The comments of a transferred issue are not redirected."""
    thread = Thread(github, reference)
    try:
        return thread, thread.issue()
    except MovedError as moved:
        thread = Thread(github, moved.new)
        return thread, thread.issue()


def checked_host(reference: Reference) -> str:
    api_host = urlsplit(api_url()).netloc
    if reference.host not in (None, "github.com", api_host, api_host.removeprefix("api.")):
        raise BadInputError(
            f"{reference.host} is not the configured GitHub ({api_host}): "
            "for GitHub Enterprise, set GITHUB_API_URL"
        )
    return api_host
