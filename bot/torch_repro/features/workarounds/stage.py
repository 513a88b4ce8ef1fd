"""The stage that looks for workarounds in the catalogues, the replies and the compile options."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from torch_repro.checks.judgement import Judgement
from torch_repro.features.stage import Result, Setup, Stage
from torch_repro.features.workarounds import compile_options
from torch_repro.features.workarounds.catalogue import Entry, load_catalogue
from torch_repro.features.workarounds.matching import (
    EntryRuns,
    entry_workaround,
    matches,
    run_entry,
)
from torch_repro.features.workarounds.releases import release_workarounds
from torch_repro.features.workarounds.replies import remedies_of, reply_workaround
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Probe
from torch_repro.model.finding import FindingChanges
from torch_repro.model.reading import Repro
from torch_repro.runner.probes import make_attempt, needs_of
from torch_repro.search.first_builds import home_builds
from torch_repro.search.known_failure import Variant

# A reader tries no more than this many of a kind, and each costs runs.
MOST_ENTRIES = MOST_REPLIES = 3


class Workarounds(Stage):
    task = "trying workarounds"
    fields = ("workarounds", "layer")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._catalogue = load_catalogue(self.config) if self.config.workarounds.enabled else []

    def is_wanted(self, result: Result) -> object:
        return self.config.workarounds.enabled and result.is_shown

    def run(self, result: Result) -> Iterator[FindingChanges]:
        search = _Search(result, self._catalogue)
        try:
            search.check_entries()
            search.try_options()
            search.try_replies()
        finally:
            yield search.found()


class _Search:
    def __init__(self, result: Result, catalogue: Sequence[Entry]) -> None:
        failure, self._executor = result.runnable()
        case, self._result, self._task = failure.case, result, self._executor.progress.task
        self._failure = replace(
            failure, failing=self._most_relevant(failure.evidence.having("same_failure"))
        )
        self._version = self._failure.probe().version
        found = matches(catalogue, result.finding)[:MOST_ENTRIES]
        self._entries = [(match.entry, self._most_relevant(match.builds)) for match in found]
        remedies = remedies_of(
            result.report, gpu=case.device == "cuda", extra_packages=case.libraries.allowed
        )
        others = [one for one in remedies if one.code.strip() not in failure.repro.script]
        self._remedies = sorted(others, key=lambda one: one.repro is None)[:MOST_REPLIES]
        self._checks: dict[str, EntryRuns] = {}
        self._tried: dict[compile_options.CompileOption, Judgement] = {}
        self._replies: dict[str, Judgement] = {}

    def found(self) -> FindingChanges:
        offers = [
            *(entry_workaround(one, on, self._checks.get(one.name)) for one, on in self._entries),
            *release_workarounds(self._result.finding),
            *compile_options.option_workarounds(self._failure, self._tried),
            *(
                reply_workaround(one, self._version, self._replies.get(one.code))
                for one in self._remedies
            ),
        ]
        workarounds = sorted(filter(None, offers), key=lambda one: not one.verified)
        layer = compile_options.stage_of(self._failure, self._tried)
        return {"workarounds": tuple(workarounds), "layer": layer}

    def check_entries(self) -> None:
        # An entry's example says nothing about a user's project.
        for entry, version in () if self._failure.case.libraries.project else self._entries:
            needs = needs_of(self._failure.case, entry.repro(entry.workaround))
            # The same Python as the report's script had.
            needs = replace(needs, compiles=needs.compiles or self._failure.repro.traits.compiles)
            with self._task(f"checking the workaround {entry.name} on {version}"):
                self._checks[entry.name] = run_entry(self._executor, entry, version, needs)

    def try_options(self) -> None:
        failure = self._failure
        while option := compile_options.next_option(failure, self._tried):
            with self._task(f"trying on {self._version}: {compile_options.TITLES[option]}"):
                changed = compile_options.with_option(failure.repro, option)
                self._tried[option] = self._try(changed, made=failure.eager_attempts())

    def try_replies(self) -> None:
        for remedy in self._remedies if self._failure.can_tell else ():
            if remedy.repro:
                with self._task(f"trying code from a reply on {self._version}"):
                    self._replies[remedy.code] = self._try(remedy.repro, made={})

    def _most_relevant(self, failing: Sequence[str]) -> str:
        """Picks the newest build while the failure lasts, and afterwards the reporter's."""
        own = [one for one in failing if one in home_builds(self._result.runnable()[0].case)]
        return (own if own and self._result.finding.verdict != "reproduced" else failing)[-1]

    def _try(self, repro: Repro, *, made: dict[Probe, Attempt]) -> Judgement:
        variant = Variant(partial(make_attempt, self._executor), repro=repro, made=made)
        return self._failure.try_on(variant, is_hint=True).judgement
