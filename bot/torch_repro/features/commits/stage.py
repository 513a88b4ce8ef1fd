"""The stage that looks for the commit behind each boundary."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import cached_property

from torch_repro.app.context import Context
from torch_repro.builds.git import GitHistory
from torch_repro.builds.library_source import tags_of
from torch_repro.builds.tools import ToolError
from torch_repro.features.commits.clones import PYTORCH, open_history
from torch_repro.features.commits.clues import Clues
from torch_repro.features.commits.of_library import LibraryCommitSearch
from torch_repro.features.commits.of_torch import TorchCommitSearch
from torch_repro.features.commits.runs import CommitRuns
from torch_repro.features.commits.sides import Ends
from torch_repro.features.stage import Result
from torch_repro.model.axis import TORCH_REPOSITORY
from torch_repro.model.finding import CommitRange, Commits, Finding
from torch_repro.model.library import build_words
from torch_repro.model.subject import searched_library, subject_ranges, subject_runs
from torch_repro.reading.named_fixes import named_fixes
from torch_repro.runner.executor import Executor
from torch_repro.runner.probes import needs_of
from torch_repro.runner.provisioner import Provisioner
from torch_repro.search.evidence import weigh
from torch_repro.search.known_failure import CrossCheck, cross_check_of
from torch_repro.search.runs import JudgedRun
from torch_repro.util.cancellation import Cancellation, CancelledError, time_budget
from torch_repro.util.errors import ObstacleError

# The stages after this one get the rest.
SHARE_OF_WHAT_IS_LEFT = 2 / 3


def find_commits(result: Result, context: Context) -> Finding:
    """The verdict took minutes and stands without this, so no error here may cost it."""
    finding, settings, options = result.finding, context.config.commits, result.case.options
    history = settings.history
    library = searched_library(finding)
    commits = Commits(repository=None if library else TORCH_REPOSITORY, history=history)
    own, lookup = Cancellation(), _Lookup(result, context, commits)
    wanted = options.find_commit or (settings.enabled and options.bisect)
    if not (wanted and result.executor and boundaries(finding)) or (library and not history):
        return finding.changed(commits=lookup.commits)
    seconds = (result.deadline - time.monotonic()) * SHARE_OF_WHAT_IS_LEFT
    try:
        with (
            result.executor.provisioner.stopped_by(own) as provisioner,
            time_budget(min(settings.minutes * 60, seconds), own),
            context.progress.task("looking for the commit"),
        ):
            if library:
                lookup.in_library(provisioner, library.name)
            else:
                lookup.in_torch(provisioner)
    except CancelledError:
        lookup.note(stopped="its share of the time budget ran out")
    except (ToolError, ObstacleError) as error:
        lookup.note(stopped=f"the git history could not be had: {error}")
    except Exception as error:
        context.progress.say(f"looking for the commit failed: {error!r}")
        lookup.note(stopped="it met an error, which the log names")
    return finding.changed(commits=lookup.commits)


def boundaries(finding: Finding) -> list[Ends]:
    """The one that the verdict is about comes first."""
    introduced, gone = subject_ranges(finding)
    runs, found = dict(subject_runs(finding)), []
    is_compared = any(run.measurement and run.measurement.ratio for run in runs.values())
    if gone:
        run = runs[gone.first_without]
        other = run.summary if run.outcome == "other_failure" else None
        found.append(Ends("gone", gone.last_bad, gone.first_without, other, is_compared))
    if introduced:
        found.append(
            Ends("introduced", introduced.last_good, introduced.first_bad, None, is_compared)
        )
    return found[::-1] if finding.verdict == "reproduced" else found


class _Lookup:
    """`commits` holds what is known so far."""

    def __init__(self, result: Result, context: Context, commits: Commits) -> None:
        self._result, self._context, self.commits = result, context, commits
        self._note_named_fixes()

    def note(self, **changes: object) -> None:
        self.commits = self.commits.model_copy(update=changes)

    def in_torch(self, provisioner: Provisioner) -> None:
        names = {
            build: [*filter(None, [run.attempt.commit]), f"refs/tags/v{build}"]
            for build, run in self._runs.items()
        }
        # With a library as the subject, the history that was given is the library's.
        given = None if self._context.libraries.has_subject else self._source
        with self._open(given or PYTORCH, names, provisioner) as history:
            for ends, bases in self._located(history, names, "torch"):
                self._search_torch(provisioner, history, ends, bases)

    def in_library(self, provisioner: Provisioner, name: str) -> None:
        sources, script = self._result.case.sources, self._check.repro.script
        names = {
            build: [sources[build].commit] if build in sources else tags_of(name, build)
            for build in self._runs
        }
        assert self._source
        with self._open(self._source, names, provisioner) as history:
            self.note(subject=name, repository=history.github_name())
            self._note_named_fixes()
            for ends, bases in self._located(history, names, name):
                error = self._runs[ends.bad].judgement.summary
                clues = Clues(script, error, named_pulls=self._named(ends))
                executor = Executor(provisioner)
                search = LibraryCommitSearch(self._check, ends, executor, history, bases, clues)
                self._run(search, ends, bases)

    @property
    def _source(self) -> str | None:
        return self._context.config.commits.history

    @cached_property
    def _check(self) -> CrossCheck:
        check = cross_check_of(self._result.case, self._result.history)
        assert check
        return check

    @cached_property
    def _runs(self) -> dict[str, JudgedRun]:
        """Those at the ends of the boundaries."""
        result = self._result
        runs = weigh(result.case, result.history, self._check.candidate).runs
        return {
            build: runs[build]
            for ends in boundaries(result.finding)
            for build in (ends.old, ends.new)
        }

    def _note_named_fixes(self) -> None:
        report, repository = self._result.report, self.commits.repository
        if report and self._result.finding.script:
            self.note(named_in_thread=tuple(named_fixes(report, repository)))

    def _named(self, ends: Ends) -> tuple[int, ...]:
        return self.commits.named_in_thread if ends.direction == "gone" else ()

    def _open(
        self, source: str, names: Mapping[str, Sequence[str]], provisioner: Provisioner
    ) -> AbstractContextManager[GitHistory]:
        needed, store = list(names.values()), provisioner.store
        return open_history(source, needed, store, provisioner.cancellation, provisioner.progress)

    def _located(
        self, history: GitHistory, names: Mapping[str, Sequence[str]], subject: str
    ) -> Iterator[tuple[Ends, dict[str, str]]]:
        """Each boundary whose builds the history holds, with the commits that they came from."""
        found = {
            build: next(filter(None, map(history.source_of, choices)), None)
            for build, choices in names.items()
        }
        bases = {build: sha for build, sha in found.items() if sha}
        for ends in boundaries(self._result.finding):
            if lacking := [one for one in (ends.old, ends.new) if one not in bases]:
                build = build_words(subject, lacking[0])
                self.note(stopped=f"no branch or tag of the git history holds {build}")
            else:
                yield ends, bases

    def _search_torch(
        self, provisioner: Provisioner, history: GitHistory, ends: Ends, bases: dict[str, str]
    ) -> None:
        requests = {}
        for build in (ends.old, ends.new):
            attempt = self._runs[build].attempt
            needs = needs_of(self._result.case, self._check.repro, attempt.python)
            packages = {**dict.fromkeys(attempt.added_packages), **needs.packages}
            requests[build] = provisioner.wanted(build, replace(needs, packages=packages))
        failure, named = self._runs[ends.bad], self._named(ends)
        with closing(CommitRuns(provisioner, history, requests, bases)) as runs:
            error = failure.judgement.summary
            search = TorchCommitSearch(self._check, ends, runs, failure.attempt, error, named)
            self._run(search, ends, bases)

    def _run(
        self, search: TorchCommitSearch | LibraryCommitSearch, ends: Ends, bases: dict[str, str]
    ) -> None:
        span = CommitRange(
            older=ends.old, newer=ends.new, start=bases[ends.old], end=bases[ends.new]
        )
        self.note(ranges=(*self.commits.ranges, span))
        try:
            search.run()
        finally:
            found = search.found()
            self.note(**{ends.direction: found})
        if found and ends.direction == "gone":
            # A proof settles them all, and a suspect says itself that it was named.
            listed = {one.pull for one in (found, *found.other_suspects)}
            left = (one for one in self.commits.named_in_thread if one not in listed)
            self.note(named_in_thread=() if found.proof == "run" else tuple(left))
