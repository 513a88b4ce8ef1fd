"""Names the commit that the runs prove or, failing that, up to three suspects."""

from collections.abc import Mapping, Sequence

from torch_repro.change import Change
from torch_repro.finding import FoundCommit, NamedCommit
from torch_repro.inquiry.commits.clues import Odds
from torch_repro.inquiry.commits.searching import Search

MOST_SUSPECTS = 3
# A sweeping change has thousands.
MOST_PATHS = 100
LONGEST_TITLE = 300
OTHER_FAILURE = "with it, the script fails in another way"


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


def edges(search: Search, *, came: bool) -> list[tuple[Change, str]]:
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
