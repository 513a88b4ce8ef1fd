"""What is judged, and what comes of it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from torch_repro.checks.behaviour import Behaviour
from torch_repro.checks.comparison import WHOLE_LINE, Difference, difference, noise_between
from torch_repro.checks.excerpts import one_line
from torch_repro.checks.failures import COMPILER_FILE, Failure
from torch_repro.checks.measures import Quantity
from torch_repro.checks.obstacles import obstacle_in
from torch_repro.checks.parts import Part
from torch_repro.checks.rounding import Explanation, explanation_of
from torch_repro.model.case import Mode
from torch_repro.model.claim import Claim
from torch_repro.model.finding import Obstacle, Outcome, Question, Symptom
from torch_repro.model.reading import Repro
from torch_repro.source.compile_calls import compile_calls
from torch_repro.source.own_verdicts import is_conditional

# Lines that are about compiling itself.
MEANT_TO_DIFFER = re.compile(
    r"is_(?:dynamo_)?compiling|(?:frame|op)_count\b|counters|explain|_dynamo"
)


@dataclass(frozen=True)
class Observed:
    """One attempt, with the means to see its controls."""

    behaviour: Behaviour
    repro: Repro
    claim: Claim
    # Gives another attempt on the same build, by its mode and number. None if it could not run.
    control: Callable[[Mode, int], Behaviour | None]
    # For a repeat: the first attempt on its build.
    first: Behaviour | None = None
    # It is not on the kind of device that the report is about.
    other_device: bool = False

    @property
    def is_compiled(self) -> bool:
        """The script's own `torch.compile` has really run."""
        sources = (self.repro.script, *self.repro.files.values())
        seen = self.behaviour.seen
        # A crash leaves no record of it.
        return bool(seen.compiled or seen.signal) and any(map(compile_calls, sources))

    @cached_property
    def eager(self) -> Behaviour | None:
        """With compilation off. None where the script cannot do without it."""
        eager = self.control("eager", 0)
        if eager is None or eager.seen.limit or obstacle_in(eager, self.repro):
            return None
        lone = (part.error for part in difference(eager, self.behaviour).first if part.error)
        return None if any(map(_needs_compiler, lone)) else eager

    @cached_property
    def against_eager(self) -> Difference | None:
        if self.eager is None:
            return None
        script, own, eager = self.repro.script, self.behaviour.output, self.eager.output
        lines = [
            at for at, line in enumerate(script.split("\n"), 1) if MEANT_TO_DIFFER.search(line)
        ]
        # What only a back end prints is no result. What a comparison prints is one.
        is_whole = difference(self.eager, self.behaviour).is_only_output
        lines += [
            at for at in own.keys() - eager.keys() if is_whole and not is_conditional(script, at)
        ]
        noise = frozenset((at, WHOLE_LINE) for at in lines)
        found = difference(self.behaviour, self.eager, noise)
        # Compiled code may print garbage, so only eager mode can tell what is noise.
        if found.lines and found.is_only_output and (again := self.control("eager", 1)):
            noise |= noise_between([(self.eager, again)])
        return difference(self.behaviour, self.eager, noise)

    @cached_property
    def explanation(self) -> Explanation:
        """For an attempt whose values differ from eager mode's."""
        cured, found = self.control("float64", 0), self.against_eager
        if not (cured and self.eager and found):
            return explanation_of(None, is_cured=False)
        left = difference(cured, self.eager)
        is_cured = left.is_only_output and {*left.lines}.isdisjoint(found.lines)
        return explanation_of(cured.seen.float64, is_cured=is_cured)


def _needs_compiler(error: Failure) -> bool:
    in_compiler = error.origin and COMPILER_FILE.search(error.origin.file)
    return bool(in_compiler or error.is_own_check or MEANT_TO_DIFFER.search(error.line))


@dataclass(frozen=True)
class Complaint:
    """The behaviour that the report means, and the parts of it that are the bug."""

    picked: Observed
    parts: tuple[Part, ...]
    # What was found, as the end of a sentence.
    words: str
    # Eager mode does not show these parts.
    needs_compiling: bool = False
    # Where the parts are values of compiled code.
    explanation: Explanation | None = None
    # A behaviour that the user has called right.
    right: Behaviour | None = None

    @property
    def lines(self) -> list[int]:
        return [part.line for part in self.parts if part.kind == "prints"]


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    summary: str = ""
    # What the summary is about.
    part: Part | None = None
    symptom: Symptom | None = None
    reworded: bool = False
    obstacle: Obstacle | None = None
    # Its values differ from eager mode's, and this is why.
    explanation: Explanation | None = None
    # For an attempt that cannot be judged: what the reporter could say to settle it.
    question: Question | None = None
    measures: Mapping[Quantity, float] = field(default_factory=dict)

    @property
    def error(self) -> Failure | None:
        return self.part.error if self.part else None

    @property
    def traceback(self) -> str:
        return self.part.log if self.part and self.part.kind != "recompiles" else ""


def showing(outcome: Outcome, part: Part, *, reworded: bool = False) -> Judgement:
    return Judgement(outcome, part.summary, part, part.symptom, reworded)


def cannot_run(obstacle: Obstacle) -> Judgement:
    return Judgement("cannot_run", one_line(obstacle.subject), obstacle=obstacle)
