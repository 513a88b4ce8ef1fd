"""The runs that a verdict rests on, for a comment's first lines, labels and a sweep's page."""

from dataclasses import dataclass
from itertools import groupby

from torch_repro.model.axis import is_nightly
from torch_repro.model.finding import JUDGED, Cause, Finding, Outcome, Run, Untried
from torch_repro.model.library import name_once
from torch_repro.model.subject import searched_library


@dataclass(frozen=True)
class Headline:
    # The runs on the device where the failure showed or, if it never did, all of them.
    runs: list[Run]
    # Each unbroken stretch of the reported failure: "2.4.0 to 2.13.0".
    spans: list[str]
    # The newest run that says something about the failure, and the runs after it.
    judged: Run | None
    unjudged: list[Run]
    # The run to quote as evidence.
    witness: Run | None
    # The run that `gone.first_without` names.
    first_without: Run | None
    # No listed build inside the range went without an answer.
    came_exactly: bool = True
    went_exactly: bool = True
    # The catalogue knows the failure as a usage limit or as a deliberate change.
    intended: Cause | None = None


def headline_of(finding: Finding) -> Headline:
    failing = [run for run in finding.runs if run.outcome == "same_failure"]
    runs = [run for run in finding.runs if not failing or run.device == failing[-1].device]
    judged = [run for run in runs if run.outcome in JUDGED]
    gone = finding.gone
    # Release 0.1.0 did not count them, and left builds untried only without a bisection.
    unknown = int(not finding.options.bisect)
    untried = finding.untried or Untried(introduced=unknown, gone=unknown)
    causes = (one.cause for one in finding.workarounds if one.cause in ("limit", "change"))
    return Headline(
        runs=runs,
        spans=_spans(judged),
        judged=judged[-1] if judged else None,
        unjudged=runs[runs.index(judged[-1]) + 1 :] if judged else [],
        witness=_witness(finding, runs),
        first_without=next((run for run in runs if gone and run.torch == gone.first_without), None),
        came_exactly=not untried.introduced and not _starts_off_main(finding),
        went_exactly=not untried.gone,
        intended=next(causes, None),
    )


def _starts_off_main(finding: Finding) -> bool:
    """A release is no ancestor of a nightly, so neither is the last good or the first bad."""
    came = None if searched_library(finding) else finding.introduced
    return bool(came and is_nightly(came.first_bad) and not is_nightly(came.last_good))


def _spans(runs: list[Run]) -> list[str]:
    stretches = (
        name_once(run.torch for run in group)
        for outcome, group in groupby(runs, lambda run: run.outcome)
        if outcome == "same_failure"
    )
    return [names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}" for names in stretches]


def _witness(finding: Finding, runs: list[Run]) -> Run | None:
    """The newest of the runs that show the most, preferring the report's own words."""
    order: list[Outcome] = ["cannot_run", "inconclusive", "passes", "other_failure", "same_failure"]
    if finding.verdict == "inconclusive":
        order = ["cannot_run", "passes", "other_failure", "inconclusive", "same_failure"]
    return max(
        reversed(runs), key=lambda run: (order.index(run.outcome), not run.reworded), default=None
    )
