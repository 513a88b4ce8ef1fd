import re

import pytest

from tests.comment.samples import BY_VERDICT, finding
from tests.github.reports import BODY, command, issue_event
from tests.github.server import Fault
from torch_repro.comment.templates import MAX_LENGTH
from torch_repro.github.answer import LabelError
from torch_repro.github.markers import RESULT, State, mark, state_of
from torch_repro.github.publish import FOOTER, publish, report_failure
from torch_repro.github.runner import Request
from torch_repro.model.config import Config
from torch_repro.model.options import Options
from torch_repro.model.report import Report

FINGERPRINT = "0" * 16
REQUEST = Request(report=Report(body=BODY), options=Options(), fingerprint=FINGERPRINT)
NO_GPU = finding("cannot_run", obstacle={"kind": "hardware", "subject": "a GPU"})
LABELS = {"reproduced": "repro: yes", "fixed": "repro: fixed"}


@pytest.fixture
def post(github, thread):
    github.issue["body"] = BODY

    def post(found, trigger=None, **settings):
        trigger = trigger or issue_event(github)
        return publish(found, REQUEST, trigger, thread, Config(github=settings))

    return post


def test_one_comment_is_edited_in_place(github, post):
    url = post(BY_VERDICT["reproduced"])
    assert post(BY_VERDICT["fixed"]) == url
    body, news = github.posted
    assert body.startswith("**Probably fixed:**")
    assert news.startswith("**Probably fixed:**")
    assert (state_of(body).verdict, state_of(body).report, state_of(body).runs) == (
        "fixed",
        FINGERPRINT,
        2,
    )
    post(BY_VERDICT["reproduced"])
    assert github.posted[1:] == [github.comments[-1]["body"]]
    assert github.posted[1].startswith("The verdict has changed to **reproduced**.")


def test_the_same_result_adds_no_comment(github, thread, post):
    post(BY_VERDICT["fixed"])
    trigger = command(github)
    thread.react(trigger.command.id, "eyes")
    github.requests.clear()
    post(BY_VERDICT["fixed"], trigger)
    assert len(github.posted) == 1
    assert github.reactions_on(github.comments[1]) == ["eyes", "rocket"]


@pytest.mark.parametrize("found", [BY_VERDICT["no_repro"], NO_GPU], ids=["no_repro", "hardware"])
def test_nothing_useful_is_posted_only_on_request(github, post, found):
    assert post(found) is None
    assert github.writes == []
    assert post(found, command(github))
    assert github.reactions_on(github.comments[0]) == ["confused"]


def test_what_the_reporter_can_change_is_posted(post):
    assert post(BY_VERDICT["cannot_run"])


def test_the_issue_comes_from_the_event(github, post):
    post(finding("reproduced", "x2.4.0", source="other/place#1"))
    assert "torch-repro run 'acme/widgets#7'" in github.posted[0]


def test_labels_follow_the_verdict_and_others_are_left(github, post):
    def labels_after(verdict, **settings):
        post(BY_VERDICT[verdict], **settings)
        return [label["name"] for label in github.issue["labels"]]

    github.issue["labels"] = [{"name": "bug"}]
    assert labels_after("reproduced") == ["bug"]
    assert labels_after("reproduced", labels=LABELS) == ["bug", "repro: yes"]
    assert labels_after("fixed", labels=LABELS) == ["bug", "repro: fixed"]
    assert labels_after("changed", labels=LABELS) == ["bug"]


def test_a_lost_reaction_is_no_failure_and_a_lost_label_is_one(github, post):
    github.faults.append(Fault("POST", "/reactions", 500))
    assert post(BY_VERDICT["fixed"], command(github))
    github.faults.append(Fault("POST", "/labels", 422))
    with pytest.raises(LabelError, match="could not add the label"):
        post(BY_VERDICT["fixed"], labels=LABELS)
    assert (github.faults, len(github.posted)) == ([], 1)


QUESTION = finding("inconclusive", "?2.4.0", names_failure=False)


@pytest.mark.parametrize(
    ("found", "issue"),
    [
        (QUESTION, {}),
        (BY_VERDICT["cannot_run"].but(names_failure=False), {}),
        (BY_VERDICT["fixed"], {"state": "closed"}),
        (BY_VERDICT["fixed"], {"labels": [{"name": "Enhancement"}]}),
        (BY_VERDICT["fixed"], {"type": {"name": "Feature"}}),
        (BY_VERDICT["fixed"], {"title": "[Feature request] A faster sort"}),
    ],
)
def test_where_nobody_asked_and_nothing_is_reported_it_is_silent(github, post, found, issue):
    opened = issue_event(github)
    github.issue |= issue
    assert (post(found, opened), github.writes) == (None, [])
    assert post(found, command(github))


def test_the_comment_has_its_date_and_its_run_and_folds_the_set_up(github, post, monkeypatch):
    for name, value in {
        "SERVER_URL": "https://ghe.example",
        "REPOSITORY": "a/b",
        "RUN_ID": "5",
    }.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    post(BY_VERDICT["fixed"].but(untested=("nightly: index unreachable",)))
    above, _, folded = github.posted[0].partition("<details>")
    assert ("Not tested" in above, "Not tested" in folded) == (False, True)
    assert re.search(
        r"on 20\d\d-\d\d-\d\d, from \[this run\]\(https://ghe.example/a/b/actions/runs/5", folded
    )


def test_a_failure_is_told_only_to_a_command_and_spares_the_result(github, thread, post):
    post(BY_VERDICT["fixed"])
    report_failure(issue_event(github), thread, None)
    report_failure(command(github), thread, "https://github.com/acme/widgets/actions/runs/1")
    result, answer = github.posted
    assert result.startswith("**Probably fixed:**")
    assert "(https://github.com/acme/widgets/actions/runs/1)" in answer
    post(BY_VERDICT["fixed"], command(github))
    assert len(github.posted) == 1


def test_a_dry_run_writes_nothing(github, thread, post):
    thread.dry_run = True
    assert post(BY_VERDICT["fixed"], command(github), labels=LABELS) is None
    assert github.writes == []


def test_the_longest_comment_has_room_for_footer_and_state():
    state = State(verdict="not_reproduced", report="f" * 64, runs=2**64, counted_to=2**64)
    state = state.but(applied=("f" * 8,) * 50, blocks=("f" * 8,) * 100)
    assert len(mark(f"{'x' * MAX_LENGTH}\n\n{FOOTER}", RESULT, state)) <= 65_536
