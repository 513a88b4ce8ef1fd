"""Whole reports, run on tiny builds."""

import pytest

from tests.reading.reports import fence
from torch_repro.comment.render import render
from torch_repro.model.report import Reply, Report

pytestmark = pytest.mark.sandbox

WORDS = "the frobnicator expected a contiguous tensor"
ERROR = fence(f"RuntimeError: {WORDS}", "")
LASTING, GONE, NEVER = "torch.bug('2.0.0')", "torch.bug('2.3.0', '2.4.0')", "torch.bug('9.0.0')"


def script(*lines):
    return fence("\n".join(("import torch", *lines)))


def report(title, *parts, version="2.3.0", replies=()):
    body = "\n\n".join((*parts, f"### Versions\n\nPyTorch version: {version}"))
    return Report(title=title, body=body, replies=tuple(Reply(body=one) for one in replies))


def test_an_intended_error_in_a_reply_is_not_the_failure(finding_of):
    reply = f"For comparison, this raises as it should:\n\n{script(LASTING)}\n{ERROR}"
    assert (
        finding_of(report("bug() fails", script(NEVER), replies=[reply])).verdict == "inconclusive"
    )


def test_a_file_may_fail_by_its_exit_status_alone(finding_of):
    file = Report(body="import sys, torch\nsys.exit(torch.ones(1).item())\n", is_script=True)
    assert finding_of(file).verdict == "reproduced"


def test_a_way_round_does_not_answer_for_a_script_that_cannot_run(finding_of):
    unable = script("import house_library", "house_library.run(torch.ones(1))")
    way_round = "As a workaround you can do this:", script("print(torch.ones(1).sum())")
    found = finding_of(report("bug() fails", "To reproduce:", unable, ERROR, *way_round))
    assert found.verdict == "cannot_run"


def test_a_package_is_missing_whatever_words_a_library_has_for_it(finding_of):
    asking = script(
        "import importlib.util",
        "if not importlib.util.find_spec('glitter'):",
        "    raise RuntimeError('The shiny summary needs Glitter. Please install it.')",
    )
    found = finding_of(report("The summary fails", asking))
    assert (found.verdict, found.obstacle.subject) == ("cannot_run", "glitter")


def test_each_bug_has_a_row_and_the_headline_speaks_for_all(finding_of):
    second = script("torch.ones(2)[7]"), fence("IndexError: list index out of range", "")
    found = finding_of(report("Two bugs", "This fails:", script(GONE), ERROR, "So does:", *second))
    assert [bug.verdict for bug in found.bugs] == ["fixed", "reproduced"]
    assert found.bugs[0].gone.last_bad == "2.3.0"
    assert "that holds for 1 of the report's 2 bugs" in render(found).partition("\n")[0]


@pytest.mark.parametrize(("version", "verdict"), [("2.3.0", "fixed"), ("2.4.0", "inconclusive")])
def test_a_caught_error_that_the_script_asserts_on_is_not_the_failure(finding_of, version, verdict):
    checking = script(
        "try:",
        "    int('old' if torch.__version__ < '2.4' else 'clear')",
        "except ValueError as error:",
        "    said = str(error)",
        "assert 'clear' in said",
    )
    assert finding_of(report("This fails", checking, version=version)).verdict == verdict


def test_a_listed_bug_without_a_script_withholds_fixed(finding_of):
    listed = "Bug 1: it raises", script(GONE), ERROR, "Bug 2: the sum is off for large tensors"
    found = finding_of(report("Problems with frobnicating", *listed))
    assert (found.verdict, found.question) == ("inconclusive", "whole_script")


def test_with_two_unlabelled_outputs_it_says_which_matched_and_asks(finding_of):
    quotes = fence("total 5", ""), fence("total 3", "")
    found = finding_of(report("A wrong sum", script("print('total', sum(torch.ones(3)))"), *quotes))
    comment = render(found)
    assert "prints total 3, as quoted" in comment
    assert "which of the quoted results do you get" in comment


def test_the_comment_says_what_was_looked_for_only_where_that_did_not_show(finding_of):
    shown, unseen = (
        render(finding_of(report("It fails", script(code), ERROR))).partition("<details>")[0]
        for code in (GONE, NEVER)
    )
    assert "Looked for the quoted RuntimeError." in unseen
    assert ("Looked for" in shown, shown.count(WORDS)) == (False, 1)


def test_releases_that_were_not_run_make_the_wording_vague(finding_of):
    found = finding_of(report("It fails", script(GONE), ERROR))
    assert found.untried.gone > 0
    assert "passes from" not in render(found)


def test_a_script_that_writes_outside_its_folder_is_told_so(finding_of):
    found = finding_of(report("It fails", script("open('/weights', 'w')", LASTING), ERROR))
    assert "Use a relative path" in render(found)
