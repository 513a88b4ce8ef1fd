"""Whole threads through the plan and publish steps. The run itself is made up from the script."""

import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.comment.samples import ERROR, finding
from tests.github.server import BOT, NUMBER, REPOSITORY, Fault
from torch_repro.github.client import connect
from torch_repro.github.commands import Command, parse_command
from torch_repro.github.events import Trigger, parse_event
from torch_repro.github.markers import RESULT, State, is_marked, mark, state_of
from torch_repro.github.plan import plan
from torch_repro.github.publish import publish
from torch_repro.github.runner import Request
from torch_repro.github.thread import Thread
from torch_repro.model.config import Config
from torch_repro.model.report import Reference
from torch_repro.reading.read import read

HEADLINES = {
    "fails": ("reproduced", "**Reproduced"),
    "passes": ("not_reproduced", "**Not reproduced"),
    "lacks": ("cannot_run", "**Could not run"),
}
LABELS = {verdict: verdict for verdict, _ in HEADLINES.values()}
NAME = re.compile(r"(?:fails|passes|lacks)_\d+")


def block(name):
    return f"```python\nimport torch\n{name} = torch.ones(5)\n{name}.view(2, 3)\n```\n"


def report(name):
    return f"It fails.\n\n{block(name)}\n```\n{ERROR}\n```\n\nPyTorch version: 2.4.0\n"


def result_of(request):
    script = read(request.report, gpu=False, code=request.options.code).script
    if script is None:
        return finding("no_repro", script=None, options=request.options)
    verdict = HEADLINES[NAME.search(script)[0].partition("_")[0]][0]
    more = {"obstacle": {"kind": "undefined_name", "subject": "x"}} if "lacks" in script else {}
    history = {"reproduced": "x2.4.0", "not_reproduced": "+2.4.0"}.get(verdict, "")
    return finding(verdict, history, script=script, options=request.options, **more)


class Play:
    """As in the workflow, runs wait for each other, and what can only withdraw code does not."""

    def __init__(self, github, **settings):
        self.github, self.config = github, Config(github={"labels": LABELS, **settings})
        self.waiting, self.running = [], None
        github.roles["keeper"] = "write"

    def thread(self):
        return Thread(connect(), Reference(REPOSITORY, NUMBER), BOT)

    def send(self, name, action, sender="reporter", *, runs=True, **more):
        trigger = parse_event(name, json.dumps(self.github.event(action, sender, **more)).encode())
        if name == "issue_comment" and action != "created":
            plan(trigger, self.thread(), self.config)
        elif isinstance(trigger, Trigger):
            self.waiting.append(trigger)
        while runs and self.step():
            pass

    def step(self):
        running, self.running = self.running, None
        if running:
            publish(result_of(running[0]), *running, self.thread(), self.config)
        elif self.waiting:
            trigger = self.waiting.pop(0)
            request = plan(trigger, self.thread(), self.config)
            self.running = (request, trigger) if isinstance(request, Request) else None
        return bool(self.running or self.waiting)

    def write(self, body, **more):
        old, self.github.issue["body"] = self.github.issue["body"], body
        changes = {} if old is None else {"body": {"from": old}}
        self.send("issues", "edited" if changes else "opened", changes=changes, **more)

    def comment(self, body, sender="reporter", **more):
        comment = self.github.add_comment(sender, body)
        self.send("issue_comment", "created", sender, comment=comment, **more)
        return comment

    def change(self, comment, body, **more):
        if body is None:
            self.github.comments.remove(comment)
            self.send("issue_comment", "deleted", comment=comment, **more)
        else:
            changes, comment["body"] = {"body": {"from": comment["body"]}}, body
            self.send("issue_comment", "edited", comment=comment, changes=changes, **more)

    @property
    def answer(self):
        [body] = [body for body in self.github.posted if is_marked(body, RESULT)] or [""]
        return body

    @property
    def stands(self):
        """The script that the comment shows, and the labels."""
        return [
            *{*NAME.findall(self.answer)},
            *(one["name"] for one in self.github.issue["labels"]),
        ]


@pytest.fixture
def play(github, waits):
    return Play(github)


def test_a_strangers_script_runs_only_if_a_maintainer_names_it(play):
    play.write("It fails.")
    other = play.comment(f"I have a different problem\n\n{report('fails_1')}", "stranger")
    play.comment("/repro", "keeper")
    assert play.stands == []
    play.comment(f"/repro script={other['html_url']}")
    assert "only a maintainer" in play.github.posted[-1]
    play.comment(f"/repro script={other['html_url']}", "keeper")
    play.comment("/repro", "keeper")
    assert play.stands == ["fails_1", "reproduced"]
    play.change(other, block("fails_2"))
    play.comment("/repro", "keeper")
    assert play.stands == []


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"/repro\n{block('passes_2')}", "other code passes on 2.4.0."),
        (f"/repro\n{block('fails_2')}", "other code shows the failure on 2.4.0."),
        ("/repro versions=2.13 bisect=no", "the script shows the failure on 2.4.0."),
    ],
)
@pytest.mark.parametrize("sender", ["reporter", "keeper"])
def test_a_side_run_adds_a_line_and_changes_nothing_else(play, sender, text, line):
    play.write(report("fails_1"))
    before = play.answer.partition("<!--")[0]
    play.comment(text, sender)
    assert play.answer.startswith(before)
    play.comment("/repro")
    assert (line in play.answer, play.stands) == (True, ["fails_1", "reproduced"])
    assert len(play.github.posted) == 1


