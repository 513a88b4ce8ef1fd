"""What the comment says of libraries, beside the table of builds."""

from dataclasses import dataclass
from itertools import groupby

from torch_repro.comment.sections import Group
from torch_repro.model.finding import Finding, Gone, Introduced, Run
from torch_repro.model.library import (
    BEHIND,
    build_words,
    is_checkout,
    is_outside_search,
    is_working_tree,
    libraries_words,
)
from torch_repro.model.subject import (
    checkout_rows,
    for_display,
    headline_of,
    runs_across_torch,
    searched_library,
)


@dataclass(frozen=True)
class SideRun:
    run: Run
    libraries: str
    is_latest: bool


@dataclass(frozen=True)
class LibraryPart:
    side_runs: list[SideRun]
    # The held torch, where a library was searched.
    torch: str | None = None
    # One build of that library on several of torch, and torch's ranges there.
    library: str = ""
    on_torch: tuple[Group, ...] = ()
    introduced: Introduced | None = None
    gone: Gone | None = None
    # The working tree, and the commit that it changes.
    patch: Run | None = None
    head: Run | None = None
    # That commit lacks the latest release.
    is_behind: bool = False
    # The latest release of a dependency, if the newest torch fails only without it.
    fixed_in: SideRun | None = None


def library_part(finding: Finding) -> LibraryPart:
    known = finding.library
    sides = [
        SideRun(
            run,
            libraries_words(run.libraries),
            bool(known and known.latest and run.libraries.get(known.name) == known.latest),
        )
        for run in finding.library_runs
        if not any(map(is_outside_search, run.libraries.values()))
    ]
    library = searched_library(finding)
    if library is None:
        newest = (
            headline_of(finding).judged
            if finding.verdict == "reproduced" and not finding.bugs
            else None
        )
        passing = (one for one in sides if one.is_latest and one.run.outcome == "passes")
        fixed_in = next((one for one in passing if newest and one.run.torch == newest.torch), None)
        return LibraryPart(sides, fixed_in=fixed_in)
    name = library.name
    runs = (*for_display(finding).runs, *checkout_rows(finding))
    checkouts = {run.libraries[name]: run for run in runs if is_checkout(run.libraries[name])}
    patch = next((run for version, run in checkouts.items() if is_working_tree(version)), None)
    head = next((run for run in checkouts.values() if run is not patch), None)
    across = runs_across_torch(finding)
    groups = (list(runs) for _, runs in groupby(across, lambda run: run.outcome))
    return LibraryPart(
        sides,
        library.torch,
        build_words(name, across[0].libraries[name], library.branch) if across else "",
        tuple(Group(runs[-1], [run.torch for run in runs], []) for runs in groups),
        finding.introduced,
        finding.gone,
        patch if head else None,
        head,
        head is not None and BEHIND in head.libraries[name],
    )
