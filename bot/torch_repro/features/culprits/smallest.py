"""Finds a smallest set of packages whose old versions bring the old behaviour back. Pure.

It tries halves, and then ever smaller parts and their complements. That steps round the mixes that
cannot be installed, and finds packages that matter only together.
"""

from collections.abc import Callable, Sequence

# Gives the packages that really moved when these were put back, if the old behaviour returned.
Restore = Callable[[Sequence[str]], Sequence[str] | None]


def smallest_set(names: Sequence[str], restore: Restore) -> Sequence[str]:
    pieces = 2
    while 1 < pieces <= len(names):
        size = len(names)
        parts = [names[at * size // pieces : (at + 1) * size // pieces] for at in range(pieces)]
        rests = [[one for one in names if one not in part] for part in parts if pieces > 2]
        moved = (one for one in map(restore, [*parts, *rests]) if one and len(one) < size)
        if found := next(moved, None):
            names, pieces = found, 2
        else:
            pieces = min(2 * pieces, size) if pieces < size else 0
    return names


def without_followers(names: Sequence[str], restore: Restore) -> Sequence[str]:
    """A follower moves because a culprit demands it, and changes nothing by itself."""
    for name in names:
        rest = [one for one in names if one != name]
        if rest and not restore([name]) and restore(rest):
            names = rest
    return names
