"""Bisects any sequence, given a yes, no or unknown answer for its items."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

# Past this many unknowns in a finer tier, the rest of it is most likely broken too.
PATIENCE = 4


@dataclass(frozen=True)
class Boundary:
    # Both have been answered. Between them lie only unknown and untried items.
    last_yes: str
    first_no: str | None
    # None once the boundary is as narrow as it will get.
    next_item: str | None
    steps_left: int
    # What would be asked for after `next_item`, the likelier first.
    then: tuple[str, ...] = ()


def narrow(
    outward: Sequence[str],
    answers: Mapping[str, bool | None],
    tiers: Mapping[str, int],
    cheap: Collection[str] = (),
    *,
    likely_near: bool = False,
) -> Boundary:
    """Finds where the yes at `outward[0]` ends.

    Tier 0 is searched before tier 1, and so on. Items without a tier are never asked for. A
    `cheap` item is asked for instead of the middle, unless it lies in an outer quarter.
    `likely_near` says that the yes probably ends soon, which orders only `then`.
    """
    boundary = _boundary(outward, answers, tiers, cheap)
    if (item := boundary.next_item) is None:
        return boundary
    far, near = (_boundary(outward, {**answers, item: yes}, tiers, cheap) for yes in (True, False))
    # Otherwise the outcome that leaves more items open is the likelier.
    following = (near, far) if likely_near or near.steps_left > far.steps_left else (far, near)
    return replace(boundary, then=tuple(one.next_item for one in following if one.next_item))


def _boundary(
    outward: Sequence[str],
    answers: Mapping[str, bool | None],
    tiers: Mapping[str, int],
    cheap: Collection[str],
) -> Boundary:
    end = next((at for at, item in enumerate(outward) if answers.get(item) is False), len(outward))
    start = max(at for at in range(end) if answers.get(outward[at]))
    first_no = outward[end] if end < len(outward) else None
    between = [item for item in outward[start + 1 : end] if item in tiers]

    # Finer tiers only refine a boundary that the coarsest has found.
    for tier in sorted({tiers[item] for item in between}) if first_no else [0]:
        members = [item for item in between if tiers[item] == tier]
        untried = [item for item in members if item not in answers]
        if untried and (tier == 0 or len(members) - len(untried) < PATIENCE):
            # Tier 1 counts towards the halves of tier 0, since it is searched next.
            open_items = [
                one for one in between if one not in answers and tiers[one] <= max(tier, 1)
            ]
            middle = _middle(open_items, untried, cheap)
            return Boundary(outward[start], first_no, middle, len(untried).bit_length())
    return Boundary(outward[start], first_no, None, 0)


def _middle(items: Sequence[str], choices: Collection[str], cheap: Collection[str]) -> str:
    """The choice that splits the items best."""
    last = len(items) - 1

    def merit(at: int) -> tuple[bool, int]:
        return items[at] in cheap and min(at, last - at) >= (last + 2) // 4, -max(at, last - at)

    return items[max((at for at, item in enumerate(items) if item in choices), key=merit)]
