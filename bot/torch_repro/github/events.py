"""Decides which events the bot answers, and about which issue."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field, ValidationError

from torch_repro.github.commands import is_command
from torch_repro.github.markers import is_marked
from torch_repro.github.payloads import Comment, Issue, Label, Payload, User
from torch_repro.model.report import Reference, parse_reference
from torch_repro.util.errors import BadInputError

# A reply is the author's comment without a command. A withdrawal can only take code back.
Kind = Literal["opened", "edited", "labeled", "command", "reply", "withdrawal", "dispatch"]
_KINDS: dict[tuple[str, str | None], Kind] = {
    ("issues", "opened"): "opened",
    ("issues", "edited"): "edited",
    ("issues", "labeled"): "labeled",
    ("issue_comment", "created"): "command",
    ("issue_comment", "edited"): "withdrawal",
    ("issue_comment", "deleted"): "withdrawal",
    ("workflow_dispatch", None): "dispatch",
}


class _Repository(Payload):
    full_name: str


class _Change(Payload):
    before: str | None = Field(default=None, alias="from")


class _Event(Payload):
    action: str | None = None
    repository: _Repository | None = None
    sender: User | None = None
    issue: Issue | None = None
    comment: Comment | None = None
    label: Label | None = None
    changes: dict[str, _Change] = Field(default_factory=dict)
    inputs: dict[str, object] | None = None


@dataclass(frozen=True)
class Trigger:
    kind: Kind
    reference: Reference
    actor: str
    # As the actor saw it, whatever was edited since. A dispatch carries none.
    issue: Issue | None = None
    # The issue before an edit.
    before: Issue | None = None
    command: Comment | None = None
    label: str | None = None
    # The text that was edited or deleted.
    old_text: str = ""

    @property
    def is_authors(self) -> bool:
        return bool(self.issue and self.issue.user and self.issue.user.login == self.actor)


@dataclass(frozen=True)
class Skip:
    """Nothing to run."""

    reason: str


def parse_event(name: str, payload: bytes) -> Trigger | Skip:
    try:
        event = _Event.model_validate_json(payload)
    except ValidationError as error:
        raise BadInputError(f"the event is not one of GitHub's: {error}") from error
    kind = _KINDS.get((name, event.action))
    if kind is None or event.repository is None or event.sender is None:
        return Skip(f"the bot does not act on {name} {event.action or ''}".strip())
    repository, actor, issue = event.repository.full_name, event.sender.login, event.issue
    if kind == "dispatch":
        return Trigger(kind, _dispatched(repository, (event.inputs or {}).get("issue")), actor)
    if issue is None or issue.pull_request is not None:
        return Skip("this is a pull request")
    reference, comment = Reference(repository, issue.number), event.comment
    if comment and is_marked(comment.body) and kind != "withdrawal":
        return Skip("the comment holds no command")
    old = {key: change.before or "" for key, change in event.changes.items()}
    old_text = old.get("body", comment.body if comment else "")
    why_not = "the sender is a bot" if event.sender.is_bot else None
    if kind != "command":
        why_not = why_not or ("the issue is closed" if issue.state != "open" else None)
        why_not = why_not or (None if issue.body else "the issue has no text")
    if kind == "withdrawal" or (kind == "edited" and why_not):
        return Trigger("withdrawal", reference, actor, issue, old_text=old_text)
    if why_not:
        return Skip(why_not)
    if kind == "command":
        if comment and is_command(comment.body):
            return Trigger(kind, reference, actor, issue, command=comment)
        if comment and issue.is_authors(comment) and issue.state == "open":
            return Trigger("reply", reference, actor, issue, command=comment)
        return Skip("the comment holds no command")
    before = issue.model_copy(update={key: old[key] for key in old.keys() & {"title", "body"}})
    label = event.label.name if event.label else None
    return Trigger(
        kind, reference, actor, issue, before if kind == "edited" else None, None, label, old_text
    )


def _dispatched(repository: str, number: object) -> Reference:
    reference = parse_reference(f"{repository}#{str(number).strip().removeprefix('#')}")
    if reference is None:
        raise BadInputError(f"the workflow's input `issue` must be an issue number, not {number!r}")
    return reference
