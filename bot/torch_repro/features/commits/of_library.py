"""Looks for the commit of a library behind one boundary, by bisecting whole commits."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from torch_repro.builds.git import GitHistory
from torch_repro.builds.library_source import PROJECT_FILE
from torch_repro.features.commits.clues import Clues, odds_of
from torch_repro.features.commits.searching import (
    OTHER_FAILURE,
    Candidate,
    Flip,
    Search,
    Side,
    Trial,
    beside_passing,
    proven,
    suspected,
    suspects,
)
from torch_repro.features.commits.sides import Ends, sides_for
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.model.axis import TORCH, CommitAxis
from torch_repro.model.case import Case, Probe
from torch_repro.model.finding import FoundCommit
from torch_repro.model.library import LibrarySource
from torch_repro.reading.scripts.packages import import_names
from torch_repro.runner.executor import Executor
from torch_repro.runner.probes import make_attempt
from torch_repro.search.known_failure import KnownFailure

# The clues are few without patches, so this much of the odds is spread evenly.
EVEN_SHARE = 0.5


class LibraryCommitSearch:
    """`found` gives what is known at any point, so the time budget may end `run`."""

    def __init__(
        self,
        known: KnownFailure,
        ends: Ends,
        executor: Executor,
        history: GitHistory,
        bases: Mapping[str, str],
        clues: Clues,
    ) -> None:
        self._known, self._ends, self._executor, self._history = known, ends, executor, history
        self._name = known.case.axis.subject
        self._modules = import_names(self._name, known.case.libraries.allowed)
        changes = [
            change
            for change in history.changes(bases[ends.old], bases[ends.new])
            if self._own_paths(change.paths)
        ]
        self._odds = odds_of(changes, clues) if changes else {}
        total = sum(one.weight for one in self._odds.values())
        candidates = [
            Candidate(one, self._odds[one.sha].weight / total + EVEN_SHARE / len(changes))
            for one in changes
        ]
        self._sides = sides_for(known, ends, self._attempt, bases[ends.good])
        self._search = Search(candidates, [ends.new, ends.old], self._ask, self._sides.confirm)
        self._flip: Flip | None = None

    def run(self) -> None:
        if self._search.candidates:
            self._flip = self._search.run()

    def found(self) -> FoundCommit | None:
        if self._flip and self._ends.other_failure:
            return suspected([(self._flip.change, OTHER_FAILURE)])
        if self._flip:
            return proven(self._flip.change, self._known.case.held[TORCH.subject])
        edges = beside_passing(self._search, came=self._ends.direction == "introduced")
        left = [one.change for one in self._search.remaining() if one.change not in dict(edges)]
        return suspected([*edges, *suspects(left, self._odds, "that the runs leave")])

    def _own_paths(self, paths: Collection[str]) -> list[str]:
        names = {*self._modules, *(f"{module}.py" for module in self._modules), PROJECT_FILE}
        return [path for path in paths if names.intersection(PurePosixPath(path).parts)]

    def _ask(self, trial: Trial) -> Side:
        side = self._sides.ask(trial)
        self._executor.progress.say(f"{trial.commit[:10]}: {self._sides.summary(trial)}")
        return side

    def _attempt(self, trial: Trial, case: Case, probe: Probe, spec: Spec) -> Attempt:
        """The trial's build gives the commit its dependencies and its generated files."""
        history, commit = self._history, trial.commit
        release = (
            case.libraries.sources[trial.build].release
            if trial.build in case.libraries.sources
            else trial.build
        )
        source = LibrarySource(self._name, self._modules, history.git.folder, commit, release)
        on_commit = replace(
            probe, version=case.held[TORCH.subject], others=((CommitAxis.subject, commit),)
        )
        with self._executor.progress.task(f"running commit {commit[:10]} of {self._name}"):
            history.fetch_files(commit, self._own_paths)
            case = replace(case, libraries=replace(case.libraries, sources={commit: source}))
            return make_attempt(self._executor, case, on_commit, spec)
