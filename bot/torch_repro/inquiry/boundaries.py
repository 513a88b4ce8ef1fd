"""Where the failure came in and where it went away, as far as the runs show."""

from collections.abc import Sequence

from torch_repro.finding import Outcome
from torch_repro.inquiry.evidence import Evidence
from torch_repro.inquiry.model import Case
from torch_repro.inquiry.search import Bracket, narrow
from torch_repro.inquiry.starting import in_range
from torch_repro.versions import is_nightly, line_heads, line_of, ordered

LINES, PATCHES, NIGHTLIES = range(3)
JUDGED: tuple[Outcome, ...] = ("same_failure", "other_failure", "passes")


def came_in(case: Case, evidence: Evidence) -> Bracket:
    builds, newest_bad = _builds(case, evidence)
    outward = builds[newest_bad::-1]
    for at, version in enumerate(outward):
        standing = evidence.standings.get(version)
        obstacle = standing.judgement.obstacle if standing else None
        # Whatever this build lacks, the older ones lack too.
        if obstacle and obstacle.kind == "missing_api":
            outward = outward[:at]
            break
    return _search(case, outward, builds, evidence, ("passes",))


def went_away(case: Case, evidence: Evidence) -> Bracket:
    builds, newest_bad = _builds(case, evidence)
    outward = builds[newest_bad:]
    bracket = _search(case, outward, builds, evidence, ("passes",))
    if bracket.first_no or (bracket.next_item and case.options.bisect):
        return bracket
    return _search(case, outward, builds, evidence, ("passes", "other_failure"))


def _builds(case: Case, evidence: Evidence) -> tuple[list[str], int]:
    builds = ordered([*in_range(case), *evidence.standings])
    return builds, builds.index(evidence.having("same_failure")[-1])


def _search(
    case: Case,
    outward: Sequence[str],
    builds: Sequence[str],
    evidence: Evidence,
    without: Sequence[Outcome],
) -> Bracket:
    answers: dict[str, bool | None] = dict.fromkeys(evidence.standings)
    answers |= dict.fromkeys(evidence.having("same_failure"), True)
    answers |= dict.fromkeys(evidence.having(*without), False)
    heads = line_heads(builds)
    # Where a line's newest patch gives no answer, its older ones will not either.
    mute = {line_of(head) for head in heads if head in answers and answers[head] is None}
    tiers = {
        version: NIGHTLIES if is_nightly(version) else LINES if version in heads else PATCHES
        for version in builds
        if is_nightly(version) or line_of(version) not in mute
    }
    return narrow(outward, answers, tiers, case.stored)
