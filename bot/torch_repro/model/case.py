"""The inputs of an inquiry: its case, and the history of what has been run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal

from torch_repro.model.attempt import Attempt
from torch_repro.model.axis import TORCH, Axis
from torch_repro.model.claim import Claim
from torch_repro.model.config import SMALLEST_CHANGE
from torch_repro.model.library import HubModel, LibrarySource, Project, Releases, is_outside_search
from torch_repro.model.options import Device, Options
from torch_repro.model.reading import Reading, Repro

# "eager" has compilation off, and "float64" measures the compiled graphs. "filled" has a known byte
# in all new memory. "bare" and "stressed" are the repeats that a pass must survive.
Mode = Literal["as_written", "eager", "float64", "filled", "bare", "stressed"]


@dataclass(frozen=True)
class Probe:
    """A request to run a Repro on a Build."""

    # A position in `Reading.candidates`.
    candidate: int
    # Of torch.
    version: str
    repeat: int = 0
    mode: Mode = "as_written"
    # None leaves the choice to the driver. `NEWEST_PYTHON` asks for the newest that it has.
    python: str | None = None
    # The builds on other axes than torch's, as sorted pairs of subject and name.
    others: tuple[tuple[str, str], ...] = ()
    # For one of the attempts that two builds make in turns: the other build.
    against: str | None = None
    # For a control run: the versions to install wherever this torch allows them.
    dependencies: tuple[tuple[str, str], ...] = ()

    @property
    def builds(self) -> dict[str, str]:
        return {TORCH.subject: self.version, **dict(self.others)}


@dataclass(frozen=True)
class Hints:
    """What decides the order of the runs."""

    # Builds that need no install. It stays as it was at the start, so that no step is undone.
    stored: frozenset[str] = frozenset()
    # The reporter's builds as a sweep first chose them. Later listings would give others.
    home: tuple[str, ...] = ()


@dataclass(frozen=True)
class Libraries:
    """What is known of the distributions that the scripts import, besides torch."""

    # What the config adds to the allow-list.
    allowed: Mapping[str, str] = field(default_factory=dict)
    # For each: its releases, and the one to keep on every build.
    releases: Mapping[str, Releases] = field(default_factory=dict)
    preferred: Mapping[str, str] = field(default_factory=dict)
    # The builds that come from a library's repository, by their names on any axis.
    sources: Mapping[str, LibrarySource] = field(default_factory=dict)
    # The Hub's models that each script may read, by its position among the report's.
    models: Mapping[int, tuple[HubModel, ...]] = field(default_factory=dict)
    # The project whose tests the scripts run.
    project: Project | None = None


@dataclass(frozen=True)
class Step:
    purpose: str
    probes: list[Probe]
    # An estimate of the probes that will follow these.
    later: int = 0
    # Probes that the next step may have, the likelier first.
    likely: tuple[Probe, ...] = ()


@dataclass(frozen=True)
class Case:
    """A report's Repros and Claims, and the builds to search for one of its bugs."""

    reading: Reading
    # Every listed build, oldest first, with its date where that is known.
    builds: Mapping[str, date | None]
    options: Options = field(default_factory=Options)
    floor: str = "2.0"
    created: date | None = None
    device: Device = "cpu"
    # The axis that `builds` lie on, and the build that each other axis is held at.
    axis: Axis = TORCH
    held: Mapping[str, str] = field(default_factory=dict)
    # For a library's release that cannot run on the held torch: the torch that it runs on instead.
    torch_for: Mapping[str, str] = field(default_factory=dict)
    # A position in `Reading.claims`.
    bug: int = 0
    # A time or a peak of memory must grow by this factor to count as a regression.
    smallest_change: float = SMALLEST_CHANGE
    libraries: Libraries = field(default_factory=Libraries)
    hints: Hints = field(default_factory=Hints)

    @property
    def claim(self) -> Claim:
        return self.reading.claims[self.bug]

    @property
    def repros(self) -> dict[int, Repro]:
        """Those of this bug, by their position among the report's."""
        return {at: one for at, one in enumerate(self.reading.candidates) if one.bug == self.bug}

    def for_each_bug(self) -> list["Case"]:
        return [replace(self, bug=bug) for bug in range(len(self.reading.claims))]

    def with_hints(self, **hints: Any) -> "Case":
        return replace(self, hints=replace(self.hints, **hints))

    def with_repro(self, candidate: int, repro: Repro) -> "Case":
        repros = list(self.reading.candidates)
        repros[candidate] = repro.but(bug=repros[candidate].bug)
        return replace(self, reading=self.reading.but(candidates=tuple(repros)))

    def probe(self, candidate: int, build: str, repeat: int = 0) -> Probe:
        builds = {**self.held, self.axis.subject: build}
        version = builds.pop(TORCH.subject)
        version = self.torch_for.get(build, version)
        return Probe(candidate, version, repeat, others=tuple(sorted(builds.items())))

    def includes(self, probe: Probe) -> bool:
        """Whether the probe lies on this axis, with all else as it is held."""
        build = probe.builds.get(self.axis.subject)
        if build is None or is_outside_search(build) or probe.dependencies:
            return False
        return probe.builds == self.probe(probe.candidate, build).builds

    def build_of(self, probe: Probe) -> str:
        return probe.builds[self.axis.subject]


History = Mapping[Probe, Attempt]
