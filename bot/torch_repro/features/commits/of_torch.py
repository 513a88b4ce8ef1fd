"""Looks for the commit of torch behind one boundary."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from torch_repro.builds.git import Change, GitHistory
from torch_repro.builds.native_sources import (
    MOST_FILES,
    NativeSources,
    NeedsBuildError,
    for_this_device,
)
from torch_repro.builds.tools import ToolError
from torch_repro.features.commits.clues import (
    Clues,
    Function,
    best_lines,
    native_calls,
    odds_of,
    weighed_calls,
)
from torch_repro.features.commits.runs import CommitRuns, native_paths, overlaid_paths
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
from torch_repro.model.attempt import Attempt, Observation, Spec
from torch_repro.model.case import Case, Probe
from torch_repro.model.finding import FoundCommit
from torch_repro.runner.parents import is_forkable
from torch_repro.sandbox.backend import HARNESS_PACKAGE
from torch_repro.sandbox.harness import BUILD_SITE, EVERYDAY_CALLS, OWN_CALLS
from torch_repro.search.known_failure import KnownFailure, Variant
from torch_repro.source.messages import phrases_of

FRAME = re.compile(rf'File "{BUILD_SITE}([^"]+)", line \d+,? in (\S+)')
# The outer frames of a traceback are the same for every failure.
INNER_FRAMES = 8
# What this runs says nothing of any one script.
ANY_COMPILE = """
import torch
torch.compile(lambda x: x.sin(), backend="aot_eager")(torch.ones(2))
"""


class TorchCommitSearch:
    """`found` gives what is known at any point, so the time budget may end `run`."""

    def __init__(
        self,
        known: KnownFailure,
        ends: Ends,
        runs: CommitRuns,
        failure: Attempt,
        error: str,
        named_pulls: Collection[int],
    ) -> None:
        self._known, self._ends, self._runs = known, ends, runs
        self._history: GitHistory = runs.history
        self._old, self._new = runs.bases[ends.old], runs.bases[ends.new]
        self.changes = [
            change
            for change in self._history.changes(self._old, self._new)
            if overlaid_paths(change) or native_paths(change)
        ]
        frames = FRAME.findall(failure.observation.stderr if failure.observation else "")
        runs.lenient = all(name != "<module>" for _, name in frames)
        inner = _inner_frames(failure.observation or Observation(), frames)
        self._clues = Clues(
            script=known.repro.script,
            error=error,
            phrases=[one for one in phrases_of(error) if one not in known.repro.script],
            raising_files={path for path, _ in inner},
            traceback=set(inner),
            named_pulls=named_pulls,
        )
        self._imports = ("torch", "torch._dynamo") if known.repro.traits.compiles else ("torch",)
        self._sides = sides_for(known, ends, self._attempt, runs.bases[ends.good])
        self._search: Search | None = None
        self._flip: Flip | None = None
        self._is_native_proof, self._failure = False, failure.observation or Observation()
        # Whether the Python files make the difference; None until a run has shown it.
        self._in_python: bool | None = None
        # The builds whose binaries run the other end's whole tree as that end's wheel does.
        self._fitting: list[str] = []

    def run(self) -> None:
        if any(map(overlaid_paths, self.changes)):
            # First, since it also tells which files are worth their bytecode.
            good = self._calls_on(self._ends.good)
            self._check_ends()
            if self._in_python is not False:
                self._read_python_clues(good)
                self._bisect()
        if not (self._flip or self._in_python):
            self._read_native_clues()
            self._prove_native(self.changes)
        elif self._flip and native_paths(self._flip.change):
            self._prove_native([self._flip.change])

    def found(self) -> FoundCommit | None:
        if flip := self._flip:
            if doubt := not self._is_native_proof and self._doubt_about(flip):
                return suspected([(flip.change, doubt)])
            return proven(flip.change, flip.build)
        if not self.changes:
            return None
        left = [one.change for one in self._search.remaining()] if self._search else self.changes
        native = [] if self._in_python else list(filter(native_paths, self.changes))
        odds = odds_of(self.changes, self._clues)
        if self._in_python is False:
            return suspected(suspects(native, odds, "in the range to change C++"))
        came = self._ends.direction == "introduced"
        edges = beside_passing(self._search, came=came) if self._search else []
        # There, the files may merely have stopped fitting the binaries.
        edges = [edge for edge in edges if not native_paths(edge[0])]
        pool = list({change.sha: change for change in (*left, *native)}.values())
        others = suspects(pool, odds, "that the runs leave")
        return suspected([*edges, *(one for one in others if one[0] not in dict(edges))])

    def _check_ends(self) -> None:
        """Does each build's Python behave as that build does, on the binaries of the other?"""
        ends, ask = self._ends, self._ask
        if ends.is_compared:
            side = ask(Trial(ends.new, self._runs.bases[ends.bad]))
            self._in_python = None if side == "neither" else side == ends.side(is_bad=True)
            self._fitting = [ends.new, ends.old] if self._in_python else []
            return
        older = ask(Trial(ends.new, self._old))
        newer = None if older == "old" else ask(Trial(ends.old, self._new))
        if older == "old" or newer == "new":
            # Binaries mostly gain functions, so the newer ones fit more commits.
            self._in_python, self._fitting = (
                True,
                [ends.new, ends.old] if older == "old" else [ends.old],
            )
        elif older == "new" or newer == "old":
            self._in_python = False

    def _calls_on(self, build: str, other: Spec | None = None) -> set[Function]:
        """The functions that the script runs there, or another script."""
        trial, runs = Trial(build, self._runs.bases[build]), self._runs

        def attempt(_case: Case, _probe: Probe, spec: Spec) -> Attempt:
            with runs.provisioner.progress.task(f"noting which functions run on {build}"):
                return runs.attempt(trial, _forked(other or spec), self._imports)

        return runs.calls if self._known.attempt(Variant(attempt, build)).observation else set()

    def _read_python_clues(self, good: set[Function]) -> None:
        clues, ends = self._clues, self._ends
        everyday = set[Function]()
        if self._known.repro.traits.compiles:
            everyday = self._calls_on(ends.bad, Spec(script=ANY_COMPILE, may_fork=True))
        ran = weighed_calls(self._calls_on(ends.bad), good, everyday)
        read = {path for path, _ in ran} | set(clues.raising_files)
        changed = {path for change in self.changes for path in overlaid_paths(change)}
        patches = self._history.patches(self.changes, read & changed)
        self._clues = replace(clues, ran=ran, imported=self._runs.imported, patches=patches)

    def _bisect(self) -> None:
        odds = odds_of(self.changes, self._clues)
        candidates = [
            Candidate(change, odds[change.sha].weight, paths)
            for change in self.changes
            if (paths := overlaid_paths(change))
        ]
        self._search = self._search_among(candidates, self._fitting)
        self._flip = self._search.run()

    def _search_among(self, candidates: Sequence[Candidate], builds: Sequence[str]) -> Search:
        ends = self._ends
        wheels = (
            None if ends.is_compared else (Trial(ends.old, self._old), Trial(ends.new, self._new))
        )
        bad = ends.side(is_bad=True)
        return Search(candidates, builds, self._ask, self._sides.confirm, wheels, bad)

    def _read_native_clues(self) -> None:
        clues, ends, self._runs.notes_cpp = self._clues, self._ends, True
        paths = {path for change in self.changes for path in native_paths(change)}
        calls = self._calls_on(ends.bad) | self._calls_on(ends.good)
        own, usual = (
            {name for key, name in calls if key == one} for one in (OWN_CALLS, EVERYDAY_CALLS)
        )
        # The suspects then rest on the titles alone.
        with suppress(ToolError):
            bad, phrases = self._runs.bases[ends.bad], list(clues.phrases)
            said = self._failure.model_dump_json()
            raising = {*best_lines(phrases, self._history.lines_with(phrases, bad, paths))}
            raising |= {path for path in paths if path in said}
            defined = native_calls(NativeSources(self._history, bad).read(paths), own, usual)
            patches = {sha: dict(files) for sha, files in clues.patches.items()}
            for sha, files in self._history.patches(
                self.changes, raising | {path for path, _ in defined}
            ).items():
                patches.setdefault(sha, {}).update(files)
            self._clues = replace(
                clues,
                raising_files={*clues.raising_files, *raising},
                ran={**clues.ran, **defined},
                patches=patches,
            )

    def _prove_native(self, changes: Sequence[Change]) -> None:
        """Speed is never judged on files that were compiled without optimising."""
        ends, odds, candidates = self._ends, odds_of(self.changes, self._clues), []
        for change in () if ends.is_compared else filter(native_paths, changes):
            with suppress(NeedsBuildError):
                paths = for_this_device(
                    native_paths(change), on_gpu=bool(self._runs.provisioner.gpus)
                )
                # Most headers turn out to need a build.
                weight = odds[change.sha].weight / 10 ** any(one.endswith(".h") for one in paths)
                files = (*paths, *overlaid_paths(change))
                candidates += [Candidate(change, weight, files)] * (len(paths) <= MOST_FILES)
        if flip := replace(self._search_among(candidates, ()), is_native=True).run():
            # The unchanged files, compiled in the same way, must behave as the wheel does.
            files = next(one.files for one in candidates if one.change is flip.change)
            control = Trial(flip.build, self._runs.bases[flip.build], files)
            if self._ask(control) == ends.side(is_bad=flip.build == ends.bad):
                self._flip, self._is_native_proof = flip, not ends.other_failure

    def _doubt_about(self, flip: Flip) -> str | None:
        change = flip.change
        if self._ends.other_failure:
            return OTHER_FAILURE
        if native_paths(change):
            return "its Python files change the outcome, but its C++ could not be run"
        skipped = (
            self._runs.skipped.get(Trial(flip.build, at), set())
            for at in (change.parent, change.sha)
        )
        before, after = ({one for one in found if one[0] in change.paths} for found in skipped)
        if before != after:
            return "it changes the outcome, but its files do not quite fit the binaries"
        return None

    def _ask(self, trial: Trial) -> Side:
        side = self._sides.ask(trial)
        self._runs.provisioner.progress.say(f"{trial.commit[:10]}: {self._sides.summary(trial)}")
        return side

    def _attempt(self, trial: Trial, _case: Case, probe: Probe, spec: Spec) -> Attempt:
        # A measure leaves the imports out, and both of its sides start alike.
        spec = spec.but(may_fork=spec.may_fork or bool(spec.measure and not probe.repeat))
        files = "the diff to " if trial.since else "the own files of " if trial.only else ""
        task = f"running {files}commit {trial.commit[:10]} over {trial.build}"
        with self._runs.provisioner.progress.task(task):
            return self._runs.attempt(trial, _forked(spec))


def _forked(spec: Spec) -> Spec:
    return spec.but(fork_with=(f"{HARNESS_PACKAGE}.preload",)) if is_forkable(spec) else spec


def _inner_frames(seen: Observation, written: list[Function]) -> list[Function]:
    """Dynamo leaves its own frames out of what it writes, and a caught error writes none."""
    links = (link for one in (seen.uncaught, *seen.caught) if one for link in one.chain)
    raising = (frame for link in links for frame in link.frames[-INNER_FRAMES:])
    in_torch = (one for one in raising if BUILD_SITE in one.file)
    own = [(one.file.removeprefix(BUILD_SITE), one.name) for one in in_torch]
    # A crash lists its innermost frame first.
    return own + (written[:INNER_FRAMES] if seen.signal else written[-INNER_FRAMES:])
