import pytest

from tests.comment.samples import BY_VERDICT
from tests.github.reports import BODY, command, dispatch, issue_event
from torch_repro.github.events import Skip
from torch_repro.github.markers import RESULT, State, mark
from torch_repro.github.plan import plan
from torch_repro.github.publish import publish
from torch_repro.github.runner import Request
from torch_repro.model.config import Config


@pytest.fixture
def decide(github, thread):
    github.issue["body"] = BODY
    return lambda trigger, **settings: plan(trigger, thread, Config(github=settings))


def test_a_new_issue_becomes_a_request_with_its_replies(github, decide):
    github.add_comment("someone", "Same here")
    request = decide(issue_event(github))
    assert (request.report.body, request.report.source) == (BODY, "acme/widgets#7")
    assert [reply.body for reply in request.report.replies] == ["Same here"]
    assert github.writes == []


def test_without_a_reproducer_only_a_command_runs(github, decide):
    github.issue["body"] = "Please add a faster sort."
    assert decide(issue_event(github)) == Skip("the issue holds no reproducer")
    assert github.writes == []
    assert isinstance(decide(command(github)), Request)


@pytest.mark.parametrize(
    ("old", "new", "runs"),
    [
        ("Viewing a tensor fails.", "Viewing a small tensor fails. Thanks!", False),
        ("\n", "\r\n", False),
        ("ones(5)", "zeros(5)", True),
        ("of size 5", "of size 7", True),
        ("2.4.0", "2.5.0", True),
    ],
)
def test_an_edit_runs_only_if_the_script_or_claim_changed(github, decide, old, new, runs):
    github.issue["body"] = BODY.replace(old, new)
    edit = issue_event(github, "edited", changes={"body": {"from": BODY}})
    assert isinstance(decide(edit), Request) == runs


def test_what_was_published_is_not_run_again(github, thread, decide):
    opened = issue_event(github)
    publish(BY_VERDICT["fixed"], decide(opened), opened, thread, Config())
    assert decide(opened) == Skip("the script and the claim are unchanged")
    assert isinstance(decide(dispatch(github)), Request)


def test_a_command_is_picked_up_with_the_thread_as_its_author_saw_it(github, decide):
    trigger = command(github, "/repro good=2.3")
    github.issue["body"] = "swapped"
    github.add_comment("stranger", "posted afterwards")
    request = decide(trigger)
    assert (request.options.good, request.report.body, request.report.replies) == ("2.3", BODY, ())
    assert github.reactions_on(github.comments[0]) == ["eyes"]


@pytest.mark.parametrize(
    ("sender", "role", "allow", "runs"),
    [
        ("reporter", "read", None, True),
        ("stranger", "read", None, False),
        ("stranger", None, None, False),
        ("helper", "triage", None, True),
        ("helper", "admin", None, True),
        ("helper", "security-team", None, True),
        ("reporter", "triage", ["write"], False),
        ("stranger", None, ["anyone"], True),
    ],
)
def test_who_may(github, decide, sender, role, allow, runs):
    github.roles[sender] = role
    decision = decide(command(github, sender=sender), **({"allow": allow} if allow else {}))
    assert isinstance(decision, Request) == runs
    assert github.reactions_on(github.comments[0]) == ["eyes" if runs else "-1"]
    assert [body.startswith("Nothing was run") for body in github.posted] == [True] * (not runs)


def test_who_may_use_a_gpu(github, decide):
    github.issue["body"] = BODY.replace("ones(5)", 'ones(5, device="cuda")')
    github.roles["maintainer"] = "maintain"
    request = decide(command(github))
    assert (request.options.allow_gpu, request.wants_gpu) == (False, False)
    assert "GPU runs" in decide(command(github, "/repro device=cuda")).reason
    assert decide(command(github, sender="maintainer")).wants_gpu
    assert not decide(command(github, "/repro device=cpu", "maintainer")).wants_gpu


def test_the_opt_in_label(github, decide):
    def labeled(name):
        github.issue["labels"].append({"name": name})
        return issue_event(github, "labeled", label={"name": name})

    assert isinstance(decide(issue_event(github), require_label="repro"), Skip)
    assert "`repro`" in decide(command(github), require_label="repro").reason
    assert isinstance(decide(labeled("Repro"), require_label="repro"), Request)
    assert isinstance(decide(labeled("triaged"), require_label="repro"), Skip)
    assert isinstance(decide(labeled("triaged")), Skip)


def test_the_cap_counts_runs_that_failed_or_changed_nothing(github, thread, decide):
    for trigger in (issue_event(github), command(github)):
        request = decide(trigger, max_runs=3)
        publish(BY_VERDICT["fixed"], request, trigger, thread, Config())
    assert isinstance(decide(command(github), max_runs=3), Request)
    assert "has had its 3 runs" in decide(command(github), max_runs=3).reason
    assert isinstance(decide(dispatch(github), max_runs=3), Request)


def test_maintainers_neither_meet_the_cap_nor_use_it_up(github, decide):
    github.roles["helper"] = "triage"
    senders = ("helper", "helper", "reporter", "helper", "reporter")
    decisions = [decide(command(github, sender=sender), max_runs=1) for sender in senders]
    assert [isinstance(one, Request) for one in decisions] == [True] * 4 + [False]


def test_strangers_get_one_reply_of_a_kind_for_an_issue(github, decide):
    for text in ("/repro", "/repro what", "/repro help") * 2:
        decide(command(github, text, "stranger"))
    assert [body[:15] for body in github.posted] == ["Nothing was run", "torch-repro run"]


def test_a_stranger_cannot_use_up_the_cap(github, decide):
    github.add_comment("stranger", mark("forged", RESULT, State(runs=99)))
    github.add_reaction("stranger", github.add_comment("stranger", "/repro"), "eyes")
    assert isinstance(decide(command(github), max_runs=1), Request)


def test_a_mistake_gets_one_reply_that_keeps_it_as_text(github, decide):
    trigger = command(github, "/repro device=@team")
    for _ in range(2):
        assert isinstance(decide(trigger), Skip)
    [reply] = github.posted
    assert reply.startswith("Nothing was run: `device` needs `cpu` or `cuda`, not `@team`.")


def test_anyone_gets_help(github, decide):
    assert isinstance(decide(command(github, "/repro help", "stranger")), Skip)
    assert "`/repro good=2.3 bad=2.5`" in github.posted[0]


def test_a_locked_issue_is_run_only_if_the_result_has_somewhere_to_go(github, decide):
    github.issue["locked"] = True
    for text in ("/repro", "/repro help", "/repro what"):
        assert decide(command(github, text)) == Skip("the issue is locked")
    assert github.writes == []
    assert isinstance(decide(dispatch(github)), Request)


@pytest.mark.parametrize(("role", "runs"), [("write", True), ("triage", False)])
def test_a_collaborators_token_writes_on_a_locked_issue(github, decide, role, runs):
    github.issue["locked"], github.login, github.roles["keeper"] = True, "keeper", role
    assert isinstance(decide(command(github)), Request) == runs
