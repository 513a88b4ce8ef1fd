"""What the comment says of libraries, beside the table of builds."""

from dataclasses import dataclass
from itertools import groupby

from torch_repro.comment.sections import Group
from torch_repro.finding import Finding, Gone, Introduced, Run
from torch_repro.library import build_words, is_working_tree, libraries_words
from torch_repro.subject import as_told, runs_across_torch, searched_library, subject_runs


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


def library_part(finding: Finding) -> LibraryPart:
    known = finding.library
    sides = [
        SideRun(
            run,
            libraries_words(run.libraries),
            bool(known and known.latest and run.libraries.get(known.name) == known.latest),
        )
        for run in finding.library_runs
    ]
    library = searched_library(finding)
    if library is None:
        return LibraryPart(sides)
    name = library.name
    versions = [version for version, _ in subject_runs(finding)]
    told = dict(zip(versions, as_told(finding).runs, strict=True))
    patch = next(filter(is_working_tree, versions), None)
    commit = patch and patch.partition("+")[2].partition(".")[0]
    head = next((told[one] for one in versions if one.endswith(f"+{commit}")), None)
    across = runs_across_torch(finding)
    groups = (list(runs) for _, runs in groupby(across, lambda run: run.outcome))
    return LibraryPart(
        sides,
        library.torch,
        build_words(name, across[0].libraries[name]) if across else "",
        tuple(Group(runs[-1], [run.torch for run in runs], []) for runs in groups),
        finding.introduced,
        finding.gone,
        told[patch] if patch and head else None,
        head,
    )
