"""A Check, what it is given, and what it answers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

from torch_repro.checks.behaviour import Behaviour, observe
from torch_repro.checks.excerpts import one_line
from torch_repro.checks.failures import Failure, Signature
from torch_repro.model.attempt import Attempt, Measure, Observation, ResultErrors
from torch_repro.model.claim import Claim
from torch_repro.model.finding import Obstacle, Outcome, QuantityKind, Question, Symptom
from torch_repro.model.reading import Repro

Kind = TypeVar("Kind", bound=Signature)


class Quantity(NamedTuple):
    kind: QuantityKind
    # For the script's own timing: the line that prints it, and its place in that line.
    line: int = 0
    position: int = 0


@dataclass(frozen=True)
class Weight:
    """Whether a difference from eager mode is a real error."""

    result: Literal["rounding", "real", "unknown"]
    rows: tuple[ResultErrors, ...] = ()
    reason: str | None = None


@dataclass(frozen=True)
class Sighting:
    """An attempt that showed the reported failure."""

    behaviour: Behaviour
    # The reported error. None for a failure of another kind.
    error: Failure | None = None
    # The same attempt with compilation off.
    eager: Behaviour | None = None


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    summary: str = ""
    traceback: str = ""
    symptom: Symptom | None = None
    reworded: bool = False
    obstacle: Obstacle | None = None
    # What identifies the failure, and what else happened in the same run.
    signatures: frozenset[Signature] = frozenset()
    bystanders: frozenset[Signature] = frozenset()
    # The error that was judged and, for the reported failure, the whole attempt.
    error: Failure | None = None
    sighting: Sighting | None = None
    # The script uses a part of torch that this build lacks.
    missing_api: bool = False
    # How many runs with compilation off it takes to judge this one.
    eager_runs: int = 0
    # A run against float64 would say more, and what came of the one that was made.
    wants_float64: bool = False
    weight: Weight | None = None
    # For an attempt that cannot be judged: what the reporter could say to settle it.
    question: Question | None = None
    # Seconds or megabytes, by what they are of. They mean something only beside another build's.
    measures: Mapping[Quantity, float] = field(default_factory=dict)

    def of_kind(self, kind: type[Kind]) -> list[Kind]:
        return [one for one in self.signatures if isinstance(one, kind)]


def cannot_run(obstacle: Obstacle) -> Judgement:
    return Judgement("cannot_run", one_line(obstacle.subject), obstacle=obstacle)


@dataclass(frozen=True)
class Confirmed:
    """What the reported failure looked like, on the builds where it plainly showed."""

    symptoms: frozenset[Symptom] = frozenset()
    signatures: frozenset[Signature] = frozenset()
    bystanders: frozenset[Signature] = frozenset()
    sightings: tuple[Sighting, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.symptoms)

    def of_kind(self, kind: type[Kind]) -> frozenset[Kind]:
        return frozenset(one for one in self.signatures if isinstance(one, kind))


@dataclass(frozen=True)
class JudgeInput:
    repro: Repro
    claim: Claim
    seen: Observation
    # The same script on the same build with compilation off; None for a run that did not start.
    eager: tuple[Observation | None, ...] = ()
    confirmed: Confirmed = field(default_factory=Confirmed)
    # The attempt against float64, once it has been made.
    float64: Attempt | None = None
    # The reporter ran the script on this build.
    at_home: bool = False
    # No build showed what the report quotes, so what this one shows may be what it means.
    anchoring: bool = False
    # The run is not on the kind of device that the report is about.
    other_device: bool = False
    # Another build passes, so a `raise` of the script's own is a check and not a certainty.
    passes_elsewhere: bool = False

    @property
    def behaviour(self) -> Behaviour:
        return observe(self.seen, self.repro.script)

    @property
    def eager_behaviour(self) -> Behaviour | None:
        return observe(self.eager[0], self.repro.script) if self.eager and self.eager[0] else None


@dataclass(frozen=True)
class Runs:
    """What a symptom needs of its attempts."""

    measure: Measure | None = None
    logs: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    # Its attempts are compared with each other, so all get the same random numbers.
    one_seed: bool = False


@dataclass(frozen=True)
class Check:
    """All that the bot knows of one symptom."""

    symptom: Symptom
    # Whether the report claims this symptom.
    is_claimed: Callable[[Claim], object]
    # It gives None for an attempt that shows nothing of the symptom.
    judge: Callable[[JudgeInput], Judgement | None]
    # What would count as the reported failure, each as the end of a sentence.
    looks_for: Callable[[Claim, Repro], Iterable[str]]
    # The report's own words for it.
    quotes: Callable[[Claim], Iterable[str]] = lambda _: ()
    needs: Callable[[Claim, Repro], Runs] = lambda _claim, _repro: Runs()
    # It is made whatever the report's words are. The claim decides only what a hit may be called.
    is_always_made: bool = False
    # It may take an error for its own symptom, so it is asked before the check for exceptions.
    comes_first: bool = False


def at_accused_lines(repro: Repro) -> str:
    """For `Check.looks_for`. More than three lines would say nothing."""
    lines = repro.role.accused
    return f" at line {' or '.join(map(str, lines))}" if 0 < len(lines) <= 3 else ""


def confirmed_by(judgements: Iterable[Judgement]) -> Confirmed:
    same = [judgement for judgement in judgements if judgement.outcome == "same_failure"]
    # Output is the weakest evidence, and counts only where there is no other.
    same = [judgement for judgement in same if judgement.symptom != "wrong_output"] or same
    return Confirmed(
        frozenset(judgement.symptom for judgement in same if judgement.symptom),
        frozenset().union(*(judgement.signatures for judgement in same)),
        frozenset().union(*(judgement.bystanders for judgement in same)),
        tuple(dict.fromkeys(one.sighting for one in same if one.sighting)),
    )
