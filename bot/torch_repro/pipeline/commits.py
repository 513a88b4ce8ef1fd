"""The stage that looks for the commit behind each boundary."""

import re
import time
from contextlib import closing
from dataclasses import replace

from torch_repro.builds.clones import PYTORCH, open_history, without_password
from torch_repro.builds.history import GitHistory
from torch_repro.builds.tools import ToolError
from torch_repro.cancellation import Cancellation, CancelledError, time_budget
from torch_repro.driver.commit_runs import CommitRuns
from torch_repro.driver.commit_search import TorchCommitSearch
from torch_repro.driver.probes import needs_of
from torch_repro.driver.provisioner import Provisioner
from torch_repro.errors import ObstacleError
from torch_repro.finding import CommitRange, Commits, Finding
from torch_repro.inquiry.commits.sides import Ends
from torch_repro.inquiry.commits.thread import named_fixes
from torch_repro.inquiry.cross_checks import cross_check_of
from torch_repro.inquiry.evidence import weigh
from torch_repro.pipeline.context import Context
from torch_repro.pipeline.result import Result
from torch_repro.subject import subject_ranges, subject_runs

REPOSITORY = "pytorch/pytorch"
HOME = re.compile(r"([\w.-]+/[\w.-]+)(?:#|/issues/)[0-9]+")
# The stages after this one get the rest.
SHARE_OF_WHAT_IS_LEFT = 2 / 3


def find_commits(result: Result, context: Context) -> Finding:
    """The verdict took minutes and stands without this, so no error here may cost it."""
    finding, settings, options = result.finding, context.config.commits, result.case.options
    history = settings.history and without_password(settings.history)
    commits = Commits(repository=REPOSITORY, history=history)
    commits = commits.model_copy(update={"named_in_thread": _named_fixes(result, commits)})
    wanted = options.find_commit or (settings.enabled and options.bisect)
    # One run of a commit says too little about a time.
    if not (wanted and result.executor and boundaries(finding)) or finding.symptom == "slowdown":
        return finding.changed(commits=commits)
    seconds = (result.deadline - time.monotonic()) * SHARE_OF_WHAT_IS_LEFT
    own, lookup = Cancellation(), _Lookup(result, context, commits)
    try:
        with (
            result.executor.provisioner.stopped_by(own) as provisioner,
            time_budget(min(settings.minutes * 60, seconds), own),
            context.progress.task("looking for the commit"),
        ):
            lookup.in_torch(provisioner)
    except CancelledError:
        lookup.note(stopped="its share of the time budget ran out")
    except (ToolError, ObstacleError) as error:
        lookup.note(stopped=f"the git history could not be had: {error}")
    except Exception as error:
        context.progress.say(f"looking for the commit failed: {error!r}")
        lookup.note(stopped="it met an error, which the log names")
    return finding.changed(commits=lookup.commits)


def _named_fixes(result: Result, commits: Commits) -> tuple[int, ...]:
    if not (result.report and result.finding.script):
        return ()
    home = HOME.search(result.report.source)
    at_home = not home or (commits.repository or "").lower() in ("", home[1].lower())
    replies = (reply.body for reply in result.report.replies)
    return tuple(named_fixes(replies, commits.repository, at_home=at_home))


def boundaries(finding: Finding) -> list[Ends]:
    """What fixed a failure matters more than what brought it, so that comes first."""
    introduced, gone = subject_ranges(finding)
    found = []
    if gone:
        run = next(run for name, run in subject_runs(finding)[::-1] if name == gone.first_without)
        other = run.summary if run.outcome == "other_failure" else None
        found.append(Ends("gone", gone.last_bad, gone.first_without, other))
    if introduced:
        found.append(Ends("introduced", introduced.last_good, introduced.first_bad))
    return found[::-1] if finding.verdict == "reproduced" else found


class _Lookup:
    """`commits` holds what is known so far."""

    def __init__(self, result: Result, context: Context, commits: Commits) -> None:
        self._result, self._context, self.commits = result, context, commits
        check = cross_check_of(result.case, result.history)
        assert check
        self._check, self._boundaries = check, boundaries(result.finding)
        self._runs = weigh(result.case, result.history, check.candidate).runs

    def note(self, **changes: object) -> None:
        self.commits = self.commits.model_copy(update=changes)

    def in_torch(self, provisioner: Provisioner) -> None:
        builds = {build for ends in self._boundaries for build in (ends.old, ends.new)}
        names = {one: self._runs[one].attempt.commit or f"refs/tags/v{one}" for one in builds}
        source = self._context.config.commits.history or PYTORCH
        store, progress = provisioner.store, provisioner.progress
        needed = list(names.values())
        with open_history(source, needed, store, provisioner.cancellation, progress) as history:
            bases = {}
            for build, name in names.items():
                if sha := history.source_of(name) or history.source_of(f"refs/tags/v{build}"):
                    bases[build] = sha
            for ends in self._boundaries:
                if lacking := [one for one in (ends.old, ends.new) if one not in bases]:
                    self.note(stopped=f"no branch of the git history holds torch {lacking[0]}")
                else:
                    self._search_torch(provisioner, history, ends, bases)

    def _search_torch(
        self, provisioner: Provisioner, history: GitHistory, ends: Ends, bases: dict[str, str]
    ) -> None:
        requests = {}
        for build in (ends.old, ends.new):
            attempt = self._runs[build].attempt
            needs = needs_of(self._result.case, self._check.repro, attempt.python)
            packages = {**dict.fromkeys(attempt.added_packages), **needs.packages}
            requests[build] = provisioner.wanted(build, replace(needs, packages=packages))
        failure = self._runs[ends.bad]
        named = self.commits.named_in_thread if ends.direction == "gone" else ()
        with closing(CommitRuns(provisioner, history, requests, bases)) as runs:
            error = failure.judgement.summary
            search = TorchCommitSearch(self._check, ends, runs, failure.attempt, error, named)
            self._run(search, ends, bases)

    def _run(self, search: TorchCommitSearch, ends: Ends, bases: dict[str, str]) -> None:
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
