"""What the judge is given, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from torch_repro.model.attempt import Observation
from torch_repro.model.claim import Claim
from torch_repro.model.finding import Obstacle, Outcome, QuantityKind, Question, Symptom
from torch_repro.model.reading import Repro

# Something that a run showed, in a form that compares across builds: ("raise", class, line).
Signature = tuple[str, ...]


class Quantity(NamedTuple):
    kind: QuantityKind
    # For the script's own timing: the line that prints it, and its place in that line.
    line: int = 0
    position: int = 0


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
    # The script uses a part of torch that this build lacks.
    missing_api: bool = False
    # How many runs with compilation off it takes to judge this one.
    eager_runs: int = 0
    # For an attempt that cannot be judged: what the reporter could say to settle it.
    question: Question | None = None
    # Seconds or megabytes, by what they are of. They mean something only beside another build's.
    measures: Mapping[Quantity, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Confirmed:
    """What the reported failure looked like, on the builds where it plainly showed."""

    symptoms: frozenset[Symptom] = frozenset()
    signatures: frozenset[Signature] = frozenset()
    bystanders: frozenset[Signature] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.symptoms)

    def of_kind(self, kind: str) -> frozenset[Signature]:
        return frozenset(signature for signature in self.signatures if signature[0] == kind)


@dataclass(frozen=True)
class JudgeInput:
    repro: Repro
    claim: Claim
    seen: Observation
    # The same script on the same build with compilation off; None for a run that did not start.
    eager: tuple[Observation | None, ...] = ()
    confirmed: Confirmed = field(default_factory=Confirmed)
    # The report quotes nothing, so what this build shows may be taken for what it means.
    anchoring: bool = False
    # The run is not on the kind of device that the report is about.
    other_device: bool = False
    # Another build passes, so a `raise` of the script's own is a check and not a certainty.
    passes_elsewhere: bool = False
