"""The stage that finds the line whose kernel fails, or shows that a GPU only rounds otherwise."""

import re
from collections.abc import Iterator
from functools import partial

from torch_repro.checks.behaviour import observe
from torch_repro.checks.comparison import found_in
from torch_repro.checks.excerpts import one_line
from torch_repro.features.stage import Result, Stage
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.model.case import Case, Probe
from torch_repro.model.finding import FailingKernel, FindingChanges
from torch_repro.runner.executor import Executor
from torch_repro.runner.probes import make_attempt
from torch_repro.search.known_failure import KnownFailure, Variant
from torch_repro.search.runs import JudgedRun

ASSERTION = re.compile(r"Assertion `.*` failed")


class ExplainGpuFailure(Stage):
    task = "explaining the failure on the GPU"
    fields = ("failing_kernel", "rounded_by", "cause")

    def is_wanted(self, result: Result) -> object:
        return result.failure and result.is_shown and result.failure.shown.attempt.gpu

    def run(self, result: Result) -> Iterator[FindingChanges]:
        failure, executor = result.runnable()
        error, complaint = failure.shown.judgement.error, failure.complaint
        if error and error.is_asynchronous:
            with self.progress.task("running the script with each kernel waited for"):
                yield {"failing_kernel": _failing_kernel(failure, executor)}
        elif (
            complaint
            and not complaint.picked.is_compiled
            and all(part.is_about_values for part in complaint.parts)
        ):
            with self.progress.task("running the script with exact sums"):
                if operators := _rounded_by(failure, executor):
                    yield {"rounded_by": operators, "cause": "rounding"}


def _failing_kernel(failure: KnownFailure, executor: Executor) -> FailingKernel | None:
    repro, part = failure.repro, failure.shown.judgement.part
    blocking = repro.but(env=repro.env | {"CUDA_LAUNCH_BLOCKING": "1"})
    seen = failure.attempt(Variant(partial(make_attempt, executor), repro=blocking)).observation
    behaviour = seen and observe(seen, repro.script)
    if not (behaviour and part and found_in(behaviour, part)):
        return None
    error = next(error for error in behaviour.errors if error.is_asynchronous)
    said = ASSERTION.search(behaviour.seen.output)
    return FailingKernel(
        line=error.stack[-1] if error.stack else None,
        text=error.line,
        summary=said and one_line(said[0]),
    )


def _rounded_by(failure: KnownFailure, executor: Executor) -> tuple[str, ...]:
    """Each error must lie within rounding, and the script must pass without those errors."""

    def run_with(sums: str) -> JudgedRun:
        def attempt(case: Case, probe: Probe, spec: Spec) -> Attempt:
            return make_attempt(executor, case, probe, spec.but(exact_sums=sums))

        return failure.try_on(Variant(attempt), is_hint=True)

    run = run_with("given")
    errors = dict(run.attempt.observation.sums) if run.attempt.observation else {}
    is_cured = run.outcome == "passes" and all(times <= 1 for times in errors.values())
    # Torch leaves out some fused kernels while it is watched, and the fault may lie in those.
    return (*errors,) if is_cured and run_with("measured").outcome == "same_failure" else ()
