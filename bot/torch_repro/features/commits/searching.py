"""Bisects commits by their odds, and tells a proof from a guess.

It runs nothing itself. A point is a place between commits: point `n` has the first `n` of them.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal

from torch_repro.builds.git import Change
from torch_repro.features.commits.clues import Odds
from torch_repro.model.finding import FoundCommit, NamedCommit

# The script does what it does on the older build, or on the newer, or something else.
Side = Literal["old", "new", "neither"]

# Points without an answer, inside the open range, after which whole trees are given up.
PATIENCE = 5
# A stretch beside such points is left alone if it holds less of the odds than this.
WORTH_A_RUN = 0.1
# How many commits are tried by their own diff, and how many of those in every other way too.
MOST_DIFFS, TRIED_HARDER = 80, 6
# A diff clears only its own commit. So beyond the likeliest, they get this long.
SECONDS_FOR_DIFFS = 100
# Each of these is compiled first.
MOST_NATIVE_DIFFS = 10

MOST_SUSPECTS = 3
# A sweeping change has thousands.
MOST_PATHS = 100
LONGEST_TITLE = 300
OTHER_FAILURE = "with it, the script fails in another way"


@dataclass(frozen=True)
class Trial:
    """A commit's files over the binaries of a build."""

    build: str
    commit: str
    # Only these files are the commit's. Without any, all are.
    only: tuple[str, ...] = ()
    # With this, the build's files get only the change from that commit to the other.
    since: str | None = None


@dataclass(frozen=True)
class Candidate:
    change: Change
    weight: float
    # Its files that can be run without a build; empty if commits are only run whole.
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Flip:
    change: Change
    build: str


@dataclass
class Search:
    # Oldest first: the commits that change what is run.
    candidates: Sequence[Candidate]
    # Whose binaries can run whole trees, the likelier to fit first.
    builds: Sequence[str]
    ask: Callable[[Trial], Side]
    # Whether the first trial is on the old side and the second on the new, beyond chance.
    confirm: Callable[[Trial, Trial], bool]
    # For a proof by diffs: the two builds as they are, and which one has the failure.
    ends: tuple[Trial, Trial] | None = None
    bad: Side = "new"
    is_native: bool = False
    clock: Callable[[], float] = time.monotonic
    answers: dict[int, dict[str, Side]] = field(default_factory=dict)
    # No earlier point counts, since what flipped there was reverted.
    floor: int = 0
    # Those whose own files made no difference.
    cleared: set[str] = field(default_factory=set)

    def run(self) -> Flip | None:
        while True:
            while self.builds and (point := self._next_point()) is not None:
                self._ask_at(point)
            low, high = self.open_range()
            flip = self._prove_whole(low) if high - low == 1 else None
            flip = flip or self._prove_alone()
            undone = flip and self._reverted_at(flip.change)
            if not undone:
                return flip
            self.floor = undone

    def open_range(self) -> tuple[int, int]:
        """The change lies between these points. An end that was not run is taken on trust."""
        low = max([self.floor, *self._points("old")])
        return low, min([len(self.candidates), *(at for at in self._points("new") if at > low)])

    def remaining(self) -> list[Candidate]:
        low, high = self.open_range()
        return [one for one in self.candidates[low:high] if one.change.sha not in self.cleared]

    def side_at(self, point: int) -> Side | None:
        sides = list(self.answers.get(point, {}).values())
        return next((side for side in sides if side != "neither"), "neither" if sides else None)

    def _points(self, side: Side) -> list[int]:
        return sorted(point for point in self.answers if self.side_at(point) == side)

    def _next_point(self) -> int | None:
        low, high = self.open_range()
        dark = [point for point in self._points("neither") if low < point < high]
        if len(dark) >= PATIENCE:
            return None
        sums = [0.0, *accumulate(one.weight for one in self.candidates)]
        # Trees that do not run come in stretches, so the search goes on beside them.
        stretches = [(low, dark[0]), (dark[-1], high)] if dark else [(low, high)]
        worth = WORTH_A_RUN * (sums[high] - sums[low]) if dark[1:] else 0
        wide = [(a, b) for a, b in stretches if b - a > 1 and sums[b] - sums[a] >= worth]
        if not wide:
            return None
        start, end = max(wide, key=lambda ends: sums[ends[1]] - sums[ends[0]])
        middle = (sums[start] + sums[end]) / 2
        return min(range(start + 1, end), key=lambda point: abs(sums[point] - middle))

    def _ask_at(self, point: int) -> None:
        for build in self._by_fit(point):
            if self._side(point, build) != "neither":
                return

    def _by_fit(self, point: int) -> list[str]:
        """First the build that answered at the nearest point where it was asked."""

        def fails_nearby(build: str) -> bool:
            asked = [at for at, sides in self.answers.items() if build in sides]
            nearest = min(asked, key=lambda at: abs(at - point), default=None)
            return nearest is not None and self.answers[nearest][build] == "neither"

        def is_hopeless(build: str) -> bool:
            sides = [sides[build] for sides in self.answers.values() if build in sides]
            return len(sides) >= PATIENCE // 2 and set(sides) == {"neither"}

        builds = sorted(self.builds, key=fails_nearby)
        return [builds[0], *(build for build in builds[1:] if not is_hopeless(build))]

    def _side(self, point: int, build: str) -> Side:
        sides = self.answers.setdefault(point, {})
        if build not in sides:
            at_end = point == len(self.candidates)
            change = self.candidates[point - at_end].change
            sides[build] = self.ask(Trial(build, change.sha if at_end else change.parent))
        return sides[build]

    def _prove_whole(self, point: int) -> Flip | None:
        change = self.candidates[point].change
        for build in self._by_fit(point):
            sides = self._side(point, build), self._side(point + 1, build)
            if sides == ("old", "new"):
                if self.confirm(Trial(build, change.parent), Trial(build, change.sha)):
                    return Flip(change, build)
            elif sides[0] == sides[1] != "neither":
                self.cleared.add(change.sha)
                return None
        return None

    def _prove_alone(self) -> Flip | None:
        likeliest = sorted(
            (one for one in self.remaining() if one.files), key=lambda one: -one.weight
        )
        # By its whole files a commit seldom runs, so that comes after every diff.
        rounds = [(MOST_DIFFS, slice(2)), (TRIED_HARDER, slice(2, None))]
        end = self.clock() + SECONDS_FOR_DIFFS
        for most, ways in [(MOST_NATIVE_DIFFS, slice(2))] if self.is_native else rounds:
            for place, one in enumerate(likeliest[:most]):
                is_late = place >= MOST_SUSPECTS and self.clock() > end
                if is_late or one.change.sha in self.cleared:
                    continue
                if flip := self._prove_by(one.change, self._pairs(one)[ways]):
                    return flip
        return None

    def _prove_by(self, change: Change, pairs: Sequence[tuple[Trial, Trial]]) -> Flip | None:
        for before, after in pairs:
            # First the side that differs from its build, since most commits change nothing.
            is_on_new = self.ends and before.build == self.ends[1].build
            changed, other, wanted = (before, after, "old") if is_on_new else (after, before, "new")
            side = self.ask(changed)
            is_flip = side == wanted and self.ask(other) not in (side, "neither")
            if is_flip and self.confirm(before, after):
                return Flip(change, after.build)
            if side != "neither":
                self.cleared.add(change.sha)
                break
        return None

    def _pairs(self, one: Candidate) -> list[tuple[Trial, Trial]]:
        """Without the commit and with it. The way to a pass comes first, as that is no accident."""
        if self.ends is None:
            return []
        (old, new), parent, sha = self.ends, one.change.parent, one.change.sha
        applied = old, Trial(old.build, sha, one.files, since=parent)
        taken_back = Trial(new.build, parent, one.files, since=sha), new
        # Its files as they were then, with all that earlier commits did to them.
        whole = [
            (Trial(end.build, parent, one.files), Trial(end.build, sha, one.files))
            for end in self.ends
        ]
        return [*([applied, taken_back] if self.bad == "old" else [taken_back, applied]), *whole]

    def _reverted_at(self, change: Change) -> int | None:
        points = enumerate(self.candidates, start=1)
        return next((at for at, later in points if change.sha in later.change.reverts), None)


