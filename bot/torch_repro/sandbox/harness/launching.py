"""Starts an attempt, as a new process or forked from this one."""

from __future__ import annotations

import atexit
import ctypes
import gc
import importlib
import os
import signal
import sys
import threading
from typing import Any, NamedTuple, NoReturn

# A forked attempt then need not import `tracing`.
from . import WORK, overlay, runner, tracing  # noqa: F401

PR_SET_DUMPABLE = 4
# Torch's many objects make full collections rare, but frozen ones do not count. More frequent
# ones would hide a bug that lasts only until some cycle is collected.
ROUNDS_TO_A_FULL_COLLECTION = 100


class Child(NamedTuple):
    pid: int
    stdout: int
    stderr: int


def set_inspectable(allowed: bool) -> None:
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, int(allowed), 0, 0, 0)


def preload(modules: list[str]) -> None:
    """Only imports: once this process has run an operator, its children hang in OpenMP."""
    if any(module not in sys.modules for module in modules):
        # A large import makes no garbage to speak of, yet spends a sixth of its time looking.
        gc.disable()
        # Dynamo notes the working folder as it is imported, and writes its debug files there.
        os.makedirs(WORK, exist_ok=True)
        os.chdir(WORK)
        for module in modules:
            importlib.import_module(module)
        os.chdir("/")
        # Or a child's first collection would copy all of the parent's pages.
        gc.freeze()
        gc.set_threshold(*gc.get_threshold()[:2], ROUNDS_TO_A_FULL_COLLECTION)
        gc.enable()


def launch(spec: dict[str, Any]) -> Child:
    preload(spec["fork_with"])
    (stdout, child_stdout), (stderr, child_stderr) = os.pipe(), os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            _become_child(child_stdout, child_stderr)
            os.environ.update(spec["env"])
            _run_here() if spec["fork_with"] else _run_new_process(spec)
        finally:
            os._exit(127)
    os.close(child_stdout)
    os.close(child_stderr)
    return Child(pid, stdout, stderr)


def _become_child(stdout: int, stderr: int) -> None:
    os.setsid()
    for target, source in enumerate((os.open(os.devnull, os.O_RDONLY), stdout, stderr)):
        os.dup2(source, target)
    os.chdir(WORK)
    set_inspectable(True)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # When memory runs out, the kernel must pick the script and not the supervisor.
    with open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")


def _run_new_process(spec: dict[str, Any]) -> NoReturn:
    command = [sys.executable, "-m", runner.__name__]
    if spec["processes"]:
        torchrun = ["torch.distributed.run", f"--nproc_per_node={spec['processes']}"]
        command[2:2] = [*torchrun, "--master_addr=127.0.0.1", "-m"]
    os.execv(sys.executable, command)


def _run_here() -> NoReturn:
    overlay.start()
    code = runner.main()
    # What the interpreter does on its way out, without its slow teardown of torch.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
