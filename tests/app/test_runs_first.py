"""Awkward reports, run on tiny builds. The reporter has 2.3.0."""

import pytest

from tests.app.test_evidence import ERROR, WORDS, report, script
from tests.reading.reports import fence
from torch_repro.comment.render import render

pytestmark = pytest.mark.sandbox

NEW = "torch.is_between('2.4.0')"
GONE = "torch.bug('2.3.0', '2.4.0')"
LASTING = "torch.bug('2.0.0')"
# From 2.4 on, another error takes the place of the reported one.
WORK = ("def work():", f"    {GONE}", "    torch.ones(1 - " + NEW + ").item()")
VALUE = f"print('rate', 0.5 if {NEW} else 0.25)"


def failing(*lines):
    return report("bug() crashes", script(*lines), ERROR)


def helper(*lines):
    """A module beside the script, which stands for a part of torch."""
    return "lib.py:\n" + fence("\n".join(("import torch", *lines)))


MOVED = {
    "a thread": (
        "import threading",
        "one = threading.Thread(target=work)",
        "one.start()",
        "one.join()",
    ),
    "a future": (
        "from concurrent.futures import ThreadPoolExecutor",
        "with ThreadPoolExecutor() as pool:",
        "    pool.submit(work)",
    ),
    "a task": (
        "import asyncio",
        "async def job():",
        "    work()",
        "async def main():",
        "    await asyncio.gather(job(), return_exceptions=True)",
        "asyncio.run(main())",
    ),
    "a spawned child": (
        "import multiprocessing",
        "if __name__ == '__main__':",
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:",
        "        pool.apply_async(work).wait()",
    ),
    "a suppress": ("import contextlib", "with contextlib.suppress(IndexError):", "    work()"),
    "a handler in a method": (
        "class Job:",
        "    def go(self):",
        "        try:",
        "            work()",
        "        except IndexError:",
        "            pass",
        "Job().go()",
    ),
    "a line with a prefix": (
        "try:",
        "    work()",
        "except Exception as error:",
        "    print('FAILED:', type(error).__name__, error)",
    ),
}


@pytest.mark.parametrize("lines", MOVED.values(), ids=MOVED)
def test_an_error_that_only_moved_is_not_fixed(finding_of, lines):
    finding = finding_of(failing(*WORK, *lines))
    assert finding.verdict == "changed"
    assert "IndexError" in finding.changes[0].behaviour_after.text


@pytest.mark.parametrize("lines", MOVED.values(), ids=MOVED)
def test_the_same_script_is_fixed_where_no_error_is_left(finding_of, lines):
    assert finding_of(failing(*WORK[:2], *lines)).verdict == "fixed"


def in_a_child(*lines):
    code = "\n".join(("import torch", *lines))
    return failing(
        "import subprocess, sys",
        f'CODE = """\n{code}\n"""',
        "subprocess.run([sys.executable, '-c', CODE], capture_output=True)",
    )


def test_a_child_whose_output_is_thrown_away_is_watched_too(finding_of):
    assert finding_of(in_a_child(*WORK, "work()")).verdict == "changed"
    assert finding_of(in_a_child(GONE)).verdict == "fixed"


OLD = "torch.__version__.startswith('2.3')"
NEVER_RAN = {
    "a check in a function": failing(
        "def main():", f"    if not {OLD}:", "        return", f"    {LASTING}", "main()"
    ),
    "a check in a method": failing(
        "class Net:",
        "    def __call__(self):",
        "        if not torch.is_between('2.4.0'):",
        f"            {LASTING}",
        "Net()()",
    ),
    "a check in code that may be compiled": failing(
        "compiled = lambda f: f",
        "@compiled",
        "def f():",
        f"    if {OLD}:",
        f"        {LASTING}",
        "f()",
    ),
    "a check in a string": in_a_child(f"if {OLD}:", f"    {LASTING}"),
    "a skipped test": failing(
        "import unittest",
        "class T(unittest.TestCase):",
        "    def test_a(self):",
        "        torch.ones(1)",
        f"    @unittest.skipUnless({OLD}, 'new')",
        "    def test_b(self):",
        f"        {LASTING}",
    ),
    "a usage message": failing(
        "import sys",
        "def main():",
        "    if len(sys.argv) < 2:",
        "        print('usage: repro.py N')",
        "        return",
        f"    {LASTING}",
        "main()",
    ),
}


@pytest.mark.parametrize("awkward", NEVER_RAN.values(), ids=NEVER_RAN)
def test_a_line_that_never_ran_proves_nothing(finding_of, awkward):
    finding = finding_of(awkward)
    assert (finding.verdict, finding.gone) == ("inconclusive", None)


