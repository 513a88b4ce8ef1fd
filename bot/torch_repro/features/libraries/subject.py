"""A library as the subject: its releases are searched, and torch is held still and then varied."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from torch_repro.model.axis import TORCH
from torch_repro.model.case import Case, Hints, History, Step
from torch_repro.model.finding import Finding, by_version
from torch_repro.model.library import TIED_TO_TORCH, LibraryAxis, is_outside_search
from torch_repro.search import first_builds, planning
from torch_repro.search.bisection import narrow
from torch_repro.search.concluding import conclude_bug
from torch_repro.search.controls import side_rows
from torch_repro.search.dependencies import (
    is_about_main,
    latest_release,
    reported_release,
    searched_releases,
)
from torch_repro.search.evidence import evidence_of
from torch_repro.search.inquiry import Subject, search_step
from torch_repro.search.known_failure import KnownFailure, SideRun
from torch_repro.search.planning import evidence_by_script, with_failure
from torch_repro.search.runs import run_of

# Further back than this, a release seldom runs on the reporter's torch, and each try is an install.
LINES_BACK = 24


@dataclass(frozen=True)
class UnusedLibrary(Subject):
    """A library was named, but only torch can be searched for this script."""

    name: str

    def completed(
        self, finding: Finding, case: Case, failure: KnownFailure | None, history: History
    ) -> Finding:
        finding = super().completed(finding, case, failure, history)
        note = f"The script does not import {self.name}, so torch's builds were searched instead."
        if self.name in TIED_TO_TORCH:
            note = (
                f"Each release of {self.name} is built for one torch, "
                "so the two were searched together."
            )
        return finding.with_notes(note) if finding.runs else finding


@dataclass(frozen=True)
class LibrarySubject(Subject):
    name: str
    # The hints for the bisection, which name the library's versions and not torch's.
    good: str | None = None
    bad: str | None = None

    def searched(self, case: Case, history: History) -> Case:
        """A latest release that cannot run on the held torch is judged on the newest torch."""
        held, latest = self._on_held_torch(case), latest_release(case, self.name)
        newest = TORCH.resolve("stable", list(case.builds))
        is_free = newest != held.held[TORCH.subject] and (
            case.options.bisect or not case.options.versions
        )
        scripts = evidence_by_script(held, history)[:1] if is_free else []
        if latest and newest and any(latest in one.having("cannot_run") for one in scripts):
            return replace(held, torch_for={latest: newest})
        return held

    def _on_held_torch(self, case: Case) -> Case:
        name, options, releases = self.name, case.options, case.libraries.releases[self.name]
        checkouts = tuple(one for one in case.libraries.sources if not is_outside_search(one))
        axis, listed = LibraryAxis(name, checkouts), searched_releases(releases)
        good = self.good or (
            case.reading.reporter.worked_with.get(name) if options.bisect else None
        )
        good, bad = (one and axis.resolve(one, list(releases)) for one in (good, self.bad))
        named = [reported_release(case, name), good, bad]
        own = [axis.build(one) for one in (*named, case.libraries.preferred.get(name)) if one]
        older = [one for one in axis.line_heads(listed) if own and axis.build(one) < min(own)]
        beyond = older[:-LINES_BACK]
        listed = [one for one in listed if not beyond or axis.build(one) > axis.build(beyond[-1])]
        builds = axis.ordered(filter(None, (*listed, *named, *checkouts)))
        searched = replace(
            case,
            axis=axis,
            held={TORCH.subject: _held_torch(case)},
            builds={one: releases[one].date if one in releases else None for one in builds},
            options=options.but(versions=(), good=good, bad=self.bad),
            hints=Hints(),
        )
        if is_about_main(case, name) and not self.bad:
            home = axis.ordered([*first_builds.home_builds(searched), *checkouts])
            return searched.with_hints(home=tuple(home))
        if not (self.bad or name in case.reading.reporter.packages):
            # A release of the report's own day may be the answer to it.
            before = [
                one for one, day in searched.builds.items() if day and day < (case.created or day)
            ]
            home = axis.ordered([*before[-1:], *first_builds.home_builds(searched)])
            return searched.with_hints(home=tuple(home))
        return searched

    def side_steps(
        self, case: Case, failure: KnownFailure, history: History
    ) -> Iterator[Step | None]:
        if release := _next_that_may_fit(failure):
            probe = failure.case.probe(failure.evidence.candidate, release)
            yield Step("looking for the newest release that fits this torch", [probe])
        first, search = self._on_other_torches(case, failure, history)
        if step := planning.next_step(first, history):
            yield replace(step, purpose="trying another torch")
        if search:
            yield search_step(search, history)
        if wanted := [run.wanted for run in self._side_runs(case, failure, history) if run.wanted]:
            yield Step("trying the checkout", wanted)

    def completed(
        self, finding: Finding, case: Case, failure: KnownFailure | None, history: History
    ) -> Finding:
        branch = next((source.branch for source in case.libraries.sources.values()), None)
        finding = finding.but(library=finding.library and finding.library.but(branch=branch))
        if failure and failure.evidence.runs:
            finding = _with_newer_torch(finding, failure)
            first, search = self._on_other_torches(case, failure, history)
            finding = _with_torchs_part(finding, conclude_bug(search or first, history))
            sides = side_rows(case, self._side_runs(case, failure, history))
            new = (run for run in sides if run not in finding.library_runs)
            finding = finding.but(library_runs=(*finding.library_runs, *new))
        return finding.but(options=case.options.but(good=self.good, bad=self.bad))

    def _on_other_torches(
        self, case: Case, failure: KnownFailure, history: History
    ) -> tuple[Case, Case | None]:
        """Puts one version of the library on a few torches, and on all if torch may matter."""
        lead, evidence, options = failure.case, failure.evidence, case.options
        home = first_builds.home_builds(lead) or [*evidence.runs][-1:]
        # Where the report names no version, the later ones may already have the fix.
        version = failure.failing or home[-1 if self.name in case.reading.reporter.packages else 0]
        held = lead.held[TORCH.subject]
        whole = replace(case, held={self.name: version}, bug=lead.bug).with_hints(home=(held,))
        newest = ("stable",) if options.bisect or not options.versions else ()
        said = first_builds.said_to_work(case) if newest and failure.failing else []
        versions = (held, *options.versions, *newest, *said)
        first = replace(whole, options=options.but(versions=versions, bisect=False))
        seen = with_failure(evidence_by_script(first, history))
        differs = seen and seen.having("passes", "other_failure")
        is_said = said and not evidence.having("passes")
        return first, whole if options.bisect and (differs or is_said) else None

    def _side_runs(self, case: Case, failure: KnownFailure, history: History) -> Iterator[SideRun]:
        # A working tree, and a commit that lacks the latest release, change only their own row.
        for version in filter(is_outside_search, case.libraries.sources):
            yield failure.side_run(history, version)


def _next_that_may_fit(failure: KnownFailure) -> str | None:
    """Bisects for the newest release line that can be installed beside the held torch."""
    case, runs = failure.case, failure.evidence.runs
    heads = case.axis.line_heads(case.builds)
    answers: dict[str, bool | None] = dict.fromkeys(runs)
    answers |= {one: True for one, run in runs.items() if run.attempt.observation}
    unfit = (
        one for one, run in runs.items() if getattr(run.attempt.obstacle, "kind", "") == "library"
    )
    answers |= dict.fromkeys([*unfit, *case.torch_for], False)
    ran = [one for one, fits in answers.items() if fits and not case.axis.build(one).is_nightly]
    later = [one for one in heads if ran and case.axis.build(one) > case.axis.build(ran[-1])]
    found = later and narrow([ran[-1], *later], answers, dict.fromkeys(later, 0))
    return found.next_item if found and found.first_no else None


def _with_newer_torch(finding: Finding, failure: KnownFailure) -> Finding:
    """In a Finding, `runs` has the release's row on the held torch, and the other is beside it."""
    case, history = replace(failure.case, torch_for={}), failure.evidence.history
    held, name = evidence_of(case, history, failure.evidence.candidate), case.axis.subject
    for release, torch in failure.case.torch_for.items():
        moved = [run for run in finding.runs if run.torch == torch]
        if moved and release in held.runs:
            row = run_of(case.device, case.held[TORCH.subject], held.runs[release])
            finding = finding.but(
                runs=(*(row if run in moved else run for run in finding.runs),),
                library_runs=(*finding.library_runs, *moved),
            ).with_notes(f"{name} {release} cannot run on torch {row.torch}, so it ran on {torch}.")
    return finding


