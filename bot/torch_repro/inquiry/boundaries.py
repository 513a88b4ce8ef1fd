"""Where the failure came in and where it went away, as far as the runs show."""

from collections.abc import Sequence

from torch_repro.finding import Outcome
from torch_repro.inquiry.evidence import Evidence
from torch_repro.inquiry.first_builds import in_range
from torch_repro.inquiry.model import Case
from torch_repro.inquiry.search import Boundary, narrow

LINES, PATCHES, NIGHTLIES = range(3)
JUDGED: tuple[Outcome, ...] = ("same_failure", "other_failure", "passes")


def came_in(case: Case, evidence: Evidence) -> Boundary:
    builds, newest_bad = _builds(case, evidence)
    outward = builds[newest_bad::-1]
    for at, version in enumerate(outward):
        judged_run = evidence.runs.get(version)
        obstacle = judged_run.judgement.obstacle if judged_run else None
        # Whatever this build lacks, the older ones lack too.
        if obstacle and obstacle.kind == "missing_api":
            outward = outward[:at]
            break
    return _search(case, outward, builds, evidence, ("passes",))


def went_away(case: Case, evidence: Evidence) -> Boundary:
    builds, newest_bad = _builds(case, evidence)
    outward = builds[newest_bad:]
    boundary = _search(case, outward, builds, evidence, ("passes",))
    if boundary.first_no or (boundary.next_item and case.options.bisect):
        return boundary
    return _search(case, outward, builds, evidence, ("passes", "other_failure"))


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
    heads = case.axis.line_heads(builds)
    # Where a line's newest patch gives no answer, its older ones will not either.
    mute = {case.axis.build(head).line for head in heads if answers.get(head, False) is None}
    tiers = {
        build.name: NIGHTLIES if build.is_nightly else LINES if build.name in heads else PATCHES
        for build in map(case.axis.build, builds)
        if build.is_nightly or build.line not in mute
    }
    return narrow(outward, answers, tiers, case.stored)
