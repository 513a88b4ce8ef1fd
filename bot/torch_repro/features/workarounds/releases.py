"""Finds the nearest builds on which the script passes, among the runs already made."""

from collections.abc import Sequence

from packaging.version import Version

from torch_repro.model.axis import is_candidate, is_nightly
from torch_repro.model.finding import Finding, Gone, Introduced, Run, Workaround
from torch_repro.model.library import build_words, is_outside_search, libraries_words
from torch_repro.model.subject import runs_across_torch, searched_library, subject_runs


def release_workarounds(finding: Finding) -> list[Workaround]:
    """Offers builds only beyond a published boundary: another pass may be luck, or Python's."""
    return [*_of_library(finding), *_of_torch(finding)]


def _of_torch(finding: Finding) -> list[Workaround]:
    runs = runs_across_torch(finding)
    failing = next((run for run in reversed(runs) if run.outcome == "same_failure"), None)
    passing = {run.torch: run for run in runs if run.outcome == "passes"}

    def use(advice: str, version: str) -> Workaround:
        name = "the nightly" if is_nightly(version) else "torch"
        name = "the release candidate" if is_candidate(version) else name
        along = _changed_libraries(finding, failing, passing[version]) if failing else ""
        title = f"{advice} {name} {version}" + (along and f" with {along}")
        return Workaround(title=title, origin="release", verified=True, torch=version)

    return [use(*one) for one in _nearest(list(passing), finding.introduced, finding.gone)]


def _changed_libraries(finding: Finding, failing: Run, passing: Run) -> str:
    """Names the libraries that differ between the two, unless a control run has cleared them."""
    moved = {
        name: version
        for name, version in passing.libraries.items()
        if failing.libraries.get(name, version) != version
    }
    is_cleared = any(
        run.outcome == "same_failure" and moved.items() <= run.libraries.items()
        for run in finding.library_runs
    )
    return "" if is_cleared else libraries_words(moved)


def _of_library(finding: Finding) -> list[Workaround]:
    library = finding.library
    if library is None:
        return []
    runs = [run for _, run in subject_runs(finding)]
    runs += [] if searched_library(finding) else finding.library_runs
    versions = {run.libraries.get(library.name) for run in runs if run.outcome == "passes"}
    passing = sorted((one for one in versions if one and not is_outside_search(one)), key=Version)
    return [
        Workaround(
            title=f"{advice} {build_words(library.name, version, library.branch)}",
            origin="release",
            verified=True,
        )
        for advice, version in _nearest(passing, library.introduced, library.gone)
    ]


def _nearest(
    passing: Sequence[str], introduced: Introduced | None, gone: Gone | None
) -> list[tuple[str, str]]:
    later = [one for one in passing if gone and Version(one) >= Version(gone.first_without)]
    earlier = [
        one for one in passing if introduced and Version(one) <= Version(introduced.last_good)
    ]
    if upgrade := next((one for one in later if not is_nightly(one)), None):
        return [("Upgrade to", upgrade)]
    releases = [one for one in earlier if not is_nightly(one)]
    return [*(("Go back to", one) for one in releases[-1:]), *(("Use", one) for one in later[-1:])]