def _held_torch(case: Case) -> str:
    home = first_builds.home_builds(case)
    named = (TORCH.resolve(name, list(case.builds)) for name in case.options.versions)
    # A build from source is nearer to the release after it.
    own = home[-1:] if first_builds.reported_version(case) else home[:1]
    if (said := first_builds.said_to_work(case)) and not first_builds.reported_version(case):
        # The release of the report's day may be the very one that worked.
        builds = [*own, *TORCH.line_heads(case.builds)]
        own = [one for one in builds if TORCH.build(one) > TORCH.build(said[0])]
    return next(filter(None, (*named, *own, *reversed(list(case.builds)))))


def _with_torchs_part(finding: Finding, part: Finding) -> Finding:
    library = finding.library
    assert library
    if [any(run.failures for run in one.runs) for one in (finding, part)] == [False, True]:
        # Only another torch shows it, so the verdict is torch's.
        return part.but(
            library=library.but(torch=None), library_runs=(*finding.runs, *part.library_runs)
        )
    if part.script != finding.script:
        return finding
    others = [run for run in part.runs if run.torch != library.torch]
    newer = [run for run in finding.library_runs if run.torch != library.torch and not run.failures]
    if (
        library.gone
        and newer
        and not any(run.failures and run.torch == newer[0].torch for run in others)
    ):
        finding = finding.with_notes("Both changed, and either may have ended the failure.")
    return finding.but(
        runs=by_version((*finding.runs, *others)),
        introduced=part.introduced,
        gone=part.gone,
        untried=part.untried,
        library_runs=(*finding.library_runs, *part.library_runs),
        notes=tuple(dict.fromkeys((*finding.notes, *part.notes))),
    )
