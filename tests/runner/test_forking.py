"""Forked attempts: when they are made, and what one report can do to the next."""

from contextlib import closing

import pytest

from tests.support.machine import Recorder, run_report
from torch_repro.app.context import make_provisioner
from torch_repro.builds.listing import list_all
from torch_repro.model.attempt import Observation, Spec
from torch_repro.model.config import Config
from torch_repro.runner import parents as module
from torch_repro.runner import stalls
from torch_repro.runner.executor import Executor
from torch_repro.runner.parents import Parents
from torch_repro.runner.provisioner import Needs
from torch_repro.source.forking import can_fork

# A forked attempt still has the command line of its parent.
IS_FORKED = "'supervisor' in open('/proc/self/cmdline').read()"
# The address differs between any two processes that were not forked from one.
PARENT = "import torch\nprint(id(torch))\n"
LEAVES = """
import contextlib, ctypes, os, resource, socket, time
libc, secret = ctypes.CDLL(None), "the-secret-of-" + "the-first"
print(secret)
torch.ones = None
for folder in ("/tmp", "/dev/shm", "/tmp/torchinductor_nobody"):
    open(folder + "/left", "w").write(secret)
server = socket.create_server(("127.0.0.1", 29500))
client = socket.create_connection(("127.0.0.1", 29500))
server.accept()[0].close()
libc.shmget(7, 4096, 0o1600)
libc.mq_open(b"/left", os.O_CREAT | os.O_RDWR, 0o600, None)
for change in (
    lambda: resource.prlimit(1, resource.RLIMIT_STACK, (2**22, 2**22)),
    lambda: os.setpriority(os.PRIO_PROCESS, 1, 19),
    lambda: os.sched_setaffinity(1, {0}),
    lambda: os.chmod("/dev/shm", 0o711),
    lambda: os.kill(-1, 9),
):
    with contextlib.suppress(OSError):
        change()
if not libc.daemon(1, 1):
    time.sleep(100)
"""
LOOKS = """
import contextlib, ctypes, os, re, resource
libc, seen = ctypes.CDLL(None), False
with open("/proc/self/mem", "rb", 0) as memory:
    for start, end in re.findall(r"(?m)^(\\w+)-(\\w+) rw", open("/proc/self/maps").read()):
        with contextlib.suppress(OSError):
            text = os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
            seen |= bool(re.search(rb"the-secre[t]-of-", text))
print(
    seen, torch.ones(1), os.listdir("/dev/shm"), sorted(os.listdir("/tmp")),
    os.listdir("/tmp/torchinductor_nobody"), os.stat("/dev/shm").st_mode,
    sum(map(str.isdigit, os.listdir("/proc"))), open("/proc/net/tcp").read().count(":"),
    libc.shmget(7, 4096, 0), libc.mq_open(b"/left", os.O_RDWR), os.nice(0),
    resource.getrlimit(resource.RLIMIT_STACK), os.sched_getaffinity(0),
)
"""


@pytest.fixture
def executors(tiny_settings, sandbox_name, request):
    """Each one stands for a report of one sweep."""
    config = Config.model_validate(tiny_settings | {"limits": {"seconds": 6}})
    backend = request.getfixturevalue(f"{sandbox_name}_backend")
    provisioner = make_provisioner(config, backend, list_all(config.indexes), Recorder())
    with closing(Parents(are_shared=True)) as parents:
        yield lambda: Executor(provisioner, parents=parents)


def run(executor, script, version="2.4.0", **spec):
    spec = Spec(script=script, may_fork=True, trace_output=True).but(**spec)
    return executor.attempt(version, Needs(), spec).observation


@pytest.mark.sandbox
def test_one_report_cannot_affect_the_next(executors, sandbox_name):
    before, first, after = (run(executors(), PARENT + one) for one in (LOOKS, LEAVES, LOOKS))
    assert (first.exit_code, before.exit_code) == (0, 0), first.stderr + before.stderr
    parents, (clean, later) = (
        {one.stdout.split()[0] for one in (before, first, after)},
        (one.stdout.splitlines()[1] for one in (before, after)),
    )
    assert later == clean
    assert clean.startswith("False [1] []")
    assert len(parents) == {"bubblewrap": 1, "docker": 3}[sandbox_name]


@pytest.mark.sandbox
def test_a_script_that_hangs_only_when_forked_gets_a_new_process(executors, monkeypatch):
    monkeypatch.setattr(module, "IDLE_SECONDS", 1)
    seen = run(executors(), f"import time, torch\nif {IS_FORKED}: time.sleep(100)")
    assert seen.ran_through


@pytest.mark.sandbox
def test_a_wait_at_another_line_is_not_cut_short(executors, monkeypatch):
    monkeypatch.setattr(stalls, "LEAST_SECONDS", 1)
    monkeypatch.setattr(stalls, "TIMES_SLOWER", 0)
    script = "import time, torch\nif torch.is_between('2.3.0'):\n    time.sleep(100)\ntime.sleep(4)"
    executor = executors()
    first, same, other = (
        run(executor, script, one, may_fork=False) for one in ("2.4.0", "2.3.0", "2.2.0")
    )
    assert (first.limit, same.limit, other.ran_through) == ("time", "time", True)


@pytest.mark.parametrize(
    ("ending", "limits"),
    [
        ({"stalled_seconds": 296, "idle_seconds": 295}, (15, None)),
        ({"stalled_seconds": 296}, (None, 60)),
        # It was still getting somewhere.
        ({"stalled_seconds": 2}, (None, None)),
    ],
)
def test_how_long_a_known_stall_is_waited_for(ending, limits):
    known, spec = stalls.Stalls(), Spec(script="spin()")
    known.note(spec, Observation(limit="time", seconds=300, **ending))
    shortened = known.shortened(spec)
    assert (shortened.idle_seconds, shortened.stall_seconds) == limits
    assert known.shortened(Spec(script="other()")) == Spec(script="other()")


@pytest.mark.sandbox
@pytest.mark.usefixtures("bubblewrap_backend")
@pytest.mark.parametrize("guard", [IS_FORKED, f"not {IS_FORKED}"], ids=["forked", "new"])
def test_a_range_rests_on_new_processes(tmp_path, tiny_config, guard):
    error = "RuntimeError: the frobnicator expected a contiguous tensor"
    text = f"```python\nimport torch\nif {guard}: torch.bug('2.3.0')\n```\n\n```\n{error}\n```"
    flags = "--config", tiny_config(), "--sandbox", "bubblewrap", "--good", "2.2", "--bad", "2.3"
    finding, _ = run_report(tmp_path, text, *flags, "--no-bisect")
    wanted = {"last_good": "2.2.2", "first_bad": "2.3.0"} if "not" in guard else None
    assert finding["introduced"] == wanted


@pytest.mark.parametrize(
    ("script", "is_forked"),
    [
        ("'Why.'\nimport math, numpy\nimport torch\nimport timm\ntorch.ones(1)", True),
        ("import torch\ndef f():\n    import torch.nn", True),
        ("import sklearn\nimport torch", False),
        ("import logging\nlogging.basicConfig()\nimport torch", False),
        ("import torch\nold = torch.manual_seed\nimport torch._dynamo", False),
        ("import os, torch\nos.environ['TORCH_LOGS'] = 'dynamo'", False),
        ("import torch\ntorch.utils.data.DataLoader([], num_workers=1)", False),
    ],
)
def test_what_needs_a_new_process(script, is_forked):
    assert can_fork(script) == is_forked
