"""Applies the passes to a script for as long as a quick test holds, and confirms the result."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from torch_repro.features.minimize import passes
from torch_repro.features.minimize.passes import COARSE, FINE, Change, Pass, rewritten
from torch_repro.source.names import is_excerpt, undefined_names
from torch_repro.source.syntax import parse

Predicate = Callable[[str], bool]


def reductions(script: str, holds: Predicate, check_time: Callable[[], None]) -> Iterator[str]:
    """Yields ever smaller scripts that hold, until no one statement can be taken out."""
    reducer = _Reducer(script, holds, check_time)
    yield from reducer.apply(passes.lighter)
    before = None
    while before is not reducer.tree:
        before = reducer.tree
        for coarse in COARSE:
            yield from reducer.apply(coarse)
        for fine in FINE:
            start = reducer.tree
            yield from reducer.apply(fine)
            if reducer.tree is not start:
                yield from reducer.apply(passes.unused)


def _cost(tree: ast.Module) -> tuple[int, ...]:
    """Each step must lower it, which is why the search ends."""
    return passes.weight(tree), *passes.size(tree)


class _Reducer:
    def __init__(self, script: str, holds: Predicate, check_time: Callable[[], None]) -> None:
        self._holds, self._check_time = holds, check_time
        self._refused: set[str | frozenset[str]] = set()
        tree = parse(script)
        assert tree
        self._adopt(rewritten(tree, {}), tree)

    def apply(self, reduction: Pass) -> Iterator[str]:
        """After a success it goes on from the same place, since what came before has failed."""
        failed = 0
        while True:
            for change in islice(reduction(self.tree), failed, None):
                self._check_time()
                if change and self._accepts(change, reduction):
                    yield self._script
                    break
                failed += 1
            else:
                return

    def _accepts(self, change: Change, reduction: Pass) -> bool:
        try:
            candidate = rewritten(self.tree, change)
        except ValueError:  # Before Python 3.12, an f-string cannot hold every other string.
            return False
        # A fine change that failed once seldom works after a change elsewhere.
        lines = frozenset(candidate.split("\n")) ^ frozenset(self._script.split("\n"))
        if candidate in self._refused or (reduction in FINE and lines in self._refused):
            return False
        tree = parse(candidate)
        if not tree or _cost(tree) >= self._cost or self._is_broken(candidate):
            return False
        if not self._holds(candidate):
            self._refused |= {candidate, lines}
            return False
        self._adopt(candidate, tree)
        return True

    def _is_broken(self, candidate: str) -> bool:
        return is_excerpt(candidate) or not undefined_names(candidate).keys() <= self._undefined

    def _adopt(self, script: str, tree: ast.Module) -> None:
        self._script, self.tree, self._cost = script, tree, _cost(tree)
        self._undefined = set(undefined_names(script))


class StoppedError(Exception):
    """Why minimising cannot start or go on, as a clause for the comment."""


@dataclass(frozen=True)
class Shrunk:
    # It passed the thorough test, or it is the script that was given.
    script: str
    # Why the search did not get to its end.
    stopped: str | None = None


def shrink(
    script: str, quick: Predicate, thorough: Predicate, check_time: Callable[[], None]
) -> Shrunk:
    """Each callback may raise `StoppedError`. Confirming does not ask `check_time`."""
    quick, thorough = cache(quick), cache(thorough)
    trail = [script]
    stopped = _extend(trail, quick, check_time)
    # The last is nearly always right. If not, the step that went wrong is found by bisection.
    confirmed, refuted, at = 0, len(trail), len(trail) - 1
    try:
        while refuted - confirmed > 1:
            confirmed, refuted = (at, refuted) if thorough(trail[at]) else (confirmed, at)
            at = (confirmed + refuted) // 2
    except StoppedError as error:
        return Shrunk(trail[confirmed], str(error))
    if refuted < len(trail):
        del trail[refuted:]
        stopped = stopped or _extend(trail, lambda one: quick(one) and thorough(one), check_time)
    return Shrunk(trail[-1], stopped)


def _extend(trail: list[str], holds: Predicate, check_time: Callable[[], None]) -> str | None:
    try:
        for smaller in reductions(trail[-1], holds, check_time):
            trail.append(smaller)
    except StoppedError as error:
        return str(error)
    return None
