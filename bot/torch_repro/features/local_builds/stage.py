"""The stage that runs the script in the environments of `--with-python`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from torch_repro.app.context import Context
from torch_repro.checks.judge import spec_for
from torch_repro.features.local_builds.environment import LocalBuild, local_environment
from torch_repro.features.stage import Result
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.model.case import Probe
from torch_repro.model.finding import Finding, LocalRun
from torch_repro.runner.environments import harness_recipe
from torch_repro.runner.executor import Executor, prevented_by
from torch_repro.runner.probes import make_attempt, with_libraries
from torch_repro.runner.provisioner import Provisioner
from torch_repro.search.concluding import run_facts
from torch_repro.search.known_failure import CrossCheck, cross_check_of, doubted
from torch_repro.search.runs import JudgedRun
from torch_repro.util.cancellation import CancelledError
from torch_repro.util.errors import ObstacleError

READ_TORCH = "import importlib.util\nopen(importlib.util.find_spec('torch').origin).close()"
OUT_OF_TIME = "The time budget ran out before the local environment was tried."


def run_on_local_builds(result: Result, context: Context) -> Finding:
    return with_local_runs(result, context.local_builds)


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
