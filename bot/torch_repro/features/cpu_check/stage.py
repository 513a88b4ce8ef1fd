"""The stage that runs a script which failed on a GPU once more without one."""

from contextlib import suppress
from dataclasses import replace

from torch_repro.app.context import Context
from torch_repro.checks.judge import spec_for
from torch_repro.features.local_builds.stage import (
    _settle,
)
from torch_repro.features.stage import Result
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Probe
from torch_repro.model.finding import Finding, by_version
from torch_repro.runner.executor import Executor
from torch_repro.runner.probes import needs_for, with_libraries
from torch_repro.search.concluding import run_of
from torch_repro.search.known_failure import cross_check_of
from torch_repro.source.cpu import move_to_cpu
from torch_repro.util.cancellation import CancelledError

CUDA_ONLY = {"passes": True, "same_failure": False}


def run_on_cpu(result: Result, _context: Context) -> Finding:
    return with_cpu_check(result)


def with_cpu_check(result: Result) -> Finding:
    """Runs a script that failed on a GPU once more without one, on the same build."""
    finding, executor = result.finding, result.executor
    on_gpu = executor and result.case.device == "cuda"
    check = cross_check_of(result.case, result.history) if on_gpu else None
    if not (executor and check and check.failing and check.repro.uses_cuda):
        return finding
    first, repro, claim = (
        check.case.probe(check.candidate, check.failing),
        check.repro,
        check.case.claim,
    )
    version = first.version
    files = {name: move_to_cpu(text) for name, text in repro.files.items()}
    moved = repro.model_copy(update={"script": move_to_cpu(repro.script), "files": files})
    cpu, needs = Executor(replace(executor.provisioner, gpus=())), needs_for(check.case, first)

    def attempt(probe: Probe) -> Attempt:
        made = cpu.attempt(version, needs, spec_for(moved, claim, probe), probe.repeat)
        return with_libraries(check.case, probe, made)

    progress = executor.progress
    with suppress(CancelledError), progress.task(f"running the script on {version} on the CPU"):
        # The move keeps every line in its place, so the script as written can stand for it.
        judged_run = _settle(check, first, attempt)
        runs = by_version((run_of("cpu", version, judged_run), *finding.runs))
        return finding.changed(runs=runs, cuda_only=CUDA_ONLY.get(judged_run.outcome))
    return finding
