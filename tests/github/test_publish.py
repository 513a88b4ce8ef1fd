import pytest

from tests.comment.samples import BY_VERDICT, finding
from tests.github.reports import BODY, command, issue_event
from tests.github.server import Fault
from torch_repro.comment.templates import MAX_LENGTH
from torch_repro.github.markers import RESULT, State, mark, state_of
from torch_repro.github.publish import FOOTER, publish, report_failure
from torch_repro.model.config import Config

FINGERPRINT = "0" * 16
NO_GPU = finding("cannot_run", obstacle={"kind": "hardware", "subject": "a GPU"})
LABELS = {"reproduced": "repro: yes", "fixed": "repro: fixed"}


@pytest.fixture
def post(github, thread):
    github.issue["body"] = BODY

    def post(found, trigger=None, **settings):
        trigger = trigger or issue_event(github)
        return publish(found, FINGERPRINT, trigger, thread, Config(github=settings))

    return post


def test_one_comment_is_edited_in_place(github, post):
    url = post(BY_VERDICT["reproduced"])
    assert post(BY_VERDICT["fixed"]) == url
    [body] = github.posted
    assert body.startswith("**Probably fixed:**")
    assert state_of(body) == State(verdict="fixed", report=FINGERPRINT, runs=2)


def test_the_same_result_is_answered_by_a_reaction_alone(github, thread, post):
    post(BY_VERDICT["fixed"])
    trigger = command(github)
    thread.react(trigger.command.id, "eyes")
    github.requests.clear()
    post(BY_VERDICT["fixed"], trigger)
    assert [path.rpartition("/")[2] for _, path in github.writes] == ["reactions"]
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
    assert labels_after("inconclusive", labels=LABELS) == ["bug"]


def test_a_lost_label_or_reaction_is_no_failure(github, post):
    github.faults += [Fault("POST", "/labels", 422), Fault("POST", "/reactions", 500)]
    assert post(BY_VERDICT["fixed"], command(github), labels=LABELS)
    assert github.faults == []


def test_a_failure_is_told_only_to_a_command_and_spares_the_result(github, thread, post):
    post(BY_VERDICT["fixed"])
    report_failure(issue_event(github), thread, None)
    report_failure(command(github), thread, "https://github.com/acme/widgets/actions/runs/1")
    result, answer = github.posted
    assert result.startswith("**Probably fixed:**")
    assert "(https://github.com/acme/widgets/actions/runs/1)" in answer


def test_a_dry_run_writes_nothing(github, thread, post):
    thread.dry_run = True
    assert post(BY_VERDICT["fixed"], command(github), labels=LABELS) is None
    assert github.writes == []


def test_the_longest_comment_has_room_for_footer_and_state():
    state = State(verdict="not_reproduced", report="f" * 64, runs=2**64, counted_to=2**64)
    assert len(mark(f"{'x' * MAX_LENGTH}\n\n{FOOTER}", RESULT, state)) <= 65_536
