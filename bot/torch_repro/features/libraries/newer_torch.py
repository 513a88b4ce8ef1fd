"""What counts for the verdict where a library's latest release needs a newer torch."""

from torch_repro.model.case import History
from torch_repro.model.finding import JUDGED, Finding, Gone, Run, Untried
from torch_repro.search.known_failure import KnownFailure
from torch_repro.search.verdicts import ABOUT_A_REPORT, BY_NEWEST, Facts, doubted


def next_that_may_fit(failure: KnownFailure) -> str | None:
    """Bisects for the newest release line that can be installed beside the held torch."""
    case, build = failure.case, failure.case.axis.build
    attempts = {one: run.attempt for one, run in failure.evidence.runs.items()}
    ran = [
        build(one) for one, it in attempts.items() if it.observation and not build(one).is_nightly
    ]
    unfit = [
        build(one) for one, it in attempts.items() if it.obstacle and it.obstacle.kind == "library"
    ]
    above = [one for one in unfit if ran and one > max(ran)]
    untried = [
        one
        for one in case.axis.line_heads(case.builds)
        if above and max(ran) < build(one) < min(above) and one not in attempts
    ]
    return untried[len(untried) // 2] if untried else None


def with_latest_release(
    finding: Finding, latest: Run, failure: KnownFailure, history: History
) -> Finding:
    """`latest` is its run on the newest torch."""
    library, case = finding.library, failure.case
    if not (library and library.torch and library.latest and failure.failing) or finding.bugs:
        return finding
    name, build = library.name, case.axis.build
    if latest.outcome == "same_failure" and finding.verdict in ("fixed", "changed"):
        note = (
            f"The failure went away, but shows again with {name} {library.latest} on a newer torch."
        )
        return finding.but(verdict="inconclusive").with_notes(note)
    is_gone = latest.outcome in JUDGED and latest.outcome != "same_failure"
    if not (
        is_gone
        and finding.verdict == "reproduced"
        and build(failure.failing) < build(library.latest)
    ):
        return finding
    between = [
        one for one in case.builds if build(failure.failing) < build(one) < build(library.latest)
    ]
    library = library.but(
        gone=Gone(last_bad=failure.failing, first_without=library.latest),
        untried=(library.untried or Untried()).but(gone=len(between)),
    )
    does_not_matter = any(
        run.torch == latest.torch and run.outcome == "same_failure" for run in finding.runs
    )
    note = (
        f"{name} {library.latest} cannot run on torch {library.torch}, so it ran on {latest.torch}."
    )
    note += "" if does_not_matter else " Both changed, and either may have ended the failure."
    ended = finding.but(verdict=BY_NEWEST[latest.outcome], library=library).with_notes(note)
    return doubted(ended, ABOUT_A_REPORT, Facts(case, history))
