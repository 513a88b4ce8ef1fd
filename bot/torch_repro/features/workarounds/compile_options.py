"""Changes to how the reporter's own script is compiled, and which of them to try next."""

import re
from collections.abc import Mapping
from typing import Literal

from torch_repro.checks.judgement import Judgement
from torch_repro.model.finding import CompilerStage, CompilerStageName, Workaround
from torch_repro.model.reading import Repro
from torch_repro.search.known_failure import KnownFailure
from torch_repro.source.compile_calls import CompileCall, Setting, compile_calls, with_setting

CompileOption = Literal["aot_eager", "eager", "static", "graph_breaks", "off"]
Tried = Mapping[CompileOption, Judgement]

# The argument, its new value, and the values that compile even less.
CHANGES: dict[CompileOption, tuple[str, Setting, tuple[object, ...]]] = {
    "aot_eager": ("backend", "aot_eager", ("eager",)),
    "eager": ("backend", "eager", ()),
    "static": ("dynamic", False, ()),
    "graph_breaks": ("fullgraph", False, ()),
}
TITLES: dict[CompileOption, str] = {
    "aot_eager": 'Compile with `backend="aot_eager"`',
    "eager": 'Compile with `backend="eager"`',
    "static": "Compile with `dynamic=False`",
    "graph_breaks": "Compile with `fullgraph=False`",
    "off": "Turn compilation off with `TORCHDYNAMO_DISABLE=1`",
}

BACKENDS = {"inductor", "aot_eager", "eager"}
# Export and direct calls reach the compiler even with `torch.compile` switched off.
COMPILER_FRAME = re.compile(r"torch/(?:_dynamo|_inductor|_?export|_functorch/_?aot_autograd)")


def calls_of(repro: Repro) -> list[CompileCall]:
    return [call for text in (repro.script, *repro.files.values()) for call in compile_calls(text)]


def with_option(repro: Repro, option: CompileOption) -> Repro:
    if option == "off":
        return repro.but(env=repro.env | {"TORCHDYNAMO_DISABLE": "1"})
    files = {name: with_setting(text, *CHANGES[option]) for name, text in repro.files.items()}
    script = with_setting(repro.script, *CHANGES[option])
    return repro.but(script=script, files=files)


def next_option(failure: KnownFailure, tried: Tried) -> CompileOption | None:
    repro = failure.repro
    if not calls_of(repro) or not failure.can_tell:
        return None
    backend_helps = bool({"aot_eager", "eager"} & set(_passed(tried)))
    wanted: dict[CompileOption, bool] = {
        "aot_eager": True,
        "eager": not backend_helps,
        "static": True,
        "graph_breaks": True,
        # Without compilation no graph breaks, and no output differs from itself.
        "off": not backend_helps
        and failure.shown.judgement.symptom not in {"graph_break", "wrong_output", "recompilation"},
    }
    untried = (option for option in wanted if wanted[option] and option not in tried)
    return next((option for option in untried if with_option(repro, option) != repro), None)


def is_own_assertion(failure: KnownFailure) -> bool:
    """Tells if the script's own assertion failed, which may compare or count graphs."""
    error = failure.shown.judgement.error
    return bool(error and error.is_own_check)


def option_workarounds(failure: KnownFailure, tried: Tried) -> list[Workaround]:
    return [
        Workaround(
            title=TITLES[option],
            origin="ladder",
            option=option,
            verified=True,
            torch=failure.probe().version,
            script=None if option == "off" else with_option(failure.repro, option).script,
        )
        for option in _passed(tried)
        if not (option == "off" and is_own_assertion(failure))
    ]


def _passed(tried: Tried) -> list[CompileOption]:
    return [option for option, judgement in tried.items() if judgement.outcome == "passes"]


def stage_of(failure: KnownFailure, tried: Tried) -> CompilerStage | None:
    name = _stage_name(failure, tried) if calls_of(failure.repro) else None
    return CompilerStage(name=name, torch=failure.probe().version) if name else None


def _stage_name(failure: KnownFailure, tried: Tried) -> CompilerStageName | None:
    off, calls = tried.get("off"), calls_of(failure.repro)
    if off and off.outcome == "same_failure":
        # A script that counts its graphs fails without compilation for that very reason.
        unsure = is_own_assertion(failure) or COMPILER_FRAME.search(off.traceback) or off.reworded
        return None if unsure else "outside"
    backends = {call.value("backend") for call in calls}
    if any(call.opaque for call in calls) or (
        is_own_assertion(failure) and not backends <= BACKENDS
    ):
        return None

    aot_eager, eager = (_with_backend(failure, tried, option) for option in ("aot_eager", "eager"))
    if aot_eager and aot_eager.outcome == "passes":
        # Otherwise the fault may lie in the script's own backend.
        return "inductor" if backends <= BACKENDS else None
    if not eager:
        return None
    if eager.outcome == "passes":
        return "aot_autograd" if aot_eager and aot_eager.outcome == "same_failure" else None
    needs_dynamo = (
        failure.complaint and failure.complaint.needs_compiling and not is_own_assertion(failure)
    )
    gone_without = bool(off and off.outcome == "passes")
    return "dynamo" if eager.outcome == "same_failure" and (needs_dynamo or gone_without) else None


def _with_backend(failure: KnownFailure, tried: Tried, option: CompileOption) -> Judgement | None:
    """The script as written may have that backend already."""
    is_unchanged = with_option(failure.repro, option) == failure.repro
    return failure.shown.judgement if is_unchanged else tried.get(option)
