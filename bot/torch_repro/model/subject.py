"""Reads a Finding in the builds of what it is about: torch, or the library of `--package`."""

from torch_repro.model.finding import Finding, Gone, Introduced, Library, Run
from torch_repro.model.library import build_words, is_outside_search


def searched_library(finding: Finding) -> Library | None:
    """None where the verdict is about torch."""
    return finding.library if finding.library and finding.library.torch else None


def subject_runs(finding: Finding) -> list[tuple[str, Run]]:
    """The runs that the verdict rests on, each with its version of the subject."""
    library = searched_library(finding)
    if library is None:
        return [(run.torch, run) for run in finding.runs]
    return [
        (run.libraries[library.name], run) for run in finding.runs if run.torch == library.torch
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
        "untried": library.untried,
        "reported_torch": library.reported and words(library.reported),
        "bugs": tuple(bugs),
        "workarounds": tuple(
            one.but(torch=one.torch and f"torch {one.torch}") for one in finding.workarounds
        ),
    }
    if layer := finding.layer:
        update["layer"] = layer.but(torch=f"torch {layer.torch}")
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
