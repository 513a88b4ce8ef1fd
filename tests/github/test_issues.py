from datetime import date

import pytest

from tests.github.server import TOKEN, Fault
from torch_repro.github.client import GitHubError
from torch_repro.github.markers import RESULT, mark
from torch_repro.github.sources import load_report
from torch_repro.model.report import parse_reference
from torch_repro.util.errors import BadInputError, ReproError

pytestmark = pytest.mark.usefixtures("waits")


@pytest.mark.parametrize(
    "source",
    ["acme/widgets#7", "https://github.com/acme/widgets/issues/7#issuecomment-1"],
)
def test_an_issue_is_read_with_peoples_replies_and_nothing_is_written(github, source):
    github.issue["body"] = "It fails."
    github.add_comment("helper[bot]", "Thanks")
    github.add_comment("maintainer", "/repro")
    github.add_comment("maintainer", mark("Fixed", RESULT))
    reply = github.add_comment("someone", "Same here")
    github.add_comment("ghost", "Me too")["user"] = None
    assert parse_reference(source)
    report = load_report(source)
    assert (report.title, report.body, report.created) == (
        "view fails",
        "It fails.",
        date(2024, 8, 1),
    )
    assert [r.body for r in report.replies] == ["Same here", "Me too"]
    assert report.replies[0].url == reply["html_url"]
    assert report.source == "acme/widgets#7"
    assert github.writes == []


@pytest.mark.parametrize("source", ["report.md", "-", "a/b", "a/b/c#1", "a/..#1", "./b#1"])
def test_what_is_no_reference(source):
    assert not parse_reference(source)


def test_the_token_is_optional(github, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    assert load_report("acme/widgets#7").body == ""
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    load_report("acme/widgets#7")
    assert [github.requests[i][2] for i in (0, -1)] == [None, f"token {TOKEN}"]


def test_a_url_on_the_enterprise_host_is_read(github):
    site = github.url.removesuffix("/api/v3")
    assert load_report(f"{site}/acme/widgets/issues/7").title == "view fails"


def test_a_url_cannot_choose_the_host(github, monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", github.url.replace("127.0.0.1", "localhost"))
    with pytest.raises(BadInputError, match="is not the configured GitHub"):
        load_report(github.url.replace("/api/v3", "/acme/widgets/issues/7"))
    assert github.requests == []


def test_a_missing_issue_and_a_pull_request_are_bad_input(github):
    with pytest.raises(BadInputError, match="has no issue acme/widgets#8"):
        load_report("acme/widgets#8")
    github.issue["pull_request"] = {}
    with pytest.raises(BadInputError, match="is a pull request"):
        load_report("acme/widgets#7")


def test_a_closed_network_has_no_default_api(github, monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL")
    monkeypatch.setattr("torch_repro.github.client.PUBLIC_API", github.url)
    with pytest.raises(ReproError, match="TORCH_REPRO_MIRROR_ONLY"):
        load_report("acme/widgets#7")
    assert github.requests == []


def test_a_transferred_issue_is_read_where_it_is_now(github):
    github.add_comment("someone", "Same here")
    github.transfer()
    report = load_report("acme/widgets#7")
    assert (report.source, len(report.replies)) == ("acme/gadgets#31", 1)


def test_the_case_of_a_name_is_no_move(github, thread):
    github.issue["html_url"] = "https://github.com/Acme/Widgets/issues/7"
    assert thread.issue().number == 7


@pytest.mark.parametrize("status", [301, 307])
def test_a_redirected_write_is_neither_repeated_nor_taken_for_done(github, thread, status):
    elsewhere = {"Location": f"{github.url}/repos/acme/gadgets/issues/31/comments"}
    github.faults.append(Fault("PATCH", "/100", status, "Moved Permanently", elsewhere))
    with pytest.raises(GitHubError) as raised:
        thread.edit(github.add_comment("someone", "old")["id"], "new")
    assert (raised.value.is_gone, len(github.writes)) == (True, 1)


def test_an_answer_that_is_no_issue_is_named(github):
    github.faults.append(Fault("GET", "/issues/7", 200, "Please sign in"))
    with pytest.raises(GitHubError, match="the answer is not one of GitHub's"):
        load_report("acme/widgets#7")