CHECK = (f"right = {NEW}",)
VERDICTS = {
    "a check that fails only while the bug is there": (
        "fixed",
        report(
            "The rate is wrong",
            script(
                "def fail():",
                "    raise AssertionError('the rate is off by far')",
                f"if not {NEW}:",
                "    fail()",
            ),
            fence("AssertionError: the rate is off by far", ""),
        ),
    ),
    "a control that raises on every build": (
        "fixed",
        failing("try:", "    torch.ones(0).item()", "except IndexError:", "    pass", GONE),
    ),
    "an undefined name after the failing line": ("fixed", failing(GONE, "print(torch.ones(size))")),
    "another slip after the failing line": ("inconclusive", failing(GONE, "torch.ones(1).summ()")),
    "the failing variant in a comment": (
        "reproduced",
        failing(f"# {LASTING}  # crashes", "torch.ones(1)  # works"),
    ),
    "a variant in a comment that nothing accuses": (
        "inconclusive",
        failing(
            "x = torch.ones(",
            "    1",
            "    # + torch.bug('2.0.0')",
            ")",
            "# x = torch.bug('2.0.0')",
        ),
    ),
    "an error that only sets the bug off": (
        "inconclusive",
        report(
            "The mode stays on after an exception",
            script(
                "try:", f"    {LASTING}", "except RuntimeError:", "    pass", "print(torch.ones(1))"
            ),
            ERROR,
        ),
    ),
    "a snippet that illustrates": (
        "inconclusive",
        report(
            "ones() doesn't preserve its argument, which surprises people",
            script("print(torch.ones(2))  # [1, 1]"),
        ),
    ),
    "a quote that no pattern takes for an error": (
        "fixed",
        report("About bug()", script(GONE), fence(f"job 7 | RuntimeError - {WORDS} | exit 1", "")),
    ),
    "a clear error that was asked for": (
        "fixed",
        report(
            "ratio() divides by zero",
            helper(
                "def ratio(n):",
                f"    if {NEW}:",
                "        raise ValueError('n must not be zero')",
                "    return 1 / n",
            ),
            script("import lib", "lib.ratio(0)"),
            fence("ZeroDivisionError: division by zero", ""),
            "It should reject that argument.",
        ),
    ),
    "a clear error that was not asked for": (
        "changed",
        report(
            "ratio() divides by zero",
            helper(
                "def ratio(n):",
                f"    if {NEW}:",
                "        raise ValueError('n must not be zero')",
                "    return 1 / n",
            ),
            script("import lib", "lib.ratio(0)"),
            fence("ZeroDivisionError: division by zero", ""),
        ),
    ),
    "exit 0 with the quoted output": (
        "fixed",
        report(
            "The flag is wrong",
            script(*CHECK, "print('right:', right)", "raise SystemExit(int(right))"),
            fence("right: False", ""),
        ),
    ),
    "exit 0 that a comment explains": (
        "fixed",
        report(
            "About the flag",
            script(*CHECK, "# exit 0 means that the bug is there", "raise SystemExit(int(right))"),
        ),
    ),
    "a script that prints its own verdict": (
        "fixed",
        report(
            "About the flag", script(*CHECK, "print('fine' if right else 'BUG: the flag is off')")
        ),
    ),
    "a value that the prose wishes for": (
        "fixed",
        report("About the rate", script(VALUE), "The rate should be 0.5."),
    ),
    "a quoted value that only changes": (
        "changed",
        report("About the rate", script(VALUE), fence("rate 0.25", "")),
    ),
    "the wished value on the reporter's build": (
        "inconclusive",
        report("About the rate", script(VALUE), "The rate should be 0.25."),
    ),
}


@pytest.mark.parametrize(("verdict", "awkward"), VERDICTS.values(), ids=VERDICTS)
def test_verdict(finding_of, verdict, awkward):
    assert finding_of(awkward).verdict == verdict


def test_a_change_that_nothing_names_is_shown_with_the_line_that_names_it(finding_of):
    finding = finding_of(report("\u5b66\u4e60\u7387", script(VALUE)))
    (change,) = finding.changes
    assert (finding.verdict, change.before, change.after) == ("inconclusive", "2.3.0", "2.4.1")
    comment = render(finding)
    assert (
        "| 2.3.0 \u2192 2.4.1 | line 2 prints `rate 0.25` | line 2 prints `rate 0.5` |" in comment
    )
    assert "`/repro bad=2.3.0 good=2.4.1`" in comment
    assert "To the reporter" not in comment


@pytest.mark.parametrize(
    "line",
    [
        "print(torch.__version__, torch.__file__, object(), os.getpid(), tempfile.mkdtemp())",
        "print('took', time.time() % 1, 'for', 3)",
        "print(os.urandom(4)[0] + os.urandom(4)[0] * 256 + 0.5, time.perf_counter_ns())",
        f"print('np.float64(1.0)'.upper().lower() if {NEW} else 1.0)",
    ],
)
def test_noise_is_no_change(finding_of, line):
    assert (
        finding_of(report("Something is off", script("import os, tempfile, time", line))).changes
        == ()
    )
