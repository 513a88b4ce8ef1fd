"""The inputs of an inquiry: its case, and the history of what has been run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from torch_repro.finding import Commit, Obstacle, Outcome, Symptom
from torch_repro.options import Device, Options
from torch_repro.reading.model import Reading
from torch_repro.sandbox.model import Observation
from torch_repro.values import Value


@dataclass(frozen=True)
class Case:
    reading: Reading
    # Every listed build, oldest first, with its date where that is known.
    builds: Mapping[str, date | None]
    options: Options = field(default_factory=Options)
    floor: str = "2.0"
    created: date | None = None
    device: Device = "cpu"
    # Builds that need no install. It stays as it was at the start, so that no step is undone.
    stored: frozenset[str] = frozenset()
    # The reporter's builds as a sweep first chose them. Later listings would give others.
    home: tuple[str, ...] = ()


@dataclass(frozen=True)
class Probe:
    """One attempt to make."""

    candidate: int
    version: str
    repeat: int = 0
    # "eager" runs the same script with compilation off.
    mode: Literal["as_written", "eager"] = "as_written"
    # None leaves the choice to the driver.
    python: str | None = None


class Attempt(Value):
    """What came of a probe: an observation, or the obstacle that prevented one."""

    python: str | None = None
    observation: Observation | None = None
    obstacle: Obstacle | None = None
    commit: Commit | None = None


History = Mapping[Probe, Attempt]

# Something that a run showed, in a form that compares across builds: ("raise", class, line).
Mark = tuple[str, ...]


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    summary: str = ""
    traceback: str = ""
    symptom: Symptom | None = None
    reworded: bool = False
    obstacle: Obstacle | None = None
    # What identifies the failure, and what else happened in the same run.
    marks: frozenset[Mark] = frozenset()
    bystanders: frozenset[Mark] = frozenset()
    # The script uses a part of torch that this build lacks.
    missing_api: bool = False
    # How many runs with compilation off it takes to judge this one.
    eager_runs: int = 0


@dataclass(frozen=True)
class Confirmed:
    """What the reported failure looked like, on the builds where it plainly showed."""

    symptoms: frozenset[Symptom] = frozenset()
    marks: frozenset[Mark] = frozenset()
    bystanders: frozenset[Mark] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.symptoms)

    def marked(self, kind: str) -> frozenset[Mark]:
        return frozenset(mark for mark in self.marks if mark[0] == kind)
