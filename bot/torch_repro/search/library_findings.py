"""Makes the Finding of a whole inquiry, and credits each range to what the runs show changed."""

from collections.abc import Iterable, Iterator

from packaging.version import Version

from torch_repro.model.axis import TORCH
from torch_repro.model.case import Case, History
from torch_repro.model.finding import Finding, Gone, Introduced, Library, Obstacle, Run, by_version
from torch_repro.model.library import TIED_TO_TORCH, build_words
from torch_repro.model.subject import searched_library, subject_runs
from torch_repro.search.bugs import combine, leading
from torch_repro.search.concluding import conclude_bug, run_of
from torch_repro.search.first_builds import home_builds
from torch_repro.search.libraries import TorchCheck, checkout_runs, latest_run, torch_check
from torch_repro.search.library_builds import (
    as_version,
    is_about_main,
    latest_release,
    reported_release,
    searched_case,
)
from torch_repro.search.side_runs import Control, SideRun, controls_of
from torch_repro.search.unseen_errors import unless_unseen


def conclude(case: Case, history: History) -> Finding:
    cases = searched_case(case).for_each_bug()
    findings = [_as_reported(one, _controlled(one, history)) for one in cases]
    finding = unless_unseen(combine(findings, case.reading.claims), case, history)
    lead = cases[leading(findings)]
    if check := torch_check(case, lead, history):
        finding = _with_torchs_part(finding, check, history)
    if (latest := latest_run(case, lead, history)) and latest.run:
        finding = _with_latest(finding, lead, latest)
    outside = _runs(lead, checkout_runs(lead, history))
    finding = _changed(finding, library_runs=(*finding.library_runs, *outside))
    if (name := case.options.package) and case.repros and case.subject is None:
        finding = finding.with_notes(*_why_torch_was_searched(finding, name))
    return _changed(finding, options=case.options)


def _changed(finding: Finding, **update: object) -> Finding:
    return finding.model_copy(update=update)


def _runs(case: Case, sides: Iterable[SideRun]) -> Iterator[Run]:
    return (run_of(case.device, side.first.version, side.run) for side in sides if side.run)


def _controlled(case: Case, history: History) -> Finding:
    finding = conclude_bug(case, history)
    if case.axis != TORCH and finding.library:
        name = case.axis.subject
        update = {"reported": reported_release(case, name), "latest": latest_release(case, name)}
        update["branch"] = next((source.branch for source in case.sources.values()), None)
        finding = _changed(finding, library=finding.library.model_copy(update=update))
    for control in controls_of(case, history) if any(r.libraries for r in finding.runs) else ():
        if getattr(searched_library(finding) or finding, control.range):
            ran = [run for run in _runs(case, control.runs) if run.outcome != "cannot_run"]
            finding = _changed(finding, library_runs=(*finding.library_runs, *ran))
            finding = _credited(finding, case.axis.subject, control)
    return finding


def _credited(finding: Finding, subject: str, control: Control) -> Finding:
    order = -1 if control.range == "introduced" else 1
    moves = " and ".join(
        f"{name} went from {' to '.join(pair[::order])}" for name, pair in control.moved.items()
    )
    ends = (build_words(subject, end) for end in (control.bad, control.other)[::order])
    where = f"Between {' and '.join(ends)}, {moves} too."
    if control.cause == "build":
        return finding.with_notes(f"{where} A control run shows that this does not matter.")
    if control.cause == "unknown":
        return finding.with_notes(f"{where} Both changed, and no run could tell which matters.")
    finding = finding.with_notes(
        f"{where} A control run shows that this makes the difference, and not {subject}."
    )
    if library := searched_library(finding):
        # Its own releases then fixed nothing.
        verdict = (
            "inconclusive"
            if finding.verdict in ("fixed", "changed") and order > 0
            else finding.verdict
        )
        return _changed(
            finding, library=library.model_copy(update={control.range: None}), verdict=verdict
        )
    finding = _changed(finding, **{control.range: None})
    (name, (bad, other)), *more = control.moved.items()
    library = finding.library or Library(name=name)
    if more or library.name != name:
        return finding
    return _changed(finding, library=_with_range(library, bad, other))


