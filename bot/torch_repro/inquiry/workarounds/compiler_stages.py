"""Names the stage of the compiler that fails, where the runs with other options prove it."""

import re

from torch_repro.finding import CompilerStage, CompilerStageName
from torch_repro.inquiry.judge.model import Judgement
from torch_repro.inquiry.workarounds.compile_options import (
    CompileOption,
    Tried,
    calls_of,
    checks_itself,
    with_option,
)
from torch_repro.inquiry.workarounds.shown_failure import ShownFailure

STACK = {"inductor", "aot_eager", "eager"}
# Export and direct calls reach the compiler even with `torch.compile` switched off.
COMPILER_FRAME = re.compile(r"torch/(?:_dynamo|_inductor|_?export|_functorch/_?aot_autograd)")


def stage_of(failure: ShownFailure, tried: Tried) -> CompilerStage | None:
    name = _name(failure, tried) if calls_of(failure.repro) else None
    return CompilerStage(name=name, torch=failure.version) if name else None


def _name(failure: ShownFailure, tried: Tried) -> CompilerStageName | None:
    off, calls = tried.get("off"), calls_of(failure.repro)
    if off and off.outcome == "same_failure":
        # A script that counts its graphs fails without compilation for that very reason.
        unsure = checks_itself(failure) or COMPILER_FRAME.search(off.traceback) or off.reworded
        return None if unsure else "outside"
    backends = {call.value("backend") for call in calls}
    if any(call.opaque for call in calls) or (checks_itself(failure) and not backends <= STACK):
        return None

    aot_eager, eager = (_with_backend(failure, tried, option) for option in ("aot_eager", "eager"))
    if aot_eager and aot_eager.outcome == "passes":
        # Otherwise the fault may lie in the script's own backend.
        return "inductor" if backends <= STACK else None
    if not eager:
        return None
    if eager.outcome == "passes":
        return "aot_autograd" if aot_eager and aot_eager.outcome == "same_failure" else None
    differs_from_off = any(signature[0] == "site" for signature in eager.signatures)
    needs_dynamo = eager.symptom == "graph_break" or differs_from_off
    gone_without = bool(off and off.outcome == "passes")
    return "dynamo" if eager.outcome == "same_failure" and (needs_dynamo or gone_without) else None


def _with_backend(failure: ShownFailure, tried: Tried, option: CompileOption) -> Judgement | None:
    """The script as written may have that backend already."""
    return (
        failure.shown if with_option(failure.repro, option) == failure.repro else tried.get(option)
    )
