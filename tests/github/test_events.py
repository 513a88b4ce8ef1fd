import json

import pytest

from tests.github.server import user
from torch_repro.github.events import Skip, parse_event
from torch_repro.github.markers import mark
from torch_repro.model.report import Reference
from torch_repro.util.errors import BadInputError


def parse(name, action, issue=(), **extra):
    event = {
        "action": action,
        "repository": {"full_name": "acme/widgets", "private": False},
        "sender": user("someone"),
        "issue": {"number": 7, "title": "new", "body": "text", **dict(issue)},
        **extra,
    }
    return parse_event(name, json.dumps(event).encode())


def command(body="/repro", **extra):
    return parse("issue_comment", "created", comment={"id": 1, "body": body}, **extra)


@pytest.mark.parametrize(
    ("decision", "reason"),
    [
        (parse("issues", "closed"), "does not act on issues closed"),
        (parse("issues", "opened", {"body": None}), "no text"),
        (parse("issues", "opened", {"state": "closed"}), "closed"),
        (parse("issues", "opened", sender=user("helper[bot]")), "a bot"),
        (command(sender=user("helper[bot]")), "a bot"),
        (command(issue={"pull_request": {}}), "pull request"),
        (command("> /repro"), "no command"),
        (command(mark("/repro", "reply-1")), "no command"),
    ],
)
def test_what_is_ignored(decision, reason):
    assert isinstance(decision, Skip)
    assert reason in decision.reason


def test_a_command_is_heard_on_a_closed_issue_without_text():
    assert command(issue={"body": None, "state": "closed"}).kind == "command"


def test_an_edit_carries_the_old_text():
    before = parse("issues", "edited", changes={"body": {"from": "old"}}).before
    assert (before.title, before.body) == ("new", "old")
    unchanged = parse("issues", "edited", changes={})
    assert unchanged.before == unchanged.issue


@pytest.mark.parametrize("number", ["12", 12, " #12 "])
def test_dispatch(number):
    trigger = parse("workflow_dispatch", None, inputs={"issue": number})
    assert trigger.reference == Reference("acme/widgets", 12)


@pytest.mark.parametrize("inputs", [None, {"issue": "12/../../13"}, {"issue": ""}])
def test_dispatch_needs_a_number(inputs):
    with pytest.raises(BadInputError, match="must be an issue number"):
        parse("workflow_dispatch", None, inputs=inputs)


@pytest.mark.parametrize(
    "trigger",
    [
        parse("issue_comment", "deleted", comment={"id": 1, "body": "old"}),
        parse(
            "issue_comment",
            "edited",
            comment={"id": 1, "body": "/repro"},
            changes={"body": {"from": "old"}},
        ),
        parse("issues", "edited", {"state": "closed"}, changes={"body": {"from": "old"}}),
        parse("issues", "edited", {"body": None}, changes={"body": {"from": "old"}}),
        parse("issues", "edited", sender=user("helper[bot]"), changes={"body": {"from": "old"}}),
    ],
)
def test_what_can_only_withdraw_code(trigger):
    assert (trigger.kind, trigger.old_text) == ("withdrawal", "old")
