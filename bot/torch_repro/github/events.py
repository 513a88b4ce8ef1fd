"""Decides which events the bot answers, and about which issue."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field, ValidationError

from torch_repro.github.commands import is_command
from torch_repro.github.markers import is_marked
from torch_repro.github.payloads import Comment, Issue, Label, Payload, User
from torch_repro.model.report import Reference, parse_reference
from torch_repro.util.errors import BadInputError

Kind = Literal["opened", "edited", "labeled", "command", "dispatch"]
_KINDS: dict[tuple[str, str | None], Kind] = {
    ("issues", "opened"): "opened",
    ("issues", "edited"): "edited",
    ("issues", "labeled"): "labeled",
    ("issue_comment", "created"): "command",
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
    if event.sender.is_bot:
        return Skip("the sender is a bot")
    reference = Reference(repository, issue.number)
    if kind == "command":
        if not event.comment or is_marked(event.comment.body) or not is_command(event.comment.body):
            return Skip("the comment holds no command")
        return Trigger(kind, reference, actor, issue, command=event.comment)
    if not issue.body:
        return Skip("the issue has no text")
    if issue.state != "open":
        return Skip("the issue is closed")
    old = {key: change.before or "" for key, change in event.changes.items()}
    before = issue.model_copy(update={key: old[key] for key in old.keys() & {"title", "body"}})
    label = event.label.name if event.label else None
    return Trigger(kind, reference, actor, issue, before if kind == "edited" else None, label=label)


def _dispatched(repository: str, number: object) -> Reference:
    reference = parse_reference(f"{repository}#{str(number).strip().removeprefix('#')}")
    if reference is None:
        raise BadInputError(f"the workflow's input `issue` must be an issue number, not {number!r}")
    return reference
