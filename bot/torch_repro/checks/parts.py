"""The parts of a behaviour. Each symptom is a kind of part."""

from dataclasses import dataclass
from typing import Literal

from torch_repro.checks.excerpts import one_line
from torch_repro.checks.failures import Failure
from torch_repro.model.finding import LOG_LABELS, ShownBehaviour, Symptom

Kind = Literal[
    "raises", "catches", "crashes", "stalls", "exits", "prints", "alarms", "warns", "breaks",
    "recompiles", "grows", "completes",
]  # fmt: skip
# For each kind: its symptom, and its summary.
KINDS: dict[Kind, tuple[Symptom, str]] = {
    "raises": ("exception", "{text}"),
    "catches": ("exception", "{text}"),
    "crashes": ("crash", "killed by {text}"),
    "stalls": ("hang", "still running at the time limit"),
    "exits": ("exception", "exit status {text}"),
    "prints": ("wrong_output", "line {line} prints {text}"),
    "alarms": ("wrong_output", "the script's own check fails: {text}"),
    "warns": ("warning", LOG_LABELS["warning"] + "{text}"),
    "breaks": ("graph_break", LOG_LABELS["graph_break"] + "{text}"),
    "recompiles": ("recompilation", "{text}"),
    "grows": ("memory", "{text}"),
    "completes": ("missing_error", "line {line} completes without an error"),
}
# The kinds that are a failure whatever the report says.
FAILURES: frozenset[Kind] = frozenset({"raises", "catches", "crashes", "stalls", "exits"})


@dataclass(frozen=True)
class Part:
    kind: Kind
    text: str = ""
    # Of the script. It is 0 where none is known.
    line: int = 0
    # The traceback, the stack or the entry of the log.
    log: str = ""
    error: Failure | None = None
    # For a recompilation: the function, and how often. The usual one for a new size counts as 0.
    name: str = ""
    count: int = 0
    # For output: the text is what the report quotes, so a build must print it to the digit.
    is_quoted: bool = False

    @property
    def symptom(self) -> Symptom:
        return KINDS[self.kind][0]

    @property
    def summary(self) -> str:
        words = KINDS[self.kind][1].format(text=self.text, line=self.line)
        return one_line(words.removeprefix("line 0 "))

    @property
    def is_own_check(self) -> bool:
        return self.kind in ("alarms", "exits") or bool(self.error and self.error.is_own_check)

    @property
    def is_about_values(self) -> bool:
        return self.kind == "prints" or self.is_own_check

    @property
    def shown(self) -> ShownBehaviour:
        match self.kind:
            case "raises" | "catches" | "crashes" | "stalls" | "exits" | "prints":
                text = one_line(self.text)
                return ShownBehaviour(kind=self.kind, text=text, line=self.line or None)
        return ShownBehaviour(kind="shows", text=self.summary)
