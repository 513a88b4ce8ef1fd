"""Runs mixes of a good environment and a bad one, and bisects the releases of each culprit."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import distributions

from packaging.version import Version

from torch_repro.builds.libraries import list_releases
from torch_repro.builds.listing import UnreachableError
from torch_repro.builds.store import SITE
from torch_repro.checks.behaviour import Behaviour, observe
from torch_repro.checks.comparison import (
    USUAL,
    Difference,
    Noise,
    difference,
    noise_between,
    shown_sides,
)
from torch_repro.checks.parts import FAILURES
from torch_repro.features.culprits.smallest import smallest_set, without_followers
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.model.finding import Culprit, Finding
from torch_repro.model.library import PART_OF_TORCH
from torch_repro.runner.executor import Executor
from torch_repro.runner.provisioner import Needs
from torch_repro.search.bisection import narrow
from torch_repro.search.dependencies import searched_releases
from torch_repro.util.cancellation import CancelledError
from torch_repro.util.errors import ObstacleError

# By package, with torch and Python. A blank version says that it is not installed.
Versions = Mapping[str, str]
# More than this is a sign of noise, and no answer that anyone could use.
MOST_CULPRITS = 5
CHANGES = re.compile(r"(?i)[^,]*(?:change|release|news|history)[^,]*, *(https://\S+)")
SOURCE = re.compile(r"(?i)[^,]*, *(https://github\.com/[\w.-]+/[\w.-]+)")


class NoCulpritError(Exception):
    """Says why, in a sentence."""


def torch_as_culprit(finding: Finding) -> Iterator[Culprit]:
    if came := finding.introduced:
        url = "https://github.com/pytorch/pytorch/releases"
        yield Culprit(package="torch", before=came.last_good, after=came.first_bad, url=url)


@dataclass
class CulpritSearch:
    executor: Executor
    spec: Spec
    # The good side and the bad, each as a build of torch and all else that it needs.
    sides: Sequence[tuple[str, Needs]]
    # The bad side on another Python.
    needs_on: Callable[[str], Needs]
    noise: Noise = frozenset()
    # The first attempt of each side.
    ends: list[Attempt] = field(default_factory=list)
    _mixes: dict[object, Attempt] = field(default_factory=dict)

    def run(self) -> tuple[tuple[Culprit, ...], list[str]]:
        """The culprits, or a note that says why there are none."""
        self.spec = self.spec.but(may_fork=False)
        try:
            return self._search(), []
        except NoCulpritError as error:
            return (), [str(error)]
        except CancelledError:
            return (), ["The search for the package that carries the change was cut short."]

    def _search(self) -> tuple[Culprit, ...]:
        self._compare_sides()
        good, bad = map(self._versions, self.ends, (torch for torch, _ in self.sides))
        changed = sorted(name for name in {*good, *bad} if good.get(name) != bad.get(name))
        self._bad = bad

        def restore(names: Sequence[str]) -> list[str] | None:
            old = {name: good.get(name, "") for name in names}
            return self._moved(old) if self._is_like(old, self._good) else None

        moved = smallest_set(changed, restore)
        names = without_followers(moved, restore)
        pins = {name: good.get(name, "") for name in names}
        if not (0 < len(names) <= MOST_CULPRITS and self._is_like(pins, self._good)):
            raise NoCulpritError("No few packages bring the old behaviour back by themselves.")
        afters = {name: self._bisect(name, pins, {*moved}) for name in names}
        # Each end once more, in a new process.
        is_steady = self._is_like(pins, self._good, 1) and not any(
            self._is_like(pins | {name: after}, self._good, repeat)
            for name, after in afters.items()
            for repeat in (0, 1)
        )
        if not is_steady:
            raise NoCulpritError("The runs do not repeat well enough to name a package.")
        return tuple(self._culprit(name, pins, afters[name]) for name in names)

    def _compare_sides(self) -> None:
        pairs = []
        for name, (torch, needs) in zip(("good", "bad"), self.sides, strict=True):
            with self.executor.progress.task(f"running it in the {name} environment"):
                first, again = (self.executor.attempt(torch, needs, self.spec, at) for at in (0, 1))
            self.ends.append(first)
            a, b = self._behaviour(first), self._behaviour(again)
            if not (a and b):
                why = first.obstacle or again.obstacle
                raise NoCulpritError(f"The {name} environment cannot run: {why and why.subject}.")
            if difference(a, b, kinds=FAILURES):
                raise NoCulpritError(f"In the {name} environment, it fails only at times.")
            pairs.append((a, b))
        (self._good, _), (bad, _) = pairs
        self.noise |= noise_between(pairs)
        # Beside a failure, other digits in the output are another matter.
        self._kinds = FAILURES if bad.failures else USUAL
        if not self._difference(self._good, bad):
            raise NoCulpritError("It does the same in both environments.")

    def _bisect(self, name: str, pins: dict[str, str], may_move: set[str]) -> str:
        """Moves its pin to the last release with the old behaviour, and gives the first without."""
        old, new = pins[name], self._bad.get(name, "")
        failing = self._behaviour(self._mix(pins | {name: new}))
        if not (old and new and failing) or self._is_like(pins | {name: new}, self._good):
            return new
        low, high = sorted(map(Version, (old, new)))
        between = [one for one in self._releases(name) if low < Version(one) < high]
        outward = [old, *sorted(between, key=Version, reverse=Version(old) == high), new]
        answers: dict[str, bool | None] = {old: True, new: False}
        while release := (ends := narrow(outward, answers, dict.fromkeys(outward, 0))).next_item:
            mix = pins | {name: release}
            sides = ((True, self._good), (False, failing))
            found = (answer for answer, side in sides if self._is_like(mix, side))
            # A release that takes another package with it tells nothing of itself.
            answers[release] = next(found, None) if {*self._moved(mix)} <= may_move else None
        pins[name] = ends.last_yes
        return ends.first_no or new

    def _releases(self, name: str) -> Sequence[str]:
        provisioner = self.executor.provisioner
        if name == "torch":
            return [one for one in provisioner.builds if not Version(one).is_prerelease]
        if name == "python":
            return [*{one for build in provisioner.builds.values() for one in build.pythons}]
        with suppress(UnreachableError):
            index = provisioner.installer.pypi
            return searched_releases(list_releases(index, name, provisioner.cancellation))
        return ()

    def _mix(self, moved: Versions, repeat: int = 0) -> Attempt:
        """The bad side with these versions. Its other packages move only where they must."""
        moved = {name: one for name, one in moved.items() if one != self._bad.get(name, "")}
        if (key := (*sorted(moved.items()), repeat)) not in self._mixes:
            words = ", ".join(f"{name} {one or 'left out'}" for name, one in moved.items())
            self._mixes[key] = Attempt()
            with suppress(ObstacleError), self.executor.progress.task(f"trying {words[:200]}"):
                self._mixes[key] = self.executor.attempt(*self._needs(moved), self.spec, repeat)
        return self._mixes[key]

    def _needs(self, moved: Versions) -> tuple[str, Needs]:
        held = {name: one for name, one in {**self._bad, **moved}.items() if one}
        torch, needs = held.pop("torch"), self.needs_on(held.pop("python"))
        exact = {name: one for name, one in moved.items() if name in held}
        packages = dict.fromkeys(name for name in needs.packages if moved.get(name) != "") | exact
        pins = (*sorted(held.items()),)
        additions = replace(needs.additions, exact=(*exact,), dependencies=pins)
        return torch, replace(needs, packages=packages, additions=additions, on_demand={})

    def _moved(self, asked: Versions) -> list[str]:
        """With those that had to take another version. One that comes or goes only follows."""
        got = self._versions(self._mix(asked), asked.get("torch", self._bad["torch"]))
        forced = (name for name, one in got.items() if one != self._bad.get(name, one))
        return sorted({*asked, *forced})

    def _is_like(self, moved: Versions, other: Behaviour, repeat: int = 0) -> bool:
        behaviour = self._behaviour(self._mix(moved, repeat))
        return bool(behaviour and not self._difference(other, behaviour))

    def _difference(self, a: Behaviour, b: Behaviour) -> Difference:
        return difference(a, b, self.noise, self._kinds)

    def _behaviour(self, attempt: Attempt) -> Behaviour | None:
        return observe(attempt.observation, self.spec.script) if attempt.observation else None

    @staticmethod
    def _versions(attempt: Attempt, torch: str) -> dict[str, str]:
        own = {
            name: one for name, one in attempt.libraries.items() if not PART_OF_TORCH.match(name)
        }
        return own | {"torch": torch} | ({"python": attempt.python} if attempt.python else {})

    def _culprit(self, name: str, pins: Versions, after: str) -> Culprit:
        mix = {**pins, name: after}
        new = self._behaviour(self._mix(mix)) or self._behaviour(self.ends[1])
        assert new
        old_did, new_did = shown_sides(self._difference(self._good, new), self._good, new)
        return Culprit(
            package=name,
            before=pins[name] or None,
            after=after or None,
            behaviour_before=old_did,
            behaviour_after=new_did,
            url=next(self._links(name, after), None),
        )

    def _links(self, name: str, version: str) -> Iterator[str]:
        if name == "python":
            yield f"https://docs.python.org/3/whatsnew/{version}.html"
        provisioner = self.executor.provisioner
        with provisioner.composed(provisioner.wanted(*self.sides[1])) as layers:
            found = distributions(name=name, path=[str(one / SITE) for one in layers.values()])
            urls = [url for one in found for url in one.metadata.get_all("Project-URL", ())]
        yield from (named[1] for named in map(CHANGES.match, urls) if named)
        yield from (f"{named[1]}/releases" for named in map(SOURCE.match, urls) if named)
