"""The inputs of an inquiry: its case, and the history of what has been run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

from torch_repro.model.attempt import Attempt
from torch_repro.model.axis import TORCH, Axis
from torch_repro.model.claim import Claim
from torch_repro.model.library import HubModel, LibrarySource, Releases, is_outside_search
from torch_repro.model.options import Device, Options
from torch_repro.model.reading import Reading, Repro

# Wall time on hosted runners varies by about 17%.
SMALLEST_CHANGE = 1.3


@dataclass(frozen=True)
class Probe:
    """A request to run a Repro on a Build."""

    # A position in `Reading.candidates`.
    candidate: int
    # Of torch.
    version: str
    repeat: int = 0
    # "eager" runs the same script with compilation off.
    mode: Literal["as_written", "eager"] = "as_written"
    # None leaves the choice to the driver. `NEWEST_PYTHON` asks for the newest that it has.
    python: str | None = None
    # The builds on other axes than torch's, as sorted pairs of subject and name.
    others: tuple[tuple[str, str], ...] = ()
    # For one of the attempts that two builds make in turns: the other build.
    against: str | None = None

    @property
    def builds(self) -> dict[str, str]:
        return {TORCH.subject: self.version, **dict(self.others)}


@dataclass(frozen=True)
class Guesses:
    """The releases of torch that are likely to be the first with the failure, and without it."""

    came: str | None = None
    went: str | None = None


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
    # Builds that need no install. It stays as it was at the start, so that no step is undone.
    stored: frozenset[str] = frozenset()
    # The reporter's builds as a sweep first chose them. Later listings would give others.
    home: tuple[str, ...] = ()
    # The axis that `builds` lie on, and the build that each other axis is held at.
    axis: Axis = TORCH
    held: Mapping[str, str] = field(default_factory=dict)
    # A position in `Reading.claims`.
    bug: int = 0
    # What the config adds to the allow-list.
    extra_packages: Mapping[str, str] = field(default_factory=dict)
    # For each package that a script imports: its releases, and the one to keep on every build.
    releases: Mapping[str, Releases] = field(default_factory=dict)
    preferred: Mapping[str, str] = field(default_factory=dict)
    # The library whose releases are to be searched, in place of torch's builds.
    subject: str | None = None
    # The builds that come from a library's repository, by their names on any axis.
    sources: Mapping[str, LibrarySource] = field(default_factory=dict)
    # The Hub's models that each script may read, by its text.
    models: Mapping[str, tuple[HubModel, ...]] = field(default_factory=dict)
    # A time or a peak of memory must grow by this factor to count as a regression.
    smallest_change: float = SMALLEST_CHANGE
    guesses: Guesses = field(default_factory=Guesses)

    @property
    def claim(self) -> Claim:
        return self.reading.claims[self.bug]

    @property
    def repros(self) -> dict[int, Repro]:
        """Those of this bug, by their position among the report's."""
        return {at: one for at, one in enumerate(self.reading.candidates) if one.bug == self.bug}

    def for_each_bug(self) -> list["Case"]:
        return [replace(self, bug=bug) for bug in range(len(self.reading.claims))]

    def probe(self, candidate: int, build: str, repeat: int = 0) -> Probe:
        builds = {**self.held, self.axis.subject: build}
        version = builds.pop(TORCH.subject)
        return Probe(candidate, version, repeat, others=tuple(sorted(builds.items())))

    def includes(self, probe: Probe) -> bool:
        """Whether the probe lies on this axis, with all else as it is held."""
        builds = probe.builds
        build = builds.pop(self.axis.subject, None)
        return build is not None and not is_outside_search(build) and builds == self.held

    def build_of(self, probe: Probe) -> str:
        return probe.builds[self.axis.subject]


History = Mapping[Probe, Attempt]
