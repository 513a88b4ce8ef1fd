"""The stage that runs the script in the environments of `--with-python`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from torch_repro.features.local_builds.environment import (
    LocalBuild,
    find_local_build,
    local_environment,
)
from torch_repro.features.stage import Result, Setup, Stage
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.model.axis import TORCH
from torch_repro.model.case import Case, Probe
from torch_repro.model.finding import Finding, FindingChanges, LocalRun
from torch_repro.runner.environments import harness_recipe
from torch_repro.runner.executor import Executor, prevented_by
from torch_repro.runner.probes import make_attempt, with_libraries
from torch_repro.runner.provisioner import Provisioner
from torch_repro.search.known_failure import KnownFailure, Variant
from torch_repro.search.runs import run_facts
from torch_repro.util.errors import ObstacleError

READ_TORCH = "import importlib.util\nopen(importlib.util.find_spec('torch').origin).close()"


class LocalBuilds(Stage):
    task = "trying the local environment"
    fields = ("local_runs",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._builds = [find_local_build(path) for path in setup.environments]
        self.private_folders = [folder for build in self._builds for folder in build.folders]

    def is_current(self, finding: Finding) -> bool:
        # Nothing tells whether a local build has changed.
        return not (self._builds or finding.local_runs)

    def is_wanted(self, result: Result) -> object:
        return not self.is_current(result.finding) and result.failure

    def run(self, result: Result) -> Iterator[FindingChanges]:
        runs: tuple[LocalRun, ...] = ()
        yield {"local_runs": runs}
        for build in self._builds:
            with self.progress.task(f"running the script on {build.path}"):
                runs += (_local_run(*result.runnable(), build),)
            yield {"local_runs": runs}


def _local_run(failure: KnownFailure, executor: Executor, build: LocalBuild) -> LocalRun:
    # The environment has the library of a search too, in a version of its own.
    on_torch = replace(failure, case=replace(failure.case, axis=TORCH, held={}))
    run = on_torch.try_on(Variant(partial(_attempt, executor.provisioner, build), build.version))
    if run.outcome == "passes" and failure.failing and failure.shown.attempt.python != build.python:
        # The pass may be due to the Python, and not to the patch.
        control = failure.try_on(Variant(partial(make_attempt, executor), python=build.python))
        if control.outcome == "passes":
            run = run.doubted(f"it passes, but so does {failure.failing} on Python {build.python}")
    return LocalRun(
        torch=build.version, device=failure.case.device, path=str(build.path), **run_facts(run)
    )


def _attempt(
    provisioner: Provisioner, build: LocalBuild, case: Case, probe: Probe, spec: Spec
) -> Attempt:
    """The attempt is never remembered: the next patch changes the build under the same name."""
    store, gpus = provisioner.store, tuple(gpu.uuid for gpu in provisioner.gpus)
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
            seen = sandbox.run(spec)
    except ObstacleError as error:
        return prevented_by(error, build.python)
    made = Attempt(
        python=build.python, observation=seen, commit=build.commit, libraries=build.libraries
    )
    return with_libraries(case, probe, made)
