"""Fetches one issue from GitHub, as a Report."""

from urllib.parse import urlsplit

from torch_repro.errors import BadInputError
from torch_repro.github.client import GitHubError, api_url, connect
from torch_repro.github.issue_reports import report_of
from torch_repro.github.references import Reference, parse_reference
from torch_repro.github.thread import Thread
from torch_repro.report import Report


def fetch_report(source: str) -> Report:
    """Reads `owner/repo#N` or an issue's URL. Only the configured API is ever contacted."""
    reference = parse_reference(source)
    if reference is None:
        raise BadInputError(f"{source} is neither owner/repo#N nor the URL of an issue")
    api_host = checked_host(reference)
    thread = Thread(connect(), reference)
    try:
        issue = thread.issue()
    except GitHubError as error:
        if error.status not in (404, 410):
            raise
        raise BadInputError(
            f"{api_host} has no issue {reference}; for a private repository, set GITHUB_TOKEN"
        ) from error
    if issue.pull_request is not None:
        raise BadInputError(f"{reference} is a pull request, not an issue")
    return report_of(reference, issue, thread.comments())


def checked_host(reference: Reference) -> str:
    api_host = urlsplit(api_url()).netloc
    if reference.host not in (None, "github.com", api_host, api_host.removeprefix("api.")):
        raise BadInputError(
            f"{reference.host} is not the configured GitHub ({api_host}): "
            "for GitHub Enterprise, set GITHUB_API_URL"
        )
    return api_host
