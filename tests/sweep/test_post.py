"""Fetching and posting, with PyGithub over HTTP."""

import json
import time

import pytest

from tests.comment.samples import BY_VERDICT
from tests.github.server import BOT, REPOSITORY, Fault
from tests.support.machine import Recorder
from torch_repro.cli.sweep import post_and_report
from torch_repro.github import markers
from torch_repro.github.backlog import Filters, fetch_backlog
from torch_repro.github.client import RESERVED_REQUESTS
from torch_repro.model.config import Config
from torch_repro.sweep.database import open_database
from torch_repro.sweep.stored import Record
from torch_repro.util.cancellation import Cancellation, CancelledError
from torch_repro.util.errors import BadInputError, ReproError
from torch_repro.util.values import digest

pytestmark = pytest.mark.usefixtures("waits")

KEY = f"{REPOSITORY}#7"


def store(folder, *keys, verdict="fixed", **more):
    known = {"finished": True, "body": digest(""), "fingerprint": "abc"}
    with open_database(folder, create=True) as database:
        for key in keys or [KEY]:
            database.save(Record(key=key, finding=BY_VERDICT[verdict], **known | more))
    return folder


def post(folder, most=100, **settings):
    post_and_report(folder, REPOSITORY, Config(github=settings), most)


def test_an_unchanged_result_costs_no_request(github, tmp_path):
    post(store(tmp_path), labels={"fixed": "probably-fixed"})
    (comment,), made = github.posted, len(github.requests)
    assert (markers.state_of(comment).verdict, markers.state_of(comment).runs) == ("fixed", 0)
    assert github.issue["labels"] == [{"name": "probably-fixed"}]
    post(tmp_path)
    assert len(github.requests) == made


def test_news_is_told_once_even_if_the_database_is_lost(github, tmp_path):
    for folder in ("a", "b"):
        post(store(tmp_path / folder, news=True))
    assert len(github.posted) == 2
    assert markers.text_of(github.posted[1]) == (
        "**Probably fixed:** the script passes since torch 2.14.0. The reported failure last "
        "showed on 2.13.0. [The result comment](https://redirect.github.com/acme/widgets/issues/7"
        "#issuecomment-100) has the runs."
    )


@pytest.mark.parametrize("change", [{"state": "closed"}, {"body": "edited"}], ids=str)
def test_an_issue_that_changed_meanwhile_is_left_alone(github, tmp_path, change):
    github.issue |= change
    post(store(tmp_path))
    assert github.writes == []


def test_a_comment_that_shows_the_failure_is_not_replaced_by_less(github, tmp_path):
    state = markers.State(verdict="reproduced", report="abc")
    github.add_comment(BOT, markers.mark("On a GPU.", markers.RESULT, state))
    post(store(tmp_path, verdict="inconclusive"))
    assert github.writes == []


def test_only_the_named_repository_and_only_what_is_useful(github, tmp_path):
    store(tmp_path, "other/place#7", "#7")
    post(store(tmp_path, verdict="no_repro"))
    assert github.requests == []


def test_the_cap_takes_news_first_and_a_deleted_issue_stops_nothing(github, tmp_path, capsys):
    store(tmp_path, f"{REPOSITORY}#1", f"{REPOSITORY}#3")
    post(store(tmp_path, f"{REPOSITORY}#2", KEY, news=True), most=2)
    assert capsys.readouterr().out == "Posted on 1 issues; 2 are left for the next run.\n"
    assert len(github.posted) == 2


def test_a_spent_rate_limit_leaves_the_rest_for_the_next_run(github, tmp_path):
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "4102444800"}
    github.faults.append(Fault("POST", "/comments", 403, "API rate limit exceeded", headers))
    with pytest.raises(ReproError, match="1 issues are left for the next run"):
        post(store(tmp_path))
    post(tmp_path)
    assert len(github.posted) == 1


def test_fetch_follows_pages_and_asks_for_comments_only_after_a_change(github, tmp_path):
    path = tmp_path / "issues.jsonl"
    github.others = [github.issue | {"number": 100 + at, "html_url": f"u{at}"} for at in range(120)]
    github.others[0]["pull_request"] = {}
    github.add_comment("helper", "Try this.")
    github.add_comment(BOT, markers.mark("Result", markers.RESULT))

    def comment_requests():
        assert fetch_backlog(REPOSITORY, Filters(("bug",), "open"), path, Recorder()) == 120
        return sum(path.endswith("/comments") for _, path, _ in github.requests)

    assert (comment_requests(), comment_requests()) == (1, 1)
    assert (github.queries[0]["labels"], github.queries[0]["state"]) == ("bug", "open")
    first = json.loads(path.read_text().splitlines()[0])
    assert [comment["body"] for comment in first["comments"]] == ["Try this."]
    github.issue["updated_at"] = "2024-09-01T00:00:00Z"
    assert comment_requests() == 2
    assert [one.name for one in tmp_path.iterdir()] == ["issues.jsonl"]


