"""The stages that run the script outside the search: in local environments, and on the CPU."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from torch_repro.builds.local import LocalBuild
from torch_repro.cancellation import CancelledError
from torch_repro.code.cpu import move_to_cpu
from torch_repro.driver.environments import harness_recipe, local_environment
from torch_repro.driver.executor import Executor, prevented_by
from torch_repro.driver.libraries import with_libraries
from torch_repro.driver.probes import make_attempt, needs_for
from torch_repro.driver.provisioner import Provisioner
from torch_repro.errors import ObstacleError
from torch_repro.finding import Finding, LocalRun, by_version
from torch_repro.inquiry.concluding import run_facts, run_of
from torch_repro.inquiry.cross_checks import CrossCheck, cross_check_of, doubted
from torch_repro.inquiry.model import Attempt, Probe
from torch_repro.inquiry.runs import JudgedRun
from torch_repro.inquiry.specs import spec_for
from torch_repro.pipeline.context import Context
from torch_repro.pipeline.result import Result
from torch_repro.sandbox.model import Spec

READ_TORCH = "import importlib.util\nopen(importlib.util.find_spec('torch').origin).close()"
CUDA_ONLY = {"passes": True, "same_failure": False}
OUT_OF_TIME = "The time budget ran out before the local environment was tried."


def run_on_local_builds(result: Result, context: Context) -> Finding:
    return with_local_runs(result, context.local_builds)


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


def with_local_runs(result: Result, builds: Sequence[LocalBuild]) -> Finding:
    finding, executor = result.finding, result.executor
    check = cross_check_of(result.case, result.history) if builds else None
    if not (executor and check):
        return finding
    runs = []
    try:
        for build in builds:
            with executor.progress.task(f"running the script on {build.path}"):
                runs.append(_local_run(check, executor, build))
    except CancelledError:
        finding = finding.with_notes(OUT_OF_TIME)
    return finding.changed(local_runs=tuple(runs))


def _local_run(check: CrossCheck, executor: Executor, build: LocalBuild) -> LocalRun:
    first = Probe(check.candidate, build.version)
    judged_run = _settle(
        check, first, partial(_attempt_locally, check, executor.provisioner, build)
    )
    if judged_run.outcome == "passes" and check.failing and check.failing_python != build.python:
        # The pass may be due to the Python, and not to the patch.
        control = replace(check.case.probe(check.candidate, check.failing), python=build.python)
        if _settle(check, control, partial(make_attempt, check.case, executor)).outcome == "passes":
            reason = f"it passes, but so does {check.failing} on Python {build.python}"
            judged_run = doubted(judged_run, reason)
    facts = run_facts(judged_run)
    return LocalRun(torch=build.version, device=check.case.device, path=str(build.path), **facts)


def _attempt_locally(
    check: CrossCheck, provisioner: Provisioner, build: LocalBuild, probe: Probe
) -> Attempt:
    """Never remembered: the next patch changes the build under the same name."""
    store, gpus = provisioner.store, tuple(gpu.uuid for gpu in provisioner.gpus)
    spec = spec_for(check.repro, check.case.claim, probe)
    try:
        if build.interpreter is None:
            raise ObstacleError("environment", build.obstacle or "")
        with (
            store.use(build.interpreter) as python,
            store.use(harness_recipe()) as harness,
            provisioner.start(local_environment(build, python, harness, gpus)) as sandbox,
        ):
            if thrown := sandbox.run(Spec(script=READ_TORCH)).uncaught:
                cause = f"the sandbox cannot read its torch ({thrown.chain[0].kind})"
                raise ObstacleError(
                    "environment", f"{cause}; its files must be readable by all users"
                )
            seen, libraries = sandbox.run(spec), build.libraries
        made = Attempt(
            python=build.python, observation=seen, commit=build.commit, libraries=libraries
        )
        return with_libraries(check.case, probe, made)
    except ObstacleError as error:
        return prevented_by(error, build.python)


def _settle(check: CrossCheck, first: Probe, attempt: Callable[[Probe], Attempt]) -> JudgedRun:
    made: dict[Probe, Attempt] = {}
    while probe := check.next_probe(first, made):
        made[probe] = attempt(probe)
    return check.judged_run(made)
