"""From an issue and its comments to a Report."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from torch_repro.errors import BadInputError
from torch_repro.github.client import GitHubError, api_url, connect
from torch_repro.github.commands import is_command
from torch_repro.github.markers import is_marked
from torch_repro.github.payloads import Comment, Issue
from torch_repro.github.references import Reference, parse_reference
from torch_repro.github.thread import Thread
from torch_repro.report import Reply, Report


def is_issue_reference(source: str) -> bool:
    return parse_reference(source) is not None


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


def report_of(reference: Reference, issue: Issue, comments: Iterable[Comment]) -> Report:
    return Report(
        title=issue.title,
        body=issue.body or "",
        created=issue.created_at.date() if issue.created_at else None,
        replies=tuple(Reply(body=c.body, url=c.html_url) for c in comments if _is_reply(c)),
        source=str(reference),
    )


def _is_reply(comment: Comment) -> bool:
    # With a personal token, only the marker tells the bot's comments from a person's.
    from_bot = (comment.user and comment.user.is_bot) or is_marked(comment.body)
    return not from_bot and not is_command(comment.body)
