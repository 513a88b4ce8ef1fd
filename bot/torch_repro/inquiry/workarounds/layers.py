"""Which layer of the compiler fails, where the ladder's runs prove it."""

import re

from torch_repro.finding import Layer, LayerName
from torch_repro.inquiry.model import Judgement
from torch_repro.inquiry.workarounds.ladder import Climbed, Rung, calls_of, checks_itself, on_rung
from torch_repro.inquiry.workarounds.subject import Subject

STACK = {"inductor", "aot_eager", "eager"}
# Export and direct calls reach the compiler even with `torch.compile` switched off.
COMPILER_FRAME = re.compile(r"torch/(?:_dynamo|_inductor|_?export|_functorch/_?aot_autograd)")


def layer_of(subject: Subject, climbed: Climbed) -> Layer | None:
    name = _name(subject, climbed) if calls_of(subject.repro) else None
    return Layer(name=name, torch=subject.version) if name else None


def _name(subject: Subject, climbed: Climbed) -> LayerName | None:
    off, calls = climbed.get("off"), calls_of(subject.repro)
    if off and off.outcome == "same_failure":
        # A script that counts its graphs fails without compilation for that very reason.
        unsure = checks_itself(subject) or COMPILER_FRAME.search(off.traceback) or off.reworded
        return None if unsure else "outside"
    backends = {call.value("backend") for call in calls}
    if any(call.opaque for call in calls) or (checks_itself(subject) and not backends <= STACK):
        return None

    aot_eager, eager = (_with_backend(subject, climbed, rung) for rung in ("aot_eager", "eager"))
    if aot_eager and aot_eager.outcome == "passes":
        # Otherwise the fault may lie in the script's own backend.
        return "inductor" if backends <= STACK else None
    if not eager:
        return None
    if eager.outcome == "passes":
        return "aot_autograd" if aot_eager and aot_eager.outcome == "same_failure" else None
    differs_from_off = any(mark[0] == "site" for mark in eager.marks)
    needs_dynamo = eager.symptom == "graph_break" or differs_from_off
    gone_without = bool(off and off.outcome == "passes")
    return "dynamo" if eager.outcome == "same_failure" and (needs_dynamo or gone_without) else None


def _with_backend(subject: Subject, climbed: Climbed, rung: Rung) -> Judgement | None:
    """The script as written may stand on the rung already."""
    return subject.shown if on_rung(subject.repro, rung) == subject.repro else climbed.get(rung)
