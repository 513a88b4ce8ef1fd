"""What one script did on each build, and which builds differ. No claim can hide a difference."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product

from torch_repro.checks.behaviour import Behaviour
from torch_repro.checks.differences import Difference, Noise, difference, noise_in
from torch_repro.checks.judge import runs_for
from torch_repro.checks.model import JudgeInput
from torch_repro.checks.obstacles import lacks_api, obstacle_to_comparing
from torch_repro.model.case import Case, History, Probe
from torch_repro.model.claim import Claim
from torch_repro.model.reading import Repro
from torch_repro.search.first_builds import reporters_builds
from torch_repro.search.runs import STEADY, UNSEEDABLE, is_unseedable
from torch_repro.source.traits import allocates


@dataclass(frozen=True)
class Pair:
    """Two builds that behave differently, with none between them that says anything."""

    before: str
    after: str
    difference: Difference
    # The attempts that it takes to rule out noise, and that have not been made.
    unconfirmed: list[Probe]


@dataclass(frozen=True)
class Observed:
    case: Case
    history: History
    candidate: int

    @property
    def repro(self) -> Repro:
        return self.case.reading.candidates[self.candidate]

    @cached_property
    def behaviours(self) -> dict[str, dict[Probe, Behaviour]]:
        """By build, the oldest first, and then by attempt. Only those that can be compared."""
        case, found = self.case, dict[str, dict[Probe, Behaviour]]()
        own = (
            one for one in self.history if one.candidate == self.candidate and case.includes(one)
        )
        plain = (
            one
            for one in own
            if not (one.mode in ("eager", "float64") or one.python or one.against)
        )
        for probe in sorted(
            plain, key=lambda one: (case.axis.build(case.build_of(one)), one.repeat)
        ):
            seen = self.history[probe].observation
            given = seen and JudgeInput(self.repro, Claim(), seen)
            is_kept = not probe.repeat or case.build_of(probe) in found
            # What an older build had was removed, and that is a change.
            is_too_old = given and not found and self._is_too_old(probe, given)
            if given and is_kept and not (obstacle_to_comparing(given) or is_too_old):
                found.setdefault(case.build_of(probe), {})[probe] = given.behaviour
        return found

    def first(self, build: str) -> Behaviour:
        return next(iter(self.behaviours[build].values()))

    @cached_property
    def noise(self) -> Noise:
        return noise_in(self._twins)

    @property
    def has_twins(self) -> bool:
        return any(one[1:] for one in self._twins)

    @property
    def _twins(self) -> list[list[Behaviour]]:
        by_build = (made.items() for made in self.behaviours.values())
        return [[one for probe, one in made if self._has_first_seed(probe)] for made in by_build]

    @cached_property
    def pairs(self) -> list[Pair]:
        return [
            Pair(before, after, found, self.unconfirmed(found, before, after))
            for before, after in pairwise(self.behaviours)
            if (found := self.between(before, after))
        ]

    def between(self, a: str, b: str) -> Difference | None:
        """An ending is no difference if any attempt on the other build has had it too."""
        attempts = product(self.behaviours[a].values(), self.behaviours[b].values())
        endings = [difference(x, y, only=frozenset()) for x, y in attempts]
        if endings[0]:
            return endings[0] if all(endings) else None
        return difference(self.first(a), self.first(b), self.noise)

    def unconfirmed(self, found: Difference, *builds: str) -> list[Probe]:
        times = UNSEEDABLE if is_unseedable(self.case, self.candidate) else STEADY
        again = [
            self.case.probe(self.candidate, one, at) for one in builds for at in range(1, times)
        ]
        if found.lines and not self._has_first_seed(again[0]):
            again = [replace(one, mode="twin") for one in again]
        return [one for one in again if one not in self.history] + self.unfilled(*builds)

    def unfilled(self, *builds: str) -> list[Probe]:
        """For a script that allocates memory: the attempts with that memory filled in two ways."""
        probes = (self.case.probe(self.candidate, one, at) for one in builds for at in (1, 2))
        twins = (replace(one, mode="twin") for one in probes if allocates(self.repro.script))
        return [one for one in twins if one not in self.history]

    @property
    def reads_uninitialised_memory(self) -> bool:
        twins = (
            [one for probe, one in made.items() if probe.mode == "twin"]
            for made in self.behaviours.values()
        )
        return allocates(self.repro.script) and any(
            difference(one[0], one[1]) for one in twins if one[1:]
        )

    def _has_first_seed(self, probe: Probe) -> bool:
        return (
            not probe.repeat
            or probe.mode == "twin"
            or runs_for(self.case.claim, self.repro).one_seed
        )

    def _is_too_old(self, probe: Probe, given: JudgeInput) -> bool:
        """It is older than the reporter's build, and lacks a part of torch that the script uses."""
        if not any(map(lacks_api, given.behaviour.errors[:1])):
            return False
        build, home = self.case.axis.build, reporters_builds(self.case)
        return all(build(self.case.build_of(probe)) < build(one) for one in home)
