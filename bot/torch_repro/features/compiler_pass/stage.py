"""The stage that finds the faulty part of the compiler, and a switch that turns it off."""

from collections.abc import Iterator
from functools import partial

from torch_repro.features.compiler_pass.searching import DECOMPOSING, INDUCTOR, Answer, find_pass
from torch_repro.features.stage import Result, Stage
from torch_repro.model.attempt import Attempt, BisectorStep, Spec
from torch_repro.model.axis import line_of
from torch_repro.model.case import Case, Probe
from torch_repro.model.finding import CompilerPass, FindingChanges, Outcome, Workaround
from torch_repro.runner.probes import make_attempt
from torch_repro.search.known_failure import Variant
from torch_repro.search.runs import JudgedRun
from torch_repro.source.compile_calls import compile_calls

FIRST_WITH_BISECTOR = (2, 6)
SETTINGS = {
    "inductor_emulate_precision_casts": {"TORCHINDUCTOR_EMULATE_PRECISION_CASTS": "1"},
    "inductor_layout_optimization": {"TORCHINDUCTOR_LAYOUT_OPTIMIZATION": "0"},
    "inductor_comprehensive_padding": {"TORCHINDUCTOR_COMPREHENSIVE_PADDING": "0"},
}


class FindPass(Stage):
    task = "looking for the compiler's pass"
    fields = ("compiler_pass", "workarounds")

    def is_wanted(self, result: Result) -> object:
        finding, failure = result.finding, result.failure
        if not (self.config.compiler_pass.enabled and failure and failure.failing) or finding.cause:
            return False
        backends = {
            call.value("backend") for call in compile_calls(failure.repro.script) if not call.opaque
        }
        return (
            INDUCTOR in backends
            and finding.symptom in ("exception", "crash", "wrong_output", "missing_error")
            and not (finding.numerics and finding.numerics.result == "random")
            and (finding.layer is None or finding.layer.name == INDUCTOR)
            and line_of(failure.probe().version) >= FIRST_WITH_BISECTOR
            # One pass of a flaky script cannot steer a bisection.
            and not failure.evidence.is_flaky
        )

    def seconds(self, result: Result) -> float:
        return min(self.config.compiler_pass.minutes * 60, result.seconds_left)

    def run(self, result: Result) -> Iterator[FindingChanges]:
        failure, executor = result.runnable()
        version, seen, found = failure.probe().version, failure.shown.attempt.observation, None
        executor = executor.warming() if seen and seen.compiled_cpp else executor

        def ask(step: BisectorStep) -> Answer:
            def attempter(case: Case, probe: Probe, spec: Spec) -> Attempt:
                return make_attempt(executor, case, probe, spec.but(bisector_step=step))

            with self.progress.task(f"bisecting the compiler on {version}: {_words(step)}"):
                run = failure.try_on(
                    Variant(attempter, made=failure.eager_attempts()), is_hint=True
                )
            seen = run.attempt.observation
            return Answer(_outcome(run), seen.bisector if seen else None)

        for found in find_pass(ask):
            yield {"compiler_pass": found.but(torch=version)}
        for env in _switches(found) if found else ():
            repro = failure.repro.but(env=failure.repro.env | env)
            variant = Variant(
                partial(make_attempt, executor), repro=repro, made=failure.eager_attempts()
            )
            words = " ".join(map("=".join, env.items()))
            with self.progress.task(f"trying {words} on {version}"):
                if _outcome(failure.try_on(variant, is_hint=True)) == "passes":
                    own = Workaround(
                        title=f"Set `{words}`", origin="pass", verified=True, torch=version
                    )
                    yield {"workarounds": (own, *result.finding.workarounds)}
                    return


def _outcome(run: JudgedRun) -> Outcome:
    """Once the real error is cured, a strict check may still fail by rounding alone."""
    found = run.judgement.explanation
    return "passes" if found and found.is_harmless and not run.failures else run.outcome


def _switches(found: CompilerPass) -> Iterator[dict[str, str]]:
    """The variables with which a user may turn it off, the narrowest first."""
    if found.name and found.subsystem.endswith("_passes"):
        yield {"TORCHINDUCTOR_DISABLED_PASSES": found.name}
    if found.subsystem in SETTINGS:
        yield SETTINGS[found.subsystem]
    elif not found.subsystem.startswith((INDUCTOR, DECOMPOSING, "decomposition")):
        yield {
            "TORCH_BISECT_BACKEND": INDUCTOR,
            "TORCH_BISECT_SUBSYSTEM": found.subsystem,
            "TORCH_BISECT_MAX": "-1",
        }


def _words(step: BisectorStep) -> str:
    if not step.subsystem:
        return step.backend
    return (
        f"{step.subsystem} without {step.name or 'any'}"
        if step.last < 0
        else f"{step.subsystem} up to {step.last}"
    )
