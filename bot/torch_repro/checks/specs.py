"""How the attempt for a probe is made, so that it shows what the report may mean."""

import re

from torch_repro.model.attempt import Measure, Spec
from torch_repro.model.case import Probe
from torch_repro.model.claim import Claim, QuietSymptom
from torch_repro.model.reading import Repro
from torch_repro.source.measuring import watchable_loops

MEASURES: dict[QuietSymptom | None, Measure] = {
    QuietSymptom.RECOMPILATION: "recompiles",
    QuietSymptom.SPEED: "time",
    QuietSymptom.MEMORY: "memory",
    QuietSymptom.LEAK: "memory",
}
# As floats these are zero and 3e38, so no sum of them can hide which one it was given.
MEMORY_FILLS = (0x7F, 0x00)
# As a float it is 12, and as a pointer it leads nowhere.
STRESS_FILL = 0x41
STRESS = "with the garbage collector off, another hash seed and freed memory overwritten"
ABOUT_IMPORT = re.compile(r"\bimport|Import|ModuleNotFound|module '[\w.]+' has no attribute")


def measure_for(claim: Claim) -> Measure | None:
    return MEASURES.get(claim.quiet)


def seed_of(claim: Claim, probe: Probe) -> int:
    """Outputs compare only under one seed. Where they do not matter, a new one shows luck."""
    is_compared = claim.may_mean_values or measure_for(claim) in ("time", "memory")
    if is_compared or probe.mode not in ("as_written", "stressed"):
        return 0
    return 1 if probe.mode == "stressed" else probe.repeat * (probe.repeat > 1)


def spec_for(repro: Repro, claim: Claim, probe: Probe) -> Spec:
    mode, env = probe.mode, dict(repro.env)
    measure = None if mode == "eager" else measure_for(claim)
    if measure_for(claim) == "recompiles":
        # torch 2.1 keeps the failed guards only on request.
        env = {"TORCHDYNAMO_REPORT_GUARD_FAILURES": "1", **env}
    if claim.graph_break and "graph_breaks" not in env.get("TORCH_LOGS", ""):
        env["TORCH_LOGS"] = ",".join(filter(None, (env.get("TORCH_LOGS"), "graph_breaks")))
    env |= {"TORCHDYNAMO_DISABLE": "1"} if mode == "eager" else {}
    loops = watchable_loops(repro.script) if measure == "memory" else ()
    # A repeat is what confirms a range or a change, so it is always a new process.
    is_first = mode in ("eager", "float64") or (mode == "as_written" and not probe.repeat)
    spec = Spec(
        script=repro.script,
        files=repro.files,
        env=env,
        processes=repro.processes,
        seed=seed_of(claim, probe),
        trace_output=not repro.test and mode != "bare",
        tests=repro.test,
        may_fork=is_first and measure not in ("time", "memory") and not _is_about_starting(claim),
        has_libraries=bool({*repro.packages} - {"pytest", "numpy", "expecttest"}),
        memory_fill=MEMORY_FILLS[probe.repeat % 2] if mode == "filled" else None,
        float64=mode == "float64",
        replaceable=repro.replaceable,
        reported_errors=tuple(error.message for error in claim.errors if repro.replaceable),
        measure=measure,
        watched_loops=tuple(loop.lineno for loop in loops),
    )
    return stressed(spec) if mode == "stressed" else spec


def stressed(spec: Spec) -> Spec:
    env = spec.env | {"PYTHONHASHSEED": "1"}
    return spec.but(env=env, collects_garbage=False, memory_fill=STRESS_FILL, may_fork=False)


def _is_about_starting(claim: Claim) -> bool:
    """A fork hides what an import does, and can cause a hang or a crash of its own."""
    errors = (*claim.errors, *claim.unlabelled.errors)
    said = "\n".join(f"{one.kind} {one.message[:200]} {one.user_lines[-1:]}" for one in errors)
    return bool(claim.warnings or claim.hangs or claim.crash_signal or ABOUT_IMPORT.search(said))
