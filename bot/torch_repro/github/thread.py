"""Makes every call to GitHub about one issue."""

import logging
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, Literal
from urllib.parse import quote, urlsplit

from github import Github

from torch_repro.github.client import MOVED, GitHubError, api_url, calling, connect
from torch_repro.github.payloads import Comment, Issue, report_of
from torch_repro.model.report import Reference, Report, parse_reference
from torch_repro.util.errors import BadInputError

Reaction = Literal["eyes", "rocket", "confused", "+1", "-1"]
ROLES = ("triage", "write", "maintain", "admin")
# The author of whatever a workflow's own token writes.
ACTIONS_LOGIN = "github-actions[bot]"

log = logging.getLogger(__name__)


class MovedError(GitHubError):
    """The issue was transferred, or its repository renamed."""

    def __init__(self, old: Reference, new: Reference) -> None:
        super().__init__(f"{old} has moved to {new}", MOVED)
        self.new = new


class Thread:
    """With `dry_run`, writes are only logged."""

    def __init__(
        self, github: Github, reference: Reference, login: str | None = None, dry_run: bool = False
    ) -> None:
        self.reference, self.dry_run = reference, dry_run
        self._github, self._login = github, login
        self._repository = github.get_repo(reference.repository)
        self._issue = self._repository.get_issue(reference.number)
        self.roles = cache(self._roles)

    @cached_property
    def login(self) -> str:
        """Names the account that the bot writes as."""
        return self._login or login_of(self._github)

    def issue(self) -> Issue:
        with calling(f"read {self.reference}"):
            issue = Issue.model_validate(
                self._github.requester.requestJsonAndCheck("GET", self._issue.url)[1]
            )
        # PyGithub follows a redirect without a word.
        found = parse_reference(issue.html_url or "")
        if found and str(found).casefold() != str(self.reference).casefold():
            raise MovedError(self.reference, found)
        return issue

    def is_locked_out(self, issue: Issue) -> bool:
        """Only people with write access may comment on a locked issue, and an app is no person."""
        if not issue.locked:
            return False
        return self.login.endswith("[bot]") or not self.roles(self.login) & {"write", "admin"}

    def comments(self) -> list[Comment]:
        """Lists the comments, oldest first."""
        with calling(f"read the comments of {self.reference}"):
            listed = self._issue.get_comments()
            return [Comment.model_validate(comment, from_attributes=True) for comment in listed]

    def is_maintainer(self, login: str) -> bool:
        return not self.roles(login).isdisjoint(ROLES)

    def _roles(self, login: str) -> set[str]:
        """Returns the role's name, and the permission that a custom role is built on."""
        url = f"{self._repository.url}/collaborators/{quote(login)}/permission"
        try:
            answer = self._get(url, f"look up the role of {login}")
        except GitHubError as error:
            if error.status != 404:
                raise
            return set()
        return {answer.get("role_name"), answer.get("permission")} - {None}

    def has_reacted(self, comment_id: int, reaction: Reaction) -> bool:
        with calling("read reactions"):
            return any(
                given.content == reaction and given.user and given.user.login == self.login
                for given in self._issue.get_comment(comment_id).get_reactions()
            )

    def post(self, body: str) -> Comment | None:
        if self._skips(f"post:\n{body}"):
            return None
        with calling(f"comment on {self.reference}"):
            return Comment.model_validate(self._issue.create_comment(body), from_attributes=True)

    def edit(self, comment_id: int, body: str) -> None:
        if not self._skips(f"edit comment {comment_id} to:\n{body}"):
            with calling("edit the comment"):
                self._issue.get_comment(comment_id).edit(body)

    def delete(self, comment_id: int) -> None:
        """Another run may have deleted it first. If it stays, the next run will."""
        if not self._skips(f"delete comment {comment_id}"):
            with suppress(GitHubError), calling("delete a comment"):
                self._issue.get_comment(comment_id).delete()

    def react(self, comment_id: int, reaction: Reaction) -> None:
        """A lost reaction is no reason to lose the run."""
        if not self._skips(f"react with {reaction}"):
            try:
                with calling("react"):
                    self._issue.get_comment(comment_id).create_reaction(reaction)
            except GitHubError as error:
                log.warning("%s", error)

    def add_label(self, name: str) -> None:
        if not self._skips(f"add the label {name}"):
            with calling(f"add the label {name}"):
                self._issue.add_to_labels(name)

    def remove_label(self, name: str) -> None:
        if not self._skips(f"remove the label {name}"):
            with calling(f"remove the label {name}"):
                self._issue.remove_from_labels(name)

    def _get(self, url: str, purpose: str) -> Any:
        with calling(purpose):
            return self._github.requester.requestJsonAndCheck("GET", url)[1]

    def _skips(self, write: str) -> bool:
        if self.dry_run:
            log.warning("Dry run: would %s", write)
        return self.dry_run


def login_of(github: Github) -> str:
    try:
        with calling("identify the token"):
            return str(github.requester.requestJsonAndCheck("GET", "/user")[1]["login"])
    except GitHubError as error:
        # The tokens of workflows and apps may not ask who they are.
        if error.status != 403:
            raise
        return ACTIONS_LOGIN


def fetch_report(reference: Reference) -> Report:
    """Reads an issue with its comments. Only the configured API is ever contacted."""
    api_host = checked_host(reference)
    try:
        thread, issue = _follow_move(connect(), reference)
    except GitHubError as error:
        if not error.is_gone:
            raise
        raise BadInputError(
            f"{api_host} has no issue {reference}; for a private repository, set GITHUB_TOKEN"
        ) from error
    if issue.pull_request is not None:
        raise BadInputError(f"{reference} is a pull request, not an issue")
    return report_of(thread.reference, issue, thread.comments())


def _follow_move(github: Github, reference: Reference) -> tuple[Thread, Issue]:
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
