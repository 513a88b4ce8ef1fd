"""The stage that looks for workarounds in the catalogues, the replies and the compile options."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from torch_repro.app.context import Context
from torch_repro.checks.judge import spec_for
from torch_repro.checks.model import Judgement
from torch_repro.features.stage import Result
from torch_repro.features.workarounds import compile_options
from torch_repro.features.workarounds.catalogue import Entry
from torch_repro.features.workarounds.compile_options import stage_of
from torch_repro.features.workarounds.matching import Check, entry_workaround, matches
from torch_repro.features.workarounds.releases import release_workarounds
from torch_repro.features.workarounds.replies import Remedy, remedies_of, reply_workaround
from torch_repro.features.workarounds.shown_failure import (
    ShownFailure,
    most_relevant,
    shown_failure,
)
from torch_repro.model.finding import Finding, FindingChanges
from torch_repro.model.reading import Repro
from torch_repro.runner.executor import Executor
from torch_repro.runner.forks import ForkSession, can_fork
from torch_repro.runner.probes import needs_for, needs_of
from torch_repro.search.evidence import MOST
from torch_repro.util.cancellation import CancelledError

OUT_OF_TIME = "The time budget ran out before all workarounds were tried."
NOT_ALL_TRIED = "Not all workarounds could be tried; the log says why."

# A reader tries no more than this many of a kind, and each costs runs.
MOST_ENTRIES = MOST_REPLIES = 3


def find_workarounds(result: Result, context: Context) -> Finding:
    """The verdict took minutes and stands without this, so no error here may cost it."""
    config = context.config
    if not (config.workarounds.enabled and result.report):
        return result.finding
    try:
        gpu = result.case.device == "cuda"
        remedies = remedies_of(result.report, gpu=gpu, extra_packages=result.case.extra_packages)
        return with_workarounds(result, context.catalogue, remedies)
    except Exception as error:
        context.progress.say(f"looking for workarounds failed: {error!r}")
        return result.finding


def with_workarounds(
    result: Result, entries: Sequence[Entry], remedies: Sequence[Remedy]
) -> Finding:
    """What is known when the time budget runs out, or a sandbox breaks, is kept."""
    finding, executor = result.finding, result.executor
    failure = shown_failure(result.case, result.history, finding)
    if executor is None or failure is None:
        return finding
    search = WorkaroundSearch(failure, finding, executor, entries, remedies)
    try:
        search.run()
    except CancelledError:
        finding = finding.with_notes(OUT_OF_TIME)
    except Exception as error:
        executor.progress.say(f"trying workarounds failed: {error!r}")
        finding = finding.with_notes(NOT_ALL_TRIED)
    return finding.changed(**search.found())


class WorkaroundSearch:
    def __init__(
        self,
        failure: ShownFailure,
        finding: Finding,
        executor: Executor,
        entries: Sequence[Entry],
        remedies: Sequence[Remedy],
    ) -> None:
        self._failure, self._finding = failure, finding
        self._progress = executor.progress
        self._session = ForkSession(executor)
        self._entries = [
            (match.entry, most_relevant(match.builds, failure.case, finding))
            for match in matches(entries, finding)[:MOST_ENTRIES]
        ]
        others = [one for one in remedies if one.code.strip() not in failure.repro.script]
        self._remedies = sorted(others, key=lambda one: one.repro is None)[:MOST_REPLIES]
        self._checks: dict[str, Check] = {}
        self._tried: dict[compile_options.CompileOption, Judgement] = {}
        self._replies: dict[str, Judgement] = {}

    def run(self) -> None:
        with closing(self._session):
            self._check_entries()
            self._try_options()
            self._try_replies()

    def found(self) -> FindingChanges:
        failure, version = self._failure, self._failure.version
        offers = [
            *(entry_workaround(one, on, self._checks.get(one.name)) for one, on in self._entries),
            *release_workarounds(self._finding),
            *compile_options.option_workarounds(failure, self._tried),
            *(reply_workaround(r, version, self._replies.get(r.code)) for r in self._remedies),
        ]
        workarounds = sorted(filter(None, offers), key=lambda one: not one.verified)
        return {"workarounds": tuple(workarounds), "layer": stage_of(failure, self._tried)}

    def _check_entries(self) -> None:
        case, own = self._failure.case, self._failure.repro
        for entry, version in self._entries:
            needs = needs_of(case, entry.repro(entry.workaround))
            # The same Python as the report's script had.
            needs = replace(needs, compiles=needs.compiles or own.compiles)
            with self._progress.task(f"checking the workaround {entry.name} on {version}"):
                self._checks[entry.name] = self._session.check(entry, version, needs)

    def _try_options(self) -> None:
        failure = self._failure
        fork = compile_options.next_option(failure, {}) is not None and self._fails_when_forked()
        while option := compile_options.next_option(failure, self._tried):
            changed = compile_options.with_option(failure.repro, option)
            with self._progress.task(
                f"trying on {failure.version}: {compile_options.TITLES[option]}"
            ):
                self._tried[option] = self._try(changed, fork=fork, comparable=True)

    def _fails_when_forked(self) -> bool:
        """Otherwise forking, and not the option, may be what makes the script pass."""
        failure = self._failure
        spec = spec_for(failure.repro, failure.case.claim, failure.probe)
        if failure.passes_needed > 1 or failure.shown.symptom == "hang" or not can_fork(spec):
            return False
        with self._progress.task(f"running the script forked on {failure.version}"):
            return self._try(failure.repro, fork=True, comparable=True).outcome == "same_failure"

    def _try_replies(self) -> None:
        can_tell = self._failure.confirmed and self._failure.passes_needed <= MOST
        for remedy in self._remedies if can_tell else ():
            if remedy.repro:
                with self._progress.task(f"trying code from a reply on {self._failure.version}"):
                    result = self._try(remedy.repro, fork=False, comparable=False)
                self._replies[remedy.code] = result

    def _try(self, repro: Repro, *, fork: bool, comparable: bool) -> Judgement:
        """The first attempt that does not pass, or else the last."""
        failure, case = self._failure, self._failure.case
        for repeat in range(failure.passes_needed):
            spec = spec_for(repro, case.claim, replace(failure.probe, repeat=repeat))
            needs = needs_for(case, failure.probe, repro)
            attempt = self._session.attempt(failure.version, needs, spec, repeat, fork=fork)
            judgement = failure.judge(repro, attempt, comparable=comparable)
            if judgement.outcome != "passes":
                break
        return judgement
