"""The stage that runs a script which failed on a GPU once more without one."""

from collections.abc import Iterator
from dataclasses import replace

from torch_repro.features.stage import Result, Stage
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.model.case import Case, Probe
from torch_repro.model.finding import FindingChanges, by_version
from torch_repro.runner.executor import Executor
from torch_repro.runner.probes import make_attempt
from torch_repro.search.known_failure import Variant
from torch_repro.search.runs import run_of
from torch_repro.source.devices import move_to_cpu

CUDA_ONLY = {"passes": True, "same_failure": False}


class CpuCheck(Stage):
    task = "running the script on the CPU"
    fields = ("runs", "cuda_only")

    def is_wanted(self, result: Result) -> object:
        failure = result.failure
        return (
            failure
            and failure.failing
            and failure.shown.attempt.gpu
            and failure.repro.devices.uses_cuda
        )

    def run(self, result: Result) -> Iterator[FindingChanges]:
        failure, executor = result.runnable()
        repro, version = failure.repro, failure.probe().version
        files = {name: move_to_cpu(text) for name, text in repro.files.items()}
        cpu = Executor(replace(executor.provisioner, gpus=()))

        def moved(case: Case, probe: Probe, spec: Spec) -> Attempt:
            # The move keeps every line in its place, so the script as written can stand for it.
            made = make_attempt(
                cpu, case, probe, spec.but(script=move_to_cpu(repro.script), files=files)
            )
            # Here, leaving the GPU alone is no reason for a doubt.
            return made.but(observation=made.observation and made.observation.but(used_gpu=None))

        with self.progress.task(f"running the script on {version} on the CPU"):
            run = failure.try_on(Variant(moved))
        runs = by_version((run_of("cpu", version, run), *result.finding.runs))
        yield {"runs": runs, "cuda_only": CUDA_ONLY.get(run.outcome)}
