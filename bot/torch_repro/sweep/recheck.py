"""Decides what a sweep runs again for a report that it has seen before. Pure."""

from collections.abc import Collection
from itertools import filterfalse

from torch_repro.model.axis import is_nightly
from torch_repro.model.case import Case, History, Probe
from torch_repro.model.finding import Finding, by_version
from torch_repro.model.library import is_checkout, is_working_tree
from torch_repro.model.subject import searched_library, subject_ranges, subject_runs
from torch_repro.search.inquiry import Inquiry
from torch_repro.sweep.stored import Record

# Obstacles of the moment: a full disk, an index that is down, an engine that restarts.
TRANSIENT_OBSTACLES = ("install", "sandbox")


def is_due(record: Record, newest: Collection[str]) -> bool:
    """Tells whether there is anything to run for an unchanged report."""
    if not (record.finished and record.finding):
        return True
    obstacles = (run.obstacle.kind for run in record.finding.runs if run.obstacle)
    return any(kind in TRANSIENT_OBSTACLES for kind in obstacles) or bool(
        unchecked_builds(record, newest)
    )


def unchecked_builds(record: Record, newest: Collection[str]) -> list[str]:
    """Lists the builds to recheck the report on."""
    watched = record.watched and record.state == "open"
    return [version for version in newest if watched and version not in record.checked]


def to_retry(history: History) -> list[Probe]:
    """Lists the attempts to make again."""
    obstacles = {probe: attempt.obstacle for probe, attempt in history.items()}
    return [probe for probe, one in obstacles.items() if one and one.kind in TRANSIENT_OBSTACLES]


def has_local_changes(record: Record, newest: Collection[str]) -> bool:
    """Tells whether a library's working tree is or was run. A patch settles nothing for good."""
    runs = (*record.finding.runs, *record.finding.library_runs) if record.finding else ()
    versions = (version for run in runs for version in run.libraries.values())
    return any(map(is_working_tree, (*newest, *versions)))


def on_changed_trees(case: Case, history: History) -> list[Probe]:
    """Those on checkouts that are gone. A commit stays if it was repeated, as a range's end is."""
    builds = {build for probe in history for _, build in probe.others if is_checkout(build)}
    repeated = {build for probe in history if probe.repeat for _, build in probe.others}
    kept = {*case.libraries.sources, *filterfalse(is_working_tree, repeated)}
    gone = builds - kept
    return [probe for probe in history if any(build in gone for _, build in probe.others)]


def next_probes(inquiry: Inquiry, history: History, rechecking: Collection[str]) -> list[Probe]:
    """A recheck keeps to its builds for as long as the report still reproduces."""
    step = inquiry.next_step(history)
    probes = step.probes if step else []
    if not (rechecking and probes):
        return probes
    own = [probe for probe in probes if not _builds(probe).isdisjoint(rechecking)]
    return own if own or inquiry.finding(history).verdict == "reproduced" else probes


def seconds_spent(record: Record, history: History) -> float:
    """Each recheck has a time budget of its own."""
    earlier: set[str] = set()
    for run in record.finding.runs if record.finding else ():
        earlier |= {run.torch, *map(" ".join, run.libraries.items())}
    made = (attempt for probe, attempt in history.items() if not _builds(probe) <= earlier)
    return sum(attempt.observation.seconds for attempt in made if attempt.observation)


def outdated(record: Record, finding: Finding, history: History) -> list[Probe]:
    """Lists the last recheck's attempts once a later nightly fails too, or they would pile up."""
    failing = [build for build, run in subject_runs(finding) if run.outcome == "same_failure"]
    ranges = (end for ends in subject_ranges(finding) for end in ends or ())
    needed = {*record.home, *failing[-1:], *(version for _, version in ranges)}
    if finding.verdict != "reproduced":
        return []
    library = searched_library(finding)
    prefix = f"{library.name} " if library else ""
    stale = {prefix + one for one in failing if is_nightly(one) and one not in needed}
    return [probe for probe in history if _builds(probe) & stale & {*record.checked}]


def _builds(probe: Probe) -> set[str]:
    """Names the probe's builds as `Record.checked` does."""
    against = [" ".join((*dict(probe.others), probe.against))] if probe.against else []
    return {probe.version, *map(" ".join, probe.others), *against}


def carried_over(last: Finding | None, finding: Finding, fields: Collection[str]) -> Finding | None:
    """Adds the `fields` that the stages filled in the last Finding, if they still apply."""
    same = ("verdict", "script", "introduced", "gone", "library")
    if last is None or any(getattr(last, name) != getattr(finding, name) for name in same):
        return None
    # A release that has come out between two builds does not undo what was found of them.
    old, new = ([one.but(commit=None, untried=0) for one in it.changes] for it in (last, finding))
    if old != new:
        return None
    pairs = zip(last.changes, finding.changes, strict=True)
    changes = tuple(one.but(commit=known.commit) for known, one in pairs)
    devices = {run.device for run in finding.runs}
    runs = (*(run for run in last.runs if run.device not in devices), *finding.runs)
    kept = {name: getattr(last, name) for name in fields} | {"changes": changes}
    return finding.but(**kept).changed(runs=by_version(runs))


def finished(
    record: Record, finding: Finding, newest: Collection[str], *, cut_short: bool = False
) -> Record:
    """`cut_short` means that the time budget ended it, so a pass may be unconfirmed."""
    settled = finding.verdict in ("fixed", "changed") and not cut_short
    return record.but(
        finding=finding,
        finished=True,
        error=None,
        checked=tuple(newest),
        watched=finding.verdict == "reproduced" or (record.watched and not settled),
        news=settled and (record.watched or record.news),
    )
