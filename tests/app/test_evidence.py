"""One small report for each way in which a reading can mislead, run on tiny builds."""

import pytest

from tests.reading.reports import fence
from torch_repro.comment.render import render
from torch_repro.model.report import Reply, Report

pytestmark = pytest.mark.sandbox

WORDS = "the frobnicator expected a contiguous tensor"
ERROR = fence(f"RuntimeError: {WORDS}", "")
LASTING, GONE, NEVER = "torch.bug('2.0.0')", "torch.bug('2.3.0', '2.4.0')", "torch.bug('9.0.0')"


UNSEEDED = ("import random", "print(random.random())", "print('equal:', torch.ones(1) == [2])")


def script(*lines):
    return fence("\n".join(("import torch", *lines)))


def report(title, *parts, version="2.3.0", replies=()):
    body = "\n\n".join((*parts, f"### Versions\n\nPyTorch version: {version}"))
    return Report(title=title, body=body, replies=tuple(Reply(body=one) for one in replies))


VERDICTS = {
    "an error before the accused line": (
        "inconclusive",
        report("bug() fails", script("torch.ones(0).item()", f"{LASTING}  # this line fails")),
    ),
    "the same line without the earlier error": (
        "reproduced",
        report("bug() fails", script("torch.ones(1).item()", f"{LASTING}  # this line fails")),
    ),
    "a raise that only sets off the hang": (
        "not_reproduced",
        report(
            "The process hangs at exit",
            script("torch.ones(1)", "raise OSError('leave the loop now')"),
            fence("OSError: leave the loop now", ""),
        ),
    ),
    "an exception in a report of a wrong value": (
        "inconclusive",
        report("item() gives a wrong result", script("print(torch.ones(0).item())")),
    ),
    "the error that is wished for": (
        "not_reproduced",
        report("Segfault in bug()", script(LASTING), "I would prefer this:", ERROR),
    ),
    "an early exit on the newest build": (
        "inconclusive",
        report(
            "bug() fails",
            script("import sys", "if torch.is_between('2.4.0'):\n    sys.exit(0)", LASTING),
            ERROR,
        ),
    ),
    "a way round in place of the script": (
        "cannot_run",
        report(
            "bug() fails",
            "To reproduce:",
            script("import house_library", "house_library.run(torch.ones(1))"),
            ERROR,
            "As a workaround you can do this:",
            script("print(torch.ones(1).sum())"),
        ),
    ),
    "an intended error in a reply": (
        "inconclusive",
        report(
            "bug() fails",
            script(NEVER),
            replies=[f"For comparison, this raises as it should:\n\n{script(LASTING)}\n{ERROR}"],
        ),
    ),
    "an empty list among the quoted lines": (
        "inconclusive",
        report(
            "A wrong result",
            script("print(torch.ones(1).item())", "print(['a'])"),
            "Output:",
            fence("1\n[]", ""),
        ),
    ),
    "an error that names a CUDA kernel": (
        "inconclusive",
        report("It fails", script(NEVER), fence("RuntimeError: frob_cuda got no stream", "")),
    ),
    "a script that passes as it is said to fail": (
        "not_reproduced",
        report("bug() fails", script(NEVER), ERROR),
    ),
    "a line that must be uncommented": (
        "inconclusive",
        report("bug() fails", script("x = torch.ones(1)", "# x = x[:0]", NEVER), ERROR),
    ),
    "a variable that only the prose sets": (
        "inconclusive",
        report("bug() fails", "It needs `FROB_MODE=fast` to fail.", script(NEVER), ERROR),
    ),
    "a change that only the prose makes": (
        "inconclusive",
        report("bug() fails", script(NEVER), "When I change the size to zero, I get:", ERROR),
    ),
    "a report from another system": (
        "inconclusive",
        report("bug() fails", script(NEVER), ERROR, version="2.3.0\nOS: Microsoft Windows 11"),
    ),
    "values in a sentence": (
        "fixed",
        report(
            "A wrong result",
            script("print(4 + torch.is_between('2.3.0', '2.4.0'))"),
            "This prints `5`, but it should be `4`.",
        ),
    ),
    "an error in a sentence": (
        "fixed",
        report("Frobnicating", script(GONE), f'For me it fails with "{WORDS}" at once.'),
    ),
    "an error that the script catches and checks": (
        "fixed",
        report(
            "Frobnicating",
            script(f"try:\n    {GONE}\nexcept RuntimeError as e:\n    assert {WORDS!r} in str(e)"),
        ),
    ),
    "an undefined name behind the failure": (
        "reproduced",
        report("bug() fails", script(LASTING, "train(model)"), ERROR),
    ),
    "a second file without a name": (
        "reproduced",
        report(
            "bug() fails",
            script("def frob():", f"    {LASTING}"),
            script("from .parts import frob", "frob()"),
            ERROR,
        ),
    ),
    "outputs without fences": (
        "fixed",
        report(
            "A wrong result",
            script("print(4 + torch.is_between('2.3.0', '2.4.0'))"),
            "Actual output:\n5",
            "Expected output:\n4",
        ),
    ),
    "a note beside the output": (
        "reproduced",
        report(
            "A wrong result",
            script("print(torch.ones(3).sum())"),
            "It prints:",
            fence("[3]  <-- should be 2", ""),
        ),
    ),
    "a label that names a version": (
        "reproduced",
        report(
            "A wrong sum",
            script("print(sum(torch.ones(3)))"),
            "Output (torch 2.3):",
            fence("3", ""),
        ),
    ),
    "a value that two comments give": (
        "reproduced",
        report(
            "A wrong sum", script("# Expected: 2", "# Actual: 3", "print(sum(torch.ones(3)))  # 3")
        ),
    ),
    "random numbers beside a failed comparison": (
        "reproduced",
        report("A wrong sum", script(*UNSEEDED), "Output:", fence("0.1234\nequal: False", "")),
    ),
    "random numbers beside a comparison that holds": (
        "inconclusive",
        report("A wrong sum", script(*UNSEEDED), "Output:", fence("0.1234\nequal: True", "")),
    ),
    "a comment beside a part that works": (
        "fixed",
        report("Frobnicating", script("torch.ones(1)  # works", f"{GONE}  # does not work")),
    ),
    "a quote of only the harmless lines": (
        "inconclusive",
        report(
            "A wrong result",
            script("print('size: (3, 4)')", "raise SystemExit(int(torch.is_between('2.4.0')))"),
            "It prints:",
            fence("size: (3, 4)", ""),
        ),
    ),
    "a printed error whose message ends like a label": (
        "fixed",
        report(
            "A wrong result",
            script(
                "print('size: (3, 4)')",
                "print('first: TypeError got a list, but expected one of:')",
                "print('second:', 'OK 2.5' if torch.is_between('2.3.0', '2.4.0') else 'refused')",
                "raise SystemExit(0 if torch.is_between('2.3.0', '2.4.0') else 1)",
            ),
            "### Error logs",
            "size: (3, 4)\nfirst: TypeError got a list, but expected one of:\nsecond: OK 2.5",
        ),
    ),
    "a part of the script that is said to fail alike": (
        "fixed",
        report(
            "bug() fails",
            script(GONE),
            ERROR,
            "It also crashes with a longer tensor:",
            script("x = torch.ones(9)", "torch.manual_seed(1)", "# the same error"),
        ),
    ),
    "the error that is asked for, caught before the line that notes success": (
        "fixed",
        report(
            "A wrong result: bug() should raise a clear error",
            script(
                "try:",
                "    torch.bug('2.4.0')",
                "    seen = str(torch.ones(2).sum())",
                "except RuntimeError:",
                "    seen = 'refused'",
                "print('result:', seen)",
                "raise SystemExit(int(seen == 'refused'))",
            ),
            "It prints:",
            fence("result: [2]", ""),
        ),
    ),
    "only an exit status": (
        "reproduced",
        Report(body="import sys, torch\nsys.exit(torch.ones(1).item())\n", is_script=True),
    ),
}


@pytest.mark.parametrize("name", VERDICTS)
def test_the_verdict(finding_of, name):
    verdict, altered = VERDICTS[name]
    assert finding_of(altered).verdict == verdict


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
    assert "it prints the quoted total 3" in comment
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