def _with_range(library: Library, bad: str, other: str) -> Library:
    update: dict[str, object] = {"gone": Gone(last_bad=bad, first_without=other)}
    if Version(other) < Version(bad):
        update = {"introduced": Introduced(last_good=other, first_bad=bad)}
    return library.model_copy(update=update)


def _with_torchs_part(finding: Finding, check: TorchCheck, history: History) -> Finding:
    part, library = _controlled(check.search or check.first, history), finding.library
    assert library
    is_seen = (any(run.failures for run in one.runs) for one in (finding, part))
    if tuple(is_seen) == (False, True):
        # Only another torch shows it, so the verdict is torch's.
        library = library.model_copy(update={"torch": None})
        return _changed(part, library=library, library_runs=(*finding.runs, *part.library_runs))
    if part.script != finding.script:
        return finding
    others = [run for run in part.runs if run.torch != library.torch]
    return _changed(
        finding,
        runs=by_version((*finding.runs, *others)),
        introduced=part.introduced,
        gone=part.gone,
        untried=part.untried,
        library_runs=(*finding.library_runs, *part.library_runs),
        notes=tuple(dict.fromkeys((*finding.notes, *part.notes))),
    )


def _with_latest(finding: Finding, case: Case, latest: SideRun) -> Finding:
    (run,) = _runs(case, [latest])
    if run not in finding.library_runs:
        finding = _changed(finding, library_runs=(*finding.library_runs, run))
    ((name, version),) = latest.first.others
    library = finding.library or Library(name=name)
    if searched_library(finding) or library.name != name:
        return finding
    library = library.model_copy(
        update={"latest": version, "reported": reported_release(case, name)}
    )
    before = next(one for one in finding.runs if one.torch == run.torch)
    if (before.outcome, run.outcome) == ("same_failure", "passes") and not library.gone:
        library = _with_range(library, before.libraries[name], version)
    return _changed(finding, library=library)


def _as_reported(case: Case, finding: Finding) -> Finding:
    """Says where the reporter's versions were not the ones run. A pass there rules nothing out."""
    home, notes, is_doubted = home_builds(case) if finding.runs else [], [], False
    for name, written in case.reading.reporter.packages.items():
        if name in TIED_TO_TORCH or name not in finding.packages:
            continue
        own = reported_release(case, name) or written
        if name == case.axis.subject:
            reason = _why_not_run(case, finding, name, own)
            unseen = not any(run.failures for run in finding.runs)
            if reason and unseen and as_version(own) and not is_about_main(case, name):
                obstacle = Obstacle(kind="library", subject=reason)
                return _changed(finding, verdict="cannot_run", obstacle=obstacle, question=None)
            notes += [f"The reporter's version was not run: {reason}."] if reason else []
            is_doubted |= bool(reason)
            continue
        others = {
            build: run.libraries[name]
            for build, run in subject_runs(finding)
            if name in run.libraries and as_version(run.libraries[name]) != as_version(own)
        }
        if others:
            builds = ", ".join(build_words(case.axis.subject, build) for build in others)
            notes.append(
                f"The report's {name} {written} could not be installed with {builds}, so "
                f"{', '.join(dict.fromkeys(others.values()))} was used."
            )
            is_doubted |= not others.keys().isdisjoint(home)
    if is_doubted and finding.verdict == "not_reproduced":
        finding = _changed(finding, verdict="inconclusive", question="version")
    return finding.with_notes(*notes)


def _why_not_run(case: Case, finding: Finding, name: str, own: str) -> str | None:
    runs = dict(subject_runs(finding))
    if own in runs:
        obstacle = runs[own].obstacle
        return obstacle.subject if obstacle and obstacle.kind == "library" else None
    if is_about_main(case, name):
        ran = any(runs[one].outcome != "cannot_run" for one in case.sources if one in runs)
        return None if ran else f"the report is about the main branch of {name}"
    return None if own in case.builds else f"{name} {own} is not among the releases that may run"


def _why_torch_was_searched(finding: Finding, name: str) -> list[str]:
    if not finding.runs or name == TORCH.subject:
        return []
    if name in TIED_TO_TORCH:
        return [
            f"Each release of {name} is built for one torch, so the two were searched together."
        ]
    return [f"The script does not import {name}, so torch's builds were searched instead."]
