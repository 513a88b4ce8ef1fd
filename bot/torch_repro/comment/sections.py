"""The content of the comment below its first lines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from torch_repro.model.axis import is_nightly
from torch_repro.model.finding import Finding, LocalRun, Run
from torch_repro.model.library import name_once
from torch_repro.model.reading import MOVED_TO_CPU
from torch_repro.model.subject import checkout_rows, searched_library


@dataclass(frozen=True)
class Group:
    """Runs that are shown as one; `run` stands for them all."""

    run: Run
    builds: list[str]
    pythons: list[str]
    # Each library that is not the same in all runs, with its versions here.
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Comparison:
    older: str
    newer: str
    url: str


def _name(run: Run) -> str:
    return f"{run.torch} (local)" if isinstance(run, LocalRun) else run.torch


def _versions(runs: Sequence[Run], name: str) -> list[str]:
    return list(dict.fromkeys(run.libraries[name] for run in runs if name in run.libraries))


def _other_libraries(finding: Finding) -> dict[str, list[str]]:
    searched = searched_library(finding)
    names = sorted({*finding.packages, *(name for run in finding.runs for name in run.libraries)})
    others = (name for name in names if not (searched and name == searched.name))
    return {name: _versions(finding.runs, name) for name in others}


def libraries(finding: Finding) -> list[str]:
    """What was installed beside the subject, with the version where all runs had the same."""
    searched = searched_library(finding)
    return [
        *([f"torch {searched.torch}"] if searched else []),
        *(
            name if len(versions) != 1 else f"{name} {versions[0]}"
            for name, versions in _other_libraries(finding).items()
        ),
    ]


def _group(runs: list[Run], moving: Sequence[str] = ()) -> Group:
    versions = {name: _versions(runs, name) for name in moving}
    return Group(
        run=runs[-1],
        builds=name_once(dict.fromkeys(map(_name, runs))),
        libraries=tuple(f"{name} {', '.join(own)}" for name, own in versions.items() if own),
        pythons=list(dict.fromkeys(run.python for run in runs if run.python)),
    )


def rows(finding: Finding) -> list[Group]:
    """The version table, with equal neighbours merged."""

    def shown(run: Run) -> object:
        flaky = (run.failures, run.attempts) if 0 < run.failures < run.attempts else None
        plain = run.outcome == "passes" or (run.outcome == "same_failure" and not run.reworded)
        return run.device, run.outcome, run.reworded, flaky, run.obstacle, plain or run.summary

    by_device = sorted(finding.runs, key=lambda run: run.device)
    moving = [name for name, versions in _other_libraries(finding).items() if versions[1:]]
    merged = [_group(list(runs), moving) for _, runs in groupby(by_device, shown)]
    checkouts = (_group([run], moving) for run in checkout_rows(finding))
    return [
        *merged,
        *checkouts,
        *(_group([run], list(run.libraries)) for run in finding.local_runs),
    ]


def _distinct(runs: list[Run], key: Callable[[Run], object]) -> list[Group]:
    """The reported failure first, since a full comment drops the last ones."""
    groups: dict[object, list[Run]] = {}
    for run in sorted(runs, key=lambda run: run.outcome != "same_failure"):
        groups.setdefault(key(run), []).append(run)
    return [_group(runs) for runs in groups.values()]


def tracebacks(finding: Finding) -> list[Group]:
    """One for each error: the line numbers inside torch differ on every build."""
    runs = [
        run
        for run in (*finding.runs, *checkout_rows(finding), *finding.local_runs)
        if run.traceback.strip()
    ]
    return _distinct(runs, lambda run: (run.outcome, run.summary or run.traceback))


def outputs(finding: Finding) -> list[Group]:
    """What the script printed, where that is the evidence or a person has to judge it."""
    runs = [
        run
        for run in (*finding.runs, *finding.local_runs)
        if run.outcome == "inconclusive"
        or (finding.symptom == "wrong_output" and run.outcome != "cannot_run")
        if run.stdout.strip() or run.stderr.strip()
    ]
    return _distinct(runs, lambda run: (run.outcome, run.stdout.strip() or run.stderr))


def comparisons(finding: Finding) -> list[Comparison]:
    """The commits between the two nightlies of a boundary."""
    commits = {
        run.torch: run.commit for run in finding.runs if run.commit and is_nightly(run.torch)
    }
    pairs = []
    if finding.introduced:
        pairs.append((finding.introduced.last_good, finding.introduced.first_bad))
    if finding.gone:
        pairs.append((finding.gone.last_bad, finding.gone.first_without))
    return [
        Comparison(a, b, f"https://github.com/pytorch/pytorch/compare/{commits[a]}...{commits[b]}")
        for a, b in pairs
        if a in commits and b in commits
    ]


def changes(finding: Finding) -> list[str]:
    """The repairs; a move to the CPU is always among them."""
    moved = [MOVED_TO_CPU] if finding.moved_to_cpu else []
    return [*(one for one in moved if one not in finding.repairs), *finding.repairs]
