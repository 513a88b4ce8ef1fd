"""Searches for a shorter script with a quick test, and confirms it with a thorough one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from torch_repro.inquiry.minimize.reducing import Predicate, reductions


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
    """Each of the three may raise `StoppedError`. Confirming does not ask `check_time`."""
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
