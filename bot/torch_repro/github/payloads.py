"""The parts of GitHub's JSON that the bot reads, and the Report that an issue makes."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from torch_repro.github.commands import is_command
from torch_repro.github.markers import is_marked
from torch_repro.model.report import Attachment, Reference, Reply, Report
from torch_repro.util.errors import BadInputError
from torch_repro.util.values import first_problem

# `gh` has other names for some keys than the API has.
_ADDRESS = AliasChoices("html_url", "url")
_AUTHOR = AliasChoices("user", "author")


class Payload(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")


class User(Payload):
    login: str = ""
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot"


class Label(Payload):
    name: str


class Issue(Payload):
    number: int
    html_url: str | None = None
    title: str = ""
    body: str | None = None
    # None for a deleted account.
    user: User | None = None
    state: str = "open"
    locked: bool = False
    labels: tuple[Label, ...] = ()
    type: Label | None = None
    created_at: datetime | None = None
    pull_request: dict[str, object] | None = None

    def has_label(self, name: str) -> bool:
        return any(label.name.casefold() == name.casefold() for label in self.labels)

    def is_authors(self, comment: "Comment") -> bool:
        is_own = self.user and comment.is_by(self.user.login)
        # With a personal token, the bot may be the author too.
        return bool(is_own) and not is_marked(comment.body)


class Reactions(Payload):
    eyes: int = 0


class Comment(Payload):
    id: int
    body: str = ""
    user: User | None = None
    html_url: str | None = None
    reactions: Reactions | None = None

    def is_by(self, login: str) -> bool:
        return self.user is not None and self.user.login.casefold() == login.casefold()


class SavedComment(Payload):
    body: str | None = None
    html_url: str | None = Field(None, validation_alias=_ADDRESS)
    user: User | None = Field(None, validation_alias=_AUTHOR)
    # `fetch` stores this in place of any name.
    is_authors: bool = True


class SavedIssue(Payload):
    """An issue in a file, which may lack any key but `body`."""

    body: str | None
    title: str | None = None
    user: User | None = Field(None, validation_alias=_AUTHOR)
    created_at: datetime | None = Field(
        None, validation_alias=AliasChoices("created_at", "createdAt")
    )
    # GitHub's own objects give just the number of comments.
    comments: list[SavedComment | str] | int | None = None
    number: int | None = None
    html_url: str | None = Field(None, validation_alias=_ADDRESS)
    state: str | None = None
    labels: list[Label | str] | None = None
    pull_request: object = None
    # The gists that `fetch` has read.
    gist_files: tuple[Attachment, ...] = ()

    def report(self, source: str) -> Report:
        listed = self.comments if isinstance(self.comments, list) else []
        comments = (SavedComment(body=one) if isinstance(one, str) else one for one in listed)
        return report_of(source, self, comments, self.gist_files)


def parse_issue(text: str | bytes, source: str) -> SavedIssue:
    try:
        return SavedIssue.model_validate_json(text)
    except ValidationError as error:
        problem = first_problem(error)
        place = "".join(f"{part}: " for part in problem.place[:1])
        advice = "With gh, name `body` after --json" if problem.place == ("body",) else ""
        cause = f"{source} is not a GitHub issue: {place}{problem.message}"
        raise BadInputError(cause, advice) from error


def report_of(
    reference: Reference | str,
    issue: Issue | SavedIssue,
    comments: Iterable[Comment | SavedComment],
    attachments: Sequence[Attachment] = (),
) -> Report:
    def reply(comment: Comment | SavedComment) -> Reply:
        logins = {post.user.login for post in (issue, comment) if post.user and post.user.login}
        is_authors = len(logins) < 2 and getattr(comment, "is_authors", True)
        return Reply(body=comment.body or "", url=comment.html_url, is_authors=is_authors)

    return Report(
        title=issue.title or "",
        body=issue.body or "",
        created=issue.created_at.date() if issue.created_at else None,
        replies=tuple(map(reply, filter(_is_reply, comments))),
        attachments=tuple(attachments),
        source=str(reference),
    )


def _is_reply(comment: Comment | SavedComment) -> bool:
    # With a personal token, only the marker tells the bot's comments from a person's.
    from_bot = (comment.user and comment.user.is_bot) or is_marked(comment.body or "")
    return not from_bot and not is_command(comment.body or "")