def test_a_repository_that_is_not_there(github, tmp_path):
    with pytest.raises(BadInputError, match="acme/absent is no file, folder or repository"):
        fetch_backlog("acme/absent", Filters(), tmp_path / "issues.jsonl", Recorder())


@pytest.mark.parametrize(
    "old_comments", [(404, {"message": "Not Found"}), (301, {"message": "Moved"}, {"Location": ""})]
)
@pytest.mark.parametrize("after_requests", [0, 2, 3, 4])
def test_a_transfer_at_any_moment_costs_only_that_issue(
    github, tmp_path, capsys, monkeypatch, old_comments, after_requests
):
    github.old_comments, answer = old_comments, github.answer

    def transferring(*request):
        if len(github.requests) == after_requests + 1:
            github.transfer()
        return answer(*request)

    monkeypatch.setattr(github, "answer", transferring)
    post(store(tmp_path, KEY, f"{REPOSITORY}#8"))
    assert (github.posted, capsys.readouterr().err.count("not posted")) == ([], 2)


@pytest.mark.parametrize("change", [{"labels": []}, {"state": "closed"}, {"locked": True}], ids=str)
def test_a_skipped_post_is_made_once_it_can_be(github, tmp_path, change):
    ready = github.issue | {"labels": [{"name": "repro"}]}
    github.issue = ready | change
    post(store(tmp_path), require_label="repro")
    assert github.writes == []
    github.issue = ready
    post(tmp_path, require_label="repro")
    assert len(github.posted) == 1


def test_what_was_skipped_or_lacks_the_label_takes_no_turn_from_others(github, tmp_path):
    github.issue["labels"] = [{"name": "repro"}]
    store(tmp_path, f"{REPOSITORY}#1", news=True)
    store(tmp_path, f"{REPOSITORY}#2", labels=("bug",))
    store(tmp_path, labels=("Repro",))
    for posted in (0, 1):
        post(tmp_path, most=1, require_label="repro")
        assert len(github.posted) == posted


def test_posting_leaves_requests_for_new_issues(github, tmp_path, capsys):
    github.rate.left = RESERVED_REQUESTS + 1
    post(store(tmp_path, KEY, f"{REPOSITORY}#8"))
    assert capsys.readouterr().out == "Posted on 1 issues; 1 are left for the next run.\n"


def test_fetching_leaves_requests_for_new_issues(github, tmp_path, monkeypatch):
    github.others = [github.issue | {"number": 100 + at, "html_url": f"u{at}"} for at in range(350)]
    github.rate.left, left_while_waiting = RESERVED_REQUESTS + 2, []

    def sleep(_, seconds):
        if seconds > 60:
            left_while_waiting.append(github.rate.left)
            github.rate.left = github.rate.limit

    monkeypatch.setattr(Cancellation, "sleep", sleep)
    assert fetch_backlog(REPOSITORY, Filters(), tmp_path / "issues.jsonl", Recorder()) == 351
    assert left_while_waiting == [RESERVED_REQUESTS]


def test_a_fetch_does_not_wait_past_its_deadline(github, tmp_path):
    github.rate.left = RESERVED_REQUESTS
    github.add_comment("helper", "Try this.")
    with pytest.raises(CancelledError):
        fetch_backlog(
            REPOSITORY, Filters(), tmp_path / "a.jsonl", Recorder(), time.monotonic() + 600
        )


@pytest.mark.parametrize(("status", "is_asked_again"), [(502, True), (429, True), (404, False)])
def test_a_gist_is_asked_for_again_if_that_can_help(
    github, tmp_path, monkeypatch, status, is_asked_again
):
    monkeypatch.delenv("TORCH_REPRO_MIRROR_ONLY")
    gist, path = "ab" * 16, tmp_path / "issues.jsonl"
    github.issue["body"] = f"See https://gist.github.com/{gist}"
    github.gists[gist] = {"html_url": "u", "files": {"bug.py": {"content": "import torch"}}}
    github.add_comment("helper", "Try this.")
    github.faults.append(Fault("GET", gist, status))
    for _ in range(2):
        fetch_backlog(REPOSITORY, Filters(), path, Recorder())
    assert len(json.loads(path.read_text())["gist_files"]) == is_asked_again
    assert sum(path.endswith("/comments") for _, path, _ in github.requests) == 1
    github.requests.clear()
    fetch_backlog(REPOSITORY, Filters(), path, Recorder())
    assert len(github.requests) == 1