@pytest.mark.parametrize(
    ("first", "later"),
    [("lacks_1", "/repro\n"), ("lacks_1", "Sorry, here it is:\n"), ("passes_1", "/repro\n")],
)
def test_a_corrected_script_stands_until_the_issues_own_is_edited(play, first, later):
    play.write(report(first))
    play.comment(later + block("fails_2"))
    play.comment("/repro", "keeper")
    assert play.stands == ["fails_2", "reproduced"]
    assert play.github.posted[1].startswith("The verdict has changed to **reproduced**")
    play.write(report("passes_3"))
    assert play.stands == ["passes_3", "not_reproduced"]


def test_a_reply_with_a_script_that_nobody_asked_for_starts_no_run(play):
    play.write(report("fails_1"))
    play.github.requests.clear()
    play.comment(block("passes_2"))
    assert play.github.writes == []


@pytest.mark.parametrize("issue", [{}, {"state": "closed"}, {"locked": True}])
@pytest.mark.parametrize("body", ["", "Removed.", report("fails_2")])
def test_withdrawn_code_is_taken_out_whatever_the_settings_say(github, waits, issue, body):
    play = Play(github, max_runs=1)
    play.write(report("fails_1"))
    github.issue |= issue
    play.write(body)
    assert (play.stands, play.answer[:13]) == ([], "**Outdated:**")


def test_code_that_is_withdrawn_during_the_run_is_never_posted(play):
    play.write("It fails.")
    comment = play.comment(f"/repro\n{block('fails_1')}", runs=False)
    play.step()
    play.change(comment, None)
    assert play.github.posted == []


def test_an_edit_of_the_prose_leaves_the_answer(play):
    play.write(report("fails_1"))
    before = play.answer
    play.write(report("fails_1") + "\nThank you!")
    assert play.answer == before


def test_code_is_also_taken_out_of_a_comment_of_an_earlier_release(play):
    play.github.issue["body"] = report("fails_1")
    play.github.add_comment(BOT, mark(block("fails_1"), RESULT, State(verdict="reproduced")))
    play.write("Removed.")
    assert (play.stands, play.answer[:13]) == ([], "**Outdated:**")


def test_each_command_that_the_help_offers_is_one(play):
    play.comment("/repro help")
    offered = re.findall(r"`(/repro[^`]*)`", play.github.posted[0].replace("LINK", "5"))
    assert {type(parse_command(text)) for text in offered} == {Command}


KINDS = st.sampled_from([*HEADLINES, None])
SENDERS = st.sampled_from(["reporter", "reporter", "keeper", "stranger"])
STARTS = st.sampled_from(["/repro", "/repro", "/repro bisect=no", "/repro script=this", "Look:"])
FAULTS = st.builds(
    Fault,
    st.sampled_from(["POST", "PATCH"]),
    st.sampled_from(["/comments", "/reactions"]) | st.integers(100, 104).map(str),
    st.sampled_from([502, None]),
    after_effect=st.booleans(),
)
MOVES = st.one_of(
    st.tuples(st.just("write"), KINDS),
    st.tuples(st.just("comment"), KINDS, SENDERS, STARTS),
    st.tuples(st.just("comment"), KINDS, SENDERS, STARTS),
    st.tuples(st.just("change"), KINDS, st.integers(0, 9)),
    st.tuples(st.just("fault"), st.none(), FAULTS),
    st.tuples(st.just("step"), st.none()),
    st.tuples(st.just("finish"), st.none()),
)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(KINDS, st.lists(MOVES, min_size=4, max_size=14))
def test_any_thread_has_one_answer_about_a_script_that_stands(github, waits, first, moves):
    github.issue |= {"body": None, "labels": []}
    github.comments, github.reactions, github.faults = [], [], []
    github.rate.left, github._ids = 10**6, iter(range(100, 999))
    play, entitled = Play(github), set()
    for number, (move, kind, *rest) in enumerate([("write", first), *moves, ("finish", None)]):
        name = f"{kind}_{number}"
        people = [one for one in github.comments if one["user"]["login"] != BOT]
        if move == "write":
            play.write(report(name) if kind else "It fails.", runs=False)
            entitled.add(name)
        elif move == "comment":
            sender, start = rest
            play.comment(f"{start}\n\n{block(name) if kind else ''}", sender, runs=False)
            entitled |= (
                {name}
                if sender == "reporter" or (sender, start[-4:]) == ("keeper", "this")
                else set()
            )
        elif move == "change" and people:
            comment = people[rest[0] % len(people)]
            play.change(comment, kind and block(name), runs=False)
            entitled |= {name} if comment["user"]["login"] == "reporter" else set()
        elif move == "fault":
            github.faults.append(rest[0])
        elif move == "step":
            play.step()
        while move == "finish" and play.step():
            pass
        assert sum(is_marked(body, RESULT) for body in github.posted) <= 1
        if play.running or play.waiting:
            continue
        shown, labels = (
            {*NAME.findall("".join(github.posted))},
            [one["name"] for one in github.issue["labels"]],
        )
        people = [one["body"] for one in github.comments if one["user"]["login"] != BOT]
        assert shown <= entitled & {*NAME.findall("".join((github.issue["body"], *people)))}
        assert len(shown) <= 1
        for name in shown:
            verdict, headline = HEADLINES[name.partition("_")[0]]
            assert (play.answer[: len(headline)], state_of(play.answer).verdict) == (
                headline,
                verdict,
            )
        assert labels == [HEADLINES[name.partition("_")[0]][0] for name in shown]
