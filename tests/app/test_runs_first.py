"""Awkward reports, run on tiny builds. The reporter has 2.3.0."""

import pytest

from tests.app.test_evidence import ERROR, report, script
from tests.reading.reports import fence

pytestmark = pytest.mark.sandbox

NEW = "torch.is_between('2.4.0')"
GONE = "torch.bug('2.3.0', '2.4.0')"
LASTING = "torch.bug('2.0.0')"
# From 2.4 on, another error takes the place of the reported one.
WORK = ("def work():", f"    {GONE}", "    torch.ones(1 - " + NEW + ").item()")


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