def proven(change: Change, torch: str) -> FoundCommit:
    return FoundCommit(**dict(_named(change, None)), proof="run", ran_on=torch)


def suspected(reasons: Sequence[tuple[Change, str]]) -> FoundCommit | None:
    if not reasons:
        return None
    first, *others = (_named(change, reason) for change, reason in reasons[:MOST_SUSPECTS])
    return FoundCommit(**dict(first), proof="suspect", other_suspects=tuple(others))


def suspects(
    pool: Sequence[Change], odds: Mapping[str, Odds], left: str
) -> list[tuple[Change, str]]:
    """The likeliest first. `left` says what the pool's commits have in common."""
    count = "the only commit" if len(pool) == 1 else f"one of only {len(pool)} commits"
    by_default = f"it is {count} {left}" if len(pool) <= MOST_SUSPECTS else None
    likeliest = sorted(pool, key=lambda change: -odds[change.sha].weight)
    return [(one, reason) for one in likeliest if (reason := odds[one.sha].reason or by_default)]


def beside_passing(search: Search, *, came: bool) -> list[tuple[Change, str]]:
    """The commit next to the passing side, where its other side gave no answer."""
    low, high = search.open_range()
    if came and search.side_at(low) == "old" and search.side_at(low + 1) == "neither":
        return [(search.candidates[low].change, "its parent is the last that the script passes on")]
    if not came and search.side_at(high) == "new" and search.side_at(high - 1) == "neither":
        reason = "the script passes from it on, but its parent fails in another way"
        return [(search.candidates[high - 1].change, reason)]
    return []


def _named(change: Change, reason: str | None) -> NamedCommit:
    return NamedCommit(
        sha=change.sha,
        pull=change.pull,
        title=change.title[:LONGEST_TITLE],
        # A project's own folders before its tests and docs, in case the list is cut.
        paths=tuple(sorted(change.paths, key=lambda path: "test" in path)[:MOST_PATHS]),
        reason=reason,
    )
