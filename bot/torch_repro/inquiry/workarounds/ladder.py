"""Changes to how the reporter's own script is compiled, and which of them to try next."""

from collections.abc import Mapping
from typing import Literal

from torch_repro.finding import Workaround
from torch_repro.inquiry.model import Judgement
from torch_repro.inquiry.repeats import MOST
from torch_repro.inquiry.workarounds.compile_calls import (
    CompileCall,
    Setting,
    compile_calls,
    with_setting,
)
from torch_repro.inquiry.workarounds.subject import Subject
from torch_repro.reading.model import Repro

Rung = Literal["aot_eager", "eager", "static", "graph_breaks", "off"]
Climbed = Mapping[Rung, Judgement]

# The argument, its new value, and the values that are lower on the ladder already.
CHANGES: dict[Rung, tuple[str, Setting, tuple[object, ...]]] = {
    "aot_eager": ("backend", "aot_eager", ("eager",)),
    "eager": ("backend", "eager", ()),
    "static": ("dynamic", False, ()),
    "graph_breaks": ("fullgraph", False, ()),
}
TITLES: dict[Rung, str] = {
    "aot_eager": 'Compile with `backend="aot_eager"`',
    "eager": 'Compile with `backend="eager"`',
    "static": "Compile with `dynamic=False`",
    "graph_breaks": "Compile with `fullgraph=False`",
    "off": "Turn compilation off with `TORCHDYNAMO_DISABLE=1`",
}


def calls_of(repro: Repro) -> list[CompileCall]:
    return [call for text in (repro.script, *repro.files.values()) for call in compile_calls(text)]


def on_rung(repro: Repro, rung: Rung) -> Repro:
    if rung == "off":
        return repro.model_copy(update={"env": repro.env | {"TORCHDYNAMO_DISABLE": "1"}})
    files = {name: with_setting(text, *CHANGES[rung]) for name, text in repro.files.items()}
    script = with_setting(repro.script, *CHANGES[rung])
    return repro.model_copy(update={"script": script, "files": files})


def next_rung(subject: Subject, climbed: Climbed) -> Rung | None:
    repro = subject.repro
    if not calls_of(repro) or subject.passes_needed > MOST:
        return None
    backend_helps = bool({"aot_eager", "eager"} & set(_passed(climbed)))
    wanted: dict[Rung, bool] = {
        "aot_eager": True,
        "eager": not backend_helps,
        "static": True,
        "graph_breaks": True,
        # Without compilation no graph breaks, and no output differs from itself.
        "off": not backend_helps and subject.shown.symptom not in {"graph_break", "wrong_output"},
    }
    untried = (rung for rung in wanted if wanted[rung] and rung not in climbed)
    return next((rung for rung in untried if on_rung(repro, rung) != repro), None)


def checks_itself(subject: Subject) -> bool:
    """The failure is the script's own assertion, which may compare with eager or count graphs."""
    marks = subject.shown.marks
    return any(mark[:2] == ("raise", "AssertionError") and "assert" in mark[2] for mark in marks)


def ladder_workarounds(subject: Subject, climbed: Climbed) -> list[Workaround]:
    return [
        Workaround(
            title=TITLES[rung],
            origin="ladder",
            verified=True,
            torch=subject.version,
            script=None if rung == "off" else on_rung(subject.repro, rung).script,
        )
        for rung in _passed(climbed)
        if not (rung == "off" and checks_itself(subject))
    ]


def _passed(climbed: Climbed) -> list[Rung]:
    return [rung for rung, judgement in climbed.items() if judgement.outcome == "passes"]
