"""The stage that looks for the commit behind each boundary."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from functools import cached_property

from torch_repro.builds.clones import PYTORCH, open_history
from torch_repro.builds.git import GitHistory
from torch_repro.builds.library_source import tags_of
from torch_repro.builds.tools import ToolError
from torch_repro.features.commits.clues import Clues
from torch_repro.features.commits.of_library import LibraryCommitSearch
from torch_repro.features.commits.of_torch import TorchCommitSearch
from torch_repro.features.commits.runs import CommitRuns
from torch_repro.features.commits.sides import Ends
from torch_repro.features.stage import OUT_OF_TIME, Result, Stage
from torch_repro.model.axis import TORCH, TORCH_REPOSITORY
from torch_repro.model.finding import Change, CommitRange, Commits, Finding, FindingChanges
from torch_repro.model.library import TIED_TO_TORCH, build_words
from torch_repro.model.subject import searched_library, subject_ranges, subject_runs
from torch_repro.reading.named_fixes import named_fixes
from torch_repro.runner.probes import needs_of
from torch_repro.search.boundaries import main_change
from torch_repro.search.controls import Direction
from torch_repro.search.known_failure import KnownFailure, failure_of_change
from torch_repro.search.runs import JudgedRun
from torch_repro.util.errors import ObstacleError

# The stages after this one get the rest.
SHARE_OF_WHAT_IS_LEFT = 2 / 3


class FindCommits(Stage):
    task = "looking for the commit"
    fields = ("commits", "changes")

    def is_wanted(self, result: Result) -> object:
        # Even without a search, the Finding tells of the history, and of fixes that replies name.
        return True

    def seconds(self, result: Result) -> float:
        return min(self.config.commits.minutes * 60, result.seconds_left * SHARE_OF_WHAT_IS_LEFT)

    def run(self, result: Result) -> Iterator[FindingChanges]:
        finding, settings = result.finding, self.config.commits
        library, options = searched_library(finding), finding.options
        lookup = _Lookup(
            result,
            Commits(repository=None if library else TORCH_REPOSITORY, history=settings.history),
        )
        wanted = options.find_commit or (settings.enabled and options.bisect)
        try:
            if wanted and lookup.boundaries and (settings.history or not library):
                with self.progress.task(self.task):
                    lookup.in_library(library.name) if library else lookup.in_torch()
        except (ToolError, ObstacleError) as error:
            lookup.note(stopped=f"the git history could not be had: {error}")
        finally:
            yield {"commits": lookup.commits, "changes": lookup.changes}

    def stopped(self, finding: Finding, reason: str) -> Finding:
        reason = f"its share of {reason}" if reason == OUT_OF_TIME else reason
        return finding.changed(commits=finding.commits.but(stopped=reason))


def ends_of_failure(finding: Finding) -> list[Ends]:
    """The one that the verdict is about comes first."""
    introduced, gone = subject_ranges(finding)
    runs, found = dict(subject_runs(finding)), []
    is_compared = any(run.measurement and run.measurement.ratio for run in runs.values())
    if gone:
        run = runs[gone.first_without]
        other = run.summary if run.outcome == "other_failure" else None
        found.append(
            Ends(
                "gone",
                gone.last_bad,
                gone.first_without,
                other,
                is_compared,
                runs[gone.last_bad].reworded,
            )
        )
    if introduced:
        found.append(
            Ends(
                "introduced",
                introduced.last_good,
                introduced.first_bad,
                None,
                is_compared,
                runs[introduced.first_bad].reworded,
            )
        )
    return found[::-1] if finding.verdict == "reproduced" else found


@dataclass(frozen=True)
class _Boundary:
    ends: Ends
    failure: KnownFailure
    # None for an end of the reported failure.
    change: Change | None = None

    def run(self, build: str) -> JudgedRun:
        return self.failure.evidence.runs[build]


def _boundaries(result: Result) -> Iterator[_Boundary]:
    if (failure := result.failure) is None:
        return
    own = ends_of_failure(result.finding) if failure.failing else []
    # A library's release that needs a newer torch has no commits that run on the held one.
    yield from (_Boundary(ends, failure) for ends in own if ends.new not in failure.case.torch_for)
    pair = None if failure.failing else main_change(failure.evidence)
    for change in result.finding.changes:
        # The side with the error gives the clues.
        direction: Direction = "gone" if change.behaviour_after.kind == "finishes" else "introduced"
        ends = Ends(direction, change.before, change.after)
        is_main = pair and pair.after == change.after and not change.due_to
        if is_main and (side := failure_of_change(failure.evidence, ends.bad, ends.good)):
            yield _Boundary(ends, side, change)


class _Lookup:
    """`commits` and `changes` hold what is known so far."""

    def __init__(self, result: Result, commits: Commits) -> None:
        self._result, self.commits, self.changes = result, commits, result.finding.changes
        self.boundaries = list(_boundaries(result))
        self._note_named_fixes()

    def note(self, **changes: object) -> None:
        self.commits = self.commits.model_copy(update=changes)

    def in_torch(self) -> None:
        names = {
            build: [*filter(None, [run.attempt.commit]), f"refs/tags/v{build}"]
            for build, run in self._runs.items()
        }
        # With a library as the subject, the history that was given is the library's.
        is_torchs = self._result.finding.options.package in (None, TORCH.subject, *TIED_TO_TORCH)
        with self._open((is_torchs and self.commits.history) or PYTORCH, names) as history:
            for boundary, bases in self._located(history, names, "torch"):
                self._search_torch(history, boundary, bases)

    def in_library(self, name: str) -> None:
        known, executor = self._result.runnable()
        sources, script = known.case.libraries.sources, known.repro.script
        names = {
            build: [sources[build].commit] if build in sources else tags_of(name, build)
            for build in self._runs
        }
        assert self.commits.history
        with self._open(self.commits.history, names) as history:
            self.note(subject=name, repository=history.github_name())
            self._note_named_fixes()
            for boundary, bases in self._located(history, names, name):
                ends = boundary.ends
                error = boundary.run(ends.bad).judgement.summary
                clues = Clues(script, error, named_pulls=self._named(ends))
                search = LibraryCommitSearch(
                    boundary.failure, ends, executor, history, bases, clues
                )
                self._run(search, boundary, bases)

    @cached_property
    def _runs(self) -> dict[str, JudgedRun]:
        """Those at the ends of the boundaries."""
        return {
            build: one.run(build)
            for one in self.boundaries
            for build in (one.ends.old, one.ends.new)
        }

    def _note_named_fixes(self) -> None:
        report, repository = self._result.report, self.commits.repository
        if self._result.finding.script:
            self.note(named_in_thread=tuple(named_fixes(report, repository)))

    def _named(self, ends: Ends) -> tuple[int, ...]:
        return self.commits.named_in_thread if ends.direction == "gone" else ()

    def _open(
        self, source: str, names: Mapping[str, Sequence[str]]
    ) -> AbstractContextManager[GitHistory]:
        provisioner = self._result.runnable()[1].provisioner
        needed, store = list(names.values()), provisioner.store
        return open_history(source, needed, store, provisioner.cancellation, provisioner.progress)

    def _located(
        self, history: GitHistory, names: Mapping[str, Sequence[str]], subject: str
    ) -> Iterator[tuple[_Boundary, dict[str, str]]]:
        """Each boundary whose builds the history holds, with the commits that they came from."""
        found = {
            build: next(filter(None, map(history.source_of, choices)), None)
            for build, choices in names.items()
        }
        bases = {build: sha for build, sha in found.items() if sha}
        for boundary in self.boundaries:
            ends = boundary.ends
            if lacking := [one for one in (ends.old, ends.new) if one not in bases]:
                build = build_words(subject, lacking[0])
                self.note(stopped=f"no branch or tag of the git history holds {build}")
            else:
                yield boundary, bases

    def _search_torch(
        self, history: GitHistory, boundary: _Boundary, bases: dict[str, str]
    ) -> None:
        ends, known, executor = boundary.ends, boundary.failure, self._result.runnable()[1]
        provisioner, requests = executor.provisioner, {}
        for build in (ends.old, ends.new):
            attempt = self._runs[build].attempt
            needs = needs_of(known.case, known.repro, attempt.python)
            packages = {**dict.fromkeys(attempt.added_packages), **needs.packages}
            requests[build] = provisioner.wanted(build, replace(needs, packages=packages))
        failure, named = boundary.run(ends.bad), self._named(ends)
        with closing(CommitRuns(provisioner, history, requests, bases)) as runs:
            error = failure.judgement.summary
            search = TorchCommitSearch(known, ends, runs, failure.attempt, error, named)
            self._run(search, boundary, bases)

    def _run(
        self,
        search: TorchCommitSearch | LibraryCommitSearch,
        boundary: _Boundary,
        bases: dict[str, str],
    ) -> None:
        ends, change = boundary.ends, boundary.change
        span = CommitRange(
            older=ends.old, newer=ends.new, start=bases[ends.old], end=bases[ends.new]
        )
        self.note(ranges=(*self.commits.ranges, span))
        try:
            search.run()
        finally:
            found = search.found()
            self.changes = tuple(
                one.but(commit=found) if one is change else one for one in self.changes
            )
            self.note(**({} if change else {ends.direction: found}))
        if found and ends.direction == "gone" and not change:
            # A proof settles them all, and a suspect says itself that it was named.
            listed = {one.pull for one in (found, *found.other_suspects)}
            left = (one for one in self.commits.named_in_thread if one not in listed)
            self.note(named_in_thread=() if found.proof == "run" else tuple(left))
