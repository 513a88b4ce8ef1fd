import time

import pytest

from tests.github.server import BOT, Fault
from torch_repro.github.client import GitHubError, connect
from torch_repro.github.markers import RESULT, mark
from torch_repro.github.own_comments import put
from torch_repro.github.thread import Thread
from torch_repro.util.errors import BadInputError

OLD, NEW = mark("old", RESULT), mark("new", RESULT)


def test_the_comment_is_found_by_author_and_marker_across_pages(github, thread):
    forged = github.add_comment("stranger", OLD)
    other_workflow = github.add_comment(BOT, "Thanks for the report")
    for _ in range(200):
        github.add_comment("stranger", "+1")
    ours = github.add_comment(BOT, OLD)
    assert put(thread, RESULT, NEW) == ours["html_url"]
    assert [c["body"] for c in (forged, other_workflow, ours)] == [
        OLD,
        "Thanks for the report",
        NEW,
    ]
    assert len(github.writes) == 1


def test_an_unchanged_comment_is_not_written(github, thread):
    github.add_comment(BOT, NEW)
    put(thread, RESULT, NEW)
    assert github.writes == []


@pytest.mark.parametrize("status", [502, None], ids=["5xx", "hang-up"])
@pytest.mark.parametrize("after_effect", [True, False])
def test_a_failed_post_leaves_exactly_one_comment(github, thread, status, after_effect):
    github.faults.append(Fault("POST", "/comments", status, after_effect=after_effect))
    assert put(thread, RESULT, NEW) == github.comments[0]["html_url"]
    assert github.posted == [NEW]
    assert len(github.writes) == (1 if after_effect else 2)


def test_a_failed_edit_is_repeated(github, thread):
    github.add_comment(BOT, OLD)
    github.faults.append(Fault("PATCH", "", 503))
    put(thread, RESULT, NEW)
    assert github.posted == [NEW]


def test_after_a_race_the_oldest_is_kept(github, thread):
    github.before_post = lambda: github.add_comment(BOT, OLD)
    assert put(thread, RESULT, NEW).endswith("issuecomment-100")
    assert [(c["id"], c["body"]) for c in github.comments] == [(100, NEW)]


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize(("headers", "wait"), [({"Retry-After": 33}, 33), ({}, 60)])
def test_a_secondary_rate_limit_is_waited_out(github, thread, waits, status, headers, wait):
    message = "You have exceeded a secondary rate limit"
    github.faults.append(Fault("POST", "/comments", status, message, headers))
    put(thread, RESULT, NEW)
    assert github.posted == [NEW]
    assert wait in waits


def test_a_primary_rate_limit_is_waited_out_only_if_it_ends_soon(github, thread, waits):
    def limit(seconds):
        headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + seconds}
        github.faults.append(Fault("GET", "/comments", 403, "API rate limit exceeded", headers))

    limit(50)
    assert thread.comments() == []
    assert max(waits) > 5
    limit(3_000)
    with pytest.raises(GitHubError, match="403 API rate limit exceeded"):
        thread.comments()


def test_a_refusal_is_reported_and_not_repeated(github, thread):
    with pytest.raises(
        GitHubError, match="could not comment on acme/widgets#7: GitHub answered 422"
    ):
        put(thread, RESULT, mark("x" * 70_000, RESULT))
    assert len(github.writes) == 1


def test_a_personal_token_finds_its_own_comment(github, thread):
    github.login = "maintainer"
    put(thread, RESULT, OLD)
    put(thread, RESULT, NEW)
    assert github.posted == [NEW]


def test_an_app_must_be_named(github, thread):
    github.login = "repro-app[bot]"
    with pytest.raises(BadInputError, match=r"bot_login: repro-app\[bot\]"):
        put(thread, RESULT, OLD)
    put(Thread(connect(), thread.reference, github.login), RESULT, NEW)
    assert github.posted == [NEW]


def test_a_minute_of_server_errors_loses_no_result(github, thread, waits):
    github.faults += [Fault("POST", "/comments", 502) for _ in range(5)]
    put(thread, RESULT, NEW)
    assert (github.posted, sum(waits) > 60) == ([NEW], True)


def test_a_comment_that_is_gone_at_the_edit_is_made_anew(github, thread):
    github.add_comment(BOT, OLD)
    github.faults.append(Fault("PATCH", "", 404))
    assert put(thread, RESULT, NEW).endswith("issuecomment-101")
