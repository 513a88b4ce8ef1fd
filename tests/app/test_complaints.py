"""Complaints without a traceback, from the report's text to the verdict, on tiny builds."""

import pytest

from tests.app.test_evidence import ERROR, LASTING, report, script
from tests.reading.reports import fence
from tests.support.machine import run_report

pytestmark = pytest.mark.sandbox

LEAKS = "kept = {}\nfor step in range(40):\n    kept[step if %s else 0] = b'x' * 1_000_000"
OLD = "torch.is_between('2.3.0', '2.4.0')"


VERDICTS = {
    "a leak, still": ("reproduced", report("A memory leak", script(LEAKS % "torch.ones(1)"))),
    "a leak that went": ("fixed", report("A memory leak", script(LEAKS % OLD))),
    "no leak": ("not_reproduced", report("A memory leak", script(LEAKS % "torch.ones(0)"))),
    "a leak in a function, without end": (
        "reproduced",
        report(
            "Memory keeps growing",
            script(
                "def main(kept):",
                "    while torch.ones(1):",
                "        kept.append(b'x' * 30_000_000)",
                "main([])",
            ),
        ),
    ),
    "a loop that only gathers the input": (
        "not_reproduced",
        report(
            "A memory leak",
            script(
                "data = []",
                "for _ in range(40):\n    data.append(b'x' * 1_000_000)",
                "for one in data:\n    torch.ones(1).sum()",
            ),
        ),
    ),
    "a leak without a loop": ("inconclusive", report("A memory leak", script("torch.ones(9)"))),
}


@pytest.mark.parametrize("name", VERDICTS)
def test_the_verdict(finding_of, name):
    verdict, text = VERDICTS[name]
    assert finding_of(text).verdict == verdict


LOADER = (
    "class _SingleProcessDataLoaderIter:",
    "    def __next__(self):\n        return 1",
    f"    if {OLD}:\n        next = __next__",
    "_SingleProcessDataLoaderIter().next()",
)


def test_a_removed_api_is_replaced_only_on_the_builds_that_lack_it(finding_of):
    found = finding_of(report("It fails", script(*LOADER, LASTING), ERROR))
    lacking = ", ".join(run.torch for run in found.runs if run.torch != "2.3.0")
    assert {run.outcome for run in found.runs} == {"same_failure"}
    assert found.repairs == (f"on {lacking}, replaced the removed .next by .__next__",)


@pytest.mark.parametrize(
    "quote",
    [
        fence("AttributeError: '_SingleProcessDataLoaderIter' object has no attribute 'next'", ""),
        # Cut short before it names the API.
        fence("AttributeError: '_SingleProcessDataLoaderIter' object has no attribute", ""),
        "",
    ],
)
def test_never_where_the_removal_may_be_the_complaint(finding_of, quote):
    found = finding_of(report("It fails", script(*LOADER, "torch.ones(1)"), quote, version="2.4.1"))
    assert found.repairs == ()
    assert "has no attribute 'next'" in found.runs[-1].summary


def test_a_slowdown_is_timed_anew_by_every_command(tmp_path, tiny_config, bubblewrap_backend):
    code = script(
        "import time",
        "start = time.perf_counter()",
        "print((time.perf_counter() - start) * 0 + 1.25 + 5 * torch.is_between('2.4.0'), 's')",
    )
    config = tiny_config(store={"remember_attempts": True})
    flags = ("--config", config, "--sandbox", "bubblewrap", "--no-bisect", "--versions")
    for _ in range(2):
        found, process = run_report(tmp_path, f"# It is slower\n{code}", *flags, "2.3.0,2.4.1")
        assert found["runs"][1]["measurement"]["ratio"]["estimate"] == 5
        assert "remembered" not in process.stderr
