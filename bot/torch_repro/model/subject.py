"""Reads a Finding in the builds of its subject, and picks the runs that its verdict rests on."""

from dataclasses import dataclass
from itertools import groupby

from torch_repro.model.axis import is_nightly
from torch_repro.model.finding import (
    JUDGED,
    NAMED_SIDE,
    Finding,
    Gone,
    Introduced,
    Library,
    Outcome,
    Run,
    Untried,
)
from torch_repro.model.library import build_words, is_outside_search, name_once


def searched_library(finding: Finding) -> Library | None:
    """None where the verdict is about torch."""
    return finding.library if finding.library and finding.library.torch else None


def subject_runs(finding: Finding) -> list[tuple[str, Run]]:
    """The runs that the verdict rests on, each with its version of the subject."""
    library = searched_library(finding)
    if library is None:
        return [(run.torch, run) for run in finding.runs]
    own = [(run.libraries[library.name], run) for run in finding.runs if run.torch == library.torch]
    # The latest release may have run only on the newer torch that it needs.
    end = library.latest
    elsewhere = [run for run in finding.library_runs if run.libraries.get(library.name) == end]
    return [
        (
            version,
            elsewhere[-1] if elsewhere and (version, run.outcome) == (end, "cannot_run") else run,
        )
        for version, run in own
    ]


def runs_across_torch(finding: Finding) -> list[Run]:
    """The runs that torch's ranges rest on. A searched library has one version in all of them."""
    library = searched_library(finding)
    if library is None:
        return list(finding.runs)
    elsewhere = [run.libraries[library.name] for run in finding.runs if run.torch != library.torch]
    return [run for run in finding.runs if run.libraries[library.name] in elsewhere[:1]]


def subject_ranges(finding: Finding) -> tuple[Introduced | None, Gone | None]:
    holder = searched_library(finding) or finding
    return holder.introduced, holder.gone


def is_regression(finding: Finding) -> bool:
    """Other values are none merely because a user has called one side good."""
    is_only_named = finding.looked_for == NAMED_SIDE and finding.symptom == "wrong_output"
    return bool(subject_ranges(finding)[0]) and not is_only_named


def for_display(finding: Finding) -> Finding:
    """For wording only, never for storing: the library's builds stand where torch's would.

    So `run.torch` and the ends of the ranges read "kornia 0.7.4" or "kornia main (1a2b3c4)", and
    every template, a user's own included, speaks of the library.
    """
    library = searched_library(finding)
    if library is None:
        return finding

    def words(version: str) -> str:
        return build_words(library.name, version, library.branch)

    def renamed(ends: Introduced | Gone | None) -> Introduced | Gone | None:
        return ends and ends.model_copy(update={end: words(version) for end, version in ends})

    bugs = (
        bug.but(introduced=renamed(bug.introduced), gone=renamed(bug.gone)) for bug in finding.bugs
    )
    update: dict[str, object] = {
        "runs": tuple(run.but(torch=words(version)) for version, run in subject_runs(finding)),
        "introduced": renamed(library.introduced),
        "gone": renamed(library.gone),
        "changes": tuple(
            one.but(before=words(one.before), after=words(one.after)) for one in finding.changes
        ),
        "untried": library.untried,
        "reported_torch": library.reported and words(library.reported),
        "bugs": tuple(bugs),
        "workarounds": tuple(
            one.but(torch=one.torch and f"torch {one.torch}") for one in finding.workarounds
        ),
    }
    if layer := finding.layer:
        update["layer"] = layer.but(torch=f"torch {layer.torch}")
    for key in ("compiler_pass", "numerics"):
        if (part := getattr(finding, key)) and part.torch:
            update[key] = part.but(torch=f"torch {part.torch}")
    if (patch := finding.patch) and patch.build:
        update["patch"] = patch.but(build=words(patch.build))
    if split := finding.python_split:
        update["python_split"] = split.but(torch=f"torch {split.torch}")
    if (shrunk := finding.minimized) and shrunk.fails_on:
        builds = {"fails_on": words(shrunk.fails_on), "passes_on": (*map(words, shrunk.passes_on),)}
        update["minimized"] = shrunk.model_copy(update=builds)
    return finding.model_copy(update=update)


def checkout_rows(finding: Finding) -> list[Run]:
    """The runs on a checkout outside the search, named as `for_display` names the others."""
    library = finding.library
    return [
        run.but(torch=build_words(library.name, version, library.branch))
        for run in finding.library_runs
        if library and is_outside_search(version := run.libraries.get(library.name, ""))
    ]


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
    # Why it is no bug, in the catalogue's words: "limit" or "change", or else "rounding".
    intended: str | None = None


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
        intended={"deliberate": "change"}.get(finding.cause or "", finding.cause)
        or next(causes, None),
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
