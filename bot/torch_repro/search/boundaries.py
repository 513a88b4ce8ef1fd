"""Where the failure came in and where it went away, as far as the runs show."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from torch_repro.model.case import Case
from torch_repro.model.finding import JUDGED, Outcome
from torch_repro.search.bisection import Boundary, narrow
from torch_repro.search.evidence import Evidence, Pair
from torch_repro.search.first_builds import in_range, reporters_builds

LINES, FIRST_RELEASES, PATCHES, NIGHTLIES = range(4)
# How many of a line's last nightlies are asked about main, in case one of them cannot run.
NIGHTLY_WITNESSES = 2


def came_in(case: Case, evidence: Evidence) -> Boundary:
    builds, newest_bad = _builds(case, evidence)
    outward = builds[newest_bad::-1]
    for at, version in enumerate(outward):
        run = evidence.runs.get(version)
        obstacle = run.judgement.obstacle if run else None
        # Whatever this build lacks, the older ones lack too.
        if obstacle and obstacle.kind == "missing_api":
            outward = outward[:at]
            break
    while True:
        boundary = _search(case, outward, builds, evidence, ("passes",))
        if boundary.next_item or not leaves_main(case, boundary):
            return boundary
        for witness in _builds_near_branch_point(case, outward, boundary):
            if witness not in evidence.runs:
                return replace(boundary, next_item=witness, steps_left=1)
            outcome, is_on_main = (
                evidence.runs[witness].outcome,
                case.axis.build(witness).is_nightly,
            )
            if outcome == "same_failure" or (outcome == "passes" and is_on_main):
                break
        else:
            return boundary
        # The passes up to the witness are the release branch's own.
        inside = outward[outward.index(boundary.last_yes) : outward.index(witness)]
        outward = [one for one in outward if one not in inside or case.axis.build(one).is_nightly]


def leaves_main(case: Case, boundary: Boundary) -> bool:
    """It goes from a failing nightly back to a release, which is no ancestor of that nightly.

    A release branch takes cherry-picks and reverts of its own, so its pass may never have held
    on main.
    """
    if boundary.first_no is None:
        return False
    failing, passing = map(case.axis.build, (boundary.last_yes, boundary.first_no))
    return failing.is_nightly and not passing.is_nightly and passing < failing


def _builds_near_branch_point(case: Case, outward: Sequence[str], boundary: Boundary) -> list[str]:
    """The builds that tell most about main where the passing release branched off, best first."""
    assert boundary.first_no
    line = case.axis.build(boundary.first_no).line
    older = [case.axis.build(one) for one in outward[outward.index(boundary.first_no) + 1 :]]
    nightlies = [one.name for one in older if one.is_nightly and one.line == line]
    patches = [one.name for one in older if not one.is_nightly and one.line == line]
    earlier = [one.name for one in older if not one.is_nightly and one.line != line]
    return [*nightlies[:NIGHTLY_WITNESSES], *patches[-1:], *earlier[:1]]


def went_away(case: Case, evidence: Evidence) -> Boundary:
    builds, newest_bad = _builds(case, evidence)
    outward = builds[newest_bad:]
    boundary = _search(case, outward, builds, evidence, ("passes",))
    if boundary.first_no or (boundary.next_item and case.options.bisect):
        return boundary
    return _search(case, outward, builds, evidence, ("passes", "other_failure"))


def main_change(evidence: Evidence) -> Pair | None:
    """The first after the reporter's build, or else the last, where the complaint has no end."""
    case, failing = evidence.case, evidence.having("same_failure")
    if failing and not evidence.runs[evidence.having(*JUDGED)[-1]].judgement.reworded:
        return None
    exact = [build for build in failing if not evidence.runs[build].judgement.reworded]
    start = [case.axis.build(build) for build in (exact[-1:] or reporters_builds(case)[:1])]
    later = (pair for pair in evidence.changes if start and case.axis.build(pair.after) > start[0])
    return next(chain(later, reversed(evidence.changes)), None)


def within(evidence: Evidence, pair: Pair) -> Boundary:
    case = evidence.case
    builds = case.axis.ordered([*in_range(case), *evidence.runs])
    answers = dict[str, bool | None].fromkeys(evidence.runs) | {
        pair.before: True,
        pair.after: False,
    }
    answers |= {one: one != pair.after for one in evidence.having(*JUDGED, "inconclusive")}
    return _narrowed(
        case, builds[builds.index(pair.before) : builds.index(pair.after) + 1], builds, answers
    )


def _builds(case: Case, evidence: Evidence) -> tuple[list[str], int]:
    builds = case.axis.ordered([*in_range(case), *evidence.runs])
    return builds, builds.index(evidence.having("same_failure")[-1])


def _search(
    case: Case,
    outward: Sequence[str],
    builds: Sequence[str],
    evidence: Evidence,
    without: Sequence[Outcome],
) -> Boundary:
    answers: dict[str, bool | None] = dict.fromkeys(evidence.runs)
    answers |= dict.fromkeys(evidence.having("same_failure"), True)
    answers |= dict.fromkeys(evidence.having(*without), False)
    return _narrowed(case, outward, builds, answers)


def _narrowed(
    case: Case, outward: Sequence[str], builds: Sequence[str], answers: Mapping[str, bool | None]
) -> Boundary:
    """First the release lines, then the patches, and then the nightlies."""
    heads = case.axis.line_heads(builds)
    # Where a line's newest patch gives no answer, its older ones will not either.
    mute = {case.axis.build(head).line for head in heads if answers.get(head, False) is None}
    tiers = {
        build.name: NIGHTLIES if build.is_nightly else LINES if build.name in heads else PATCHES
        for build in map(case.axis.build, builds)
        if build.is_nightly or build.line not in mute
    }
    # Nearly every change comes with the first release of its line.
    patches = (case.axis.build(one) for one in reversed(builds) if tiers.get(one) == PATCHES)
    tiers |= dict.fromkeys({one.line: one.name for one in patches}.values(), FIRST_RELEASES)
    if heads and answers.get(heads[0]):
        # No older line is left, so only its first release can show a change within this one.
        tiers[next(one for one in builds if not case.axis.build(one).is_nightly)] = LINES
    # Most bugs that get fixed are fixed soon after their report, while many are as old as the API.
    is_upward = outward[-1] == builds[-1]
    return narrow(outward, answers, tiers, case.hints.stored, likely_near=is_upward)
