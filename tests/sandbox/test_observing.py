"""What every sandbox must observe."""

import pytest

from torch_repro.checks.behaviour import observe
from torch_repro.model import attempt
from torch_repro.sandbox.harness import SCRIPT, WORK

pytestmark = pytest.mark.sandbox

CHAINED = """\
def inner():
    try:
        {}["key"]
    except KeyError as error:
        raise ValueError("outer \\ud800") from error
inner()
"""
PRINTING = """\
print("a", 1)
try:
    1 / 0
except ZeroDivisionError as error:
    print(error)
"""


@pytest.mark.parametrize("fork_with", [(), ("json",)], ids=["new process", "forked"])
def test_how_a_script_ends(start, fork_with):
    sandbox = start()

    def run(script, **spec):
        return sandbox(script, fork_with=fork_with, **spec)

    passing = run("import helper\nprint(__name__, helper.x)", files={"helper.py": "x = 3"})
    assert (passing.exit_code, passing.stdout) == (0, "__main__ 3\n")

    raised = run(CHAINED).uncaught
    assert [(link.kind, link.message) for link in raised.chain] == [
        ("ValueError", "outer ?"),
        ("KeyError", "'key'"),
    ]
    assert [frame.line for frame in raised.chain[0].frames] == [6, 5]
    assert "harness" not in raised.traceback

    crashed = run("import ctypes\nprint('before')\nctypes.string_at(0)")
    assert (crashed.signal, crashed.stdout) == ("SIGSEGV", "before\n")
    assert 'repro.py", line 3' in crashed.stderr

    assert run("raise SystemExit(3)").exit_code == 3
    assert run("def broken(:").uncaught.chain[0].kind == "SyntaxError"

    traced = run(PRINTING, trace_output=True)
    assert traced.prints == ((1, "a 1\n"), (5, "division by zero\n"))
    assert [thrown.chain[0].kind for thrown in traced.caught] == ["ZeroDivisionError"]

    draws = [run("import random\nprint(random.random())", seed=seed).stdout for seed in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2]


def test_attempts_share_nothing(start):
    run = start()
    litter = """\
import os, subprocess
for folder in (".", "/tmp", "/dev/shm"):
    os.makedirs(folder + "/left/over")
    os.chmod(folder + "/left", 0)
subprocess.Popen(["sleep", "100"], start_new_session=True)
"""
    look = "import glob\nprint(glob.glob('/*/*/left') + glob.glob('/tmp/left'))"
    assert run(litter).exit_code == 0
    assert run(look).stdout == "[]\n"
    assert run("import glob\nprint(len(glob.glob('/proc/[0-9]*')))").stdout == "2\n"


def test_a_spawned_worker_finds_the_script(start):
    script = """\
import multiprocessing
def work(): print("worked")
if __name__ == "__main__":
    worker = multiprocessing.get_context("spawn").Process(target=work)
    worker.start()
    worker.join()
"""
    assert start()(script).stdout == "worked\n"


def test_the_interpreter_brings_its_libraries(start):
    assert start()("import ctypes, hashlib, zlib, ssl").exit_code == 0


def test_importing_torch_leaves_the_collector_as_the_script_set_it(start):
    script = (
        "import gc, weakref\n{}\nclass Loop: pass\nloop = Loop()\nloop.loop = loop\n"
        "watch = weakref.ref(loop)\nimport torch\ndel loop\ngc.collect()\n"
        "print(gc.isenabled(), watch())"
    )
    torch = "import gc\nprint(gc.isenabled())\ndef manual_seed(seed): pass"
    sandbox, files = start(), {"torch.py": torch}
    printed = [sandbox(script.format(first), files=files).stdout for first in ("", "gc.disable()")]
    assert printed == ["True\nTrue None\n", "False\nFalse None\n"]


def test_the_bot_knows_where_the_harness_puts_the_script():
    assert (attempt.WORK, attempt.SCRIPT) == (WORK, SCRIPT)


DEEP = """\
def main(flag):
    if flag:
        return
    print("never")
def graph(x):
    return x
compile_it = lambda f: f
compile_it(graph)(1)
main(True)
import os
os.abort()
"""


def test_the_lines_that_ran_outlast_a_crash_and_leave_out_what_may_be_compiled(start):
    assert start()(DEEP, trace_output=True).reached == (1, 2, 3, 5, 7, 8, 9, 10, 11)


def test_a_child_that_crashes_in_silence_is_seen(start):
    child = "[sys.executable, '-c', 'import os; os.abort()'], capture_output=True"
    seen = start()(f"import subprocess, sys\nsubprocess.run({child})", trace_output=True)
    assert [part.text for part in observe(seen, "").of_kind("crashes")] == ["SIGABRT"]


@pytest.mark.parametrize(
    ("script", "is_stalled"),
    [
        ("import time\ntime.sleep(99)", True),
        ("def f():\n    while True:\n        x = 1\nf()", False),
    ],
)
def test_a_script_that_stalls_is_told_from_one_that_works(start, script, is_stalled):
    seen = start()(script, seconds=2, trace_output=True)
    assert (seen.limit, observe(seen, script).is_stalled) == ("time", is_stalled)


def test_memory_can_be_filled(start):
    run = start()
    script = (
        "import ctypes\nc = ctypes.CDLL(None)\nc.malloc.restype = ctypes.c_void_p\n"
        "print(ctypes.string_at(c.malloc(9000), 99)[-1])"
    )
    assert [run(script, memory_fill=fill).stdout for fill in (0, 127)] == ["0\n", "127\n"]
