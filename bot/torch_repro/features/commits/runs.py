"""Runs the chosen script on commits of torch, each laid over the binaries of a build."""

import base64
import json
import re
import zlib
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from pydantic import TypeAdapter

from torch_repro.builds.git import Change, GitHistory, merged
from torch_repro.builds.installer import BuildRequest
from torch_repro.builds.native_sources import NativeSources, NeedsBuildError
from torch_repro.builds.tools import ToolError
from torch_repro.features.commits.clues import Function
from torch_repro.features.commits.searching import Trial
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.runner.executor import called_standin, prevented_by
from torch_repro.runner.overlays import (
    NATIVE,
    TORCH_PACKAGES,
    Files,
    Overlay,
    is_overlaid,
    open_overlay,
    read_installed,
)
from torch_repro.runner.provisioner import Provisioner
from torch_repro.runner.swaps import Swaps
from torch_repro.sandbox.harness import CALLS, SKIPPED
from torch_repro.sandbox.harness.overlay import SETTINGS
from torch_repro.sandbox.live import LiveSandbox
from torch_repro.util.errors import ObstacleError

NOTE = re.compile(f"({SKIPPED}|{CALLS})(.*)\n")
# Ten times what a compile of a model notes.
MOST_CALL_BYTES = 5_000_000


def overlaid_paths(change: Change) -> tuple[str, ...]:
    return tuple(filter(is_overlaid, change.paths))


def native_paths(change: Change) -> tuple[str, ...]:
    return tuple(filter(NATIVE.fullmatch, change.paths))


class ConflictError(Exception):
    pass


@dataclass
class CommitRuns:
    """Keeps one sandbox open for each build. No attempt in it imports torch for another."""

    provisioner: Provisioner
    history: GitHistory
    # By version: what to install, and the commit that it was made from.
    requests: dict[str, BuildRequest]
    bases: Mapping[str, str]
    # False where the failure is one of importing, which leniency would hide.
    lenient: bool = True
    # The paths of the files that were imported while calls were noted.
    imported: set[str] = field(default_factory=set)
    # The functions that ran in the last such attempt.
    calls: set[Function] = field(default_factory=set)
    # What a lenient import left out or replaced, as a path and a remark.
    skipped: dict[Trial, set[tuple[str, str]]] = field(default_factory=dict)
    notes_cpp: bool = False
    # Only those of the last few trials, as each is some megabytes.
    _swaps: dict[Trial, Files] = field(default_factory=dict)
    _blobs: dict[str | None, bytes] = field(default_factory=dict)
    _open: dict[str, tuple[ExitStack, LiveSandbox, Overlay]] = field(default_factory=dict)

    def close(self) -> None:
        for build in list(self._open):
            self._open.pop(build)[0].close()

    def attempt(self, trial: Trial, spec: Spec, noting_after: tuple[str, ...] = ()) -> Attempt:
        """With `noting_after`, those modules are imported and all later calls are noted."""
        request = self.requests[trial.build]
        is_whole = not trial.only and trial.commit != self.bases[trial.build]
        settings = {"whole": is_whole, "lenient": self.lenient, "calls": noting_after}
        settings["native"] = self.notes_cpp
        # The files are swapped in as torch is loaded.
        spec = spec.but(fork_with=()) if any(map(NATIVE.fullmatch, trial.only)) else spec
        try:
            sandbox, overlay = self._sandbox(trial.build)
            overlay.show({**self._files(trial, overlay), **self._swap(trial)}, self.imported)
            env = {**spec.env, SETTINGS: json.dumps(settings)}
            seen = sandbox.run(spec.but(env=env))
        except ConflictError:
            return prevented_by(ObstacleError("install", "its diff does not apply"), request.python)
        except NeedsBuildError as error:
            return prevented_by(ObstacleError("install", str(error)), request.python)
        except ObstacleError as error:
            self.close()
            return prevented_by(error, request.python)
        if called_standin(seen) and not request.full:
            self.close()
            self.requests[trial.build] = replace(request, full=True)
            return self.attempt(trial, spec, noting_after)
        if seen.limit and spec.fork_with:
            # Some scripts hang only because they were forked.
            return self.attempt(trial, spec.but(fork_with=()), noting_after)
        if noting_after:
            self.calls = set()
        for kind, text in NOTE.findall(seen.stderr):
            if kind == SKIPPED:
                self.skipped.setdefault(trial, set()).add(text.partition(" ")[::2])
            elif noting_after:
                for path, names in _unpacked(text).items():
                    self.imported.add(path)
                    self.calls.update((path, name) for name in names)
        seen = seen.but(stderr=NOTE.sub("", seen.stderr))
        return Attempt(python=request.python, observation=seen)

    def _files(self, trial: Trial, overlay: Overlay) -> Files:
        return self._changed(trial, is_overlaid, partial(read_installed, overlay.layers))

    def _swap(self, trial: Trial) -> Files:
        """Without `since` it is the control, in which the build's own C++ is compiled."""
        if (paths := list(filter(NATIVE.fullmatch, trial.only))) and trial not in self._swaps:
            sources = NativeSources(self.history, self.bases[trial.build])
            swaps = Swaps(self.provisioner, self.requests[trial.build], sources, paths)
            changed = self._changed(trial, paths.__contains__, swaps.before.get)
            swap = swaps.changed(changed) if trial.since else swaps.control()
            if swap.failure:
                raise NeedsBuildError(f"its diff does not compile: {swap.failure}")
            self._swaps = dict([*self._swaps.items()][-2:]) | {trial: swap.files}
        return self._swaps.get(trial, {})

    def _changed(
        self, trial: Trial, is_wanted: Callable[[str], bool], read: Callable[[str], bytes | None]
    ) -> Files:
        """`read` gives a file of the build."""
        history = self.history
        found = history.differences(
            trial.since or self.bases[trial.build], trial.commit, trial.only or TORCH_PACKAGES
        )
        changed = [one for one in found if is_wanted(one.path)]
        names = {one.after for one in changed} | {one.before for one in changed if trial.since}
        self._blobs.update(
            history.blobs([one for one in names if one and one not in self._blobs]).items()
        )
        files = {one.path: self._blobs.get(one.after) for one in changed}
        for one in changed if trial.since else ():
            try:
                texts = (read(one.path), self._blobs.get(one.before), files[one.path])
                files[one.path] = merged(history.git, *texts)
            except ToolError as error:
                raise ConflictError from error
        return files

    def _sandbox(self, build: str) -> tuple[LiveSandbox, Overlay]:
        if build not in self._open:
            with ExitStack() as held:
                sandbox, overlay = self._start(build, held)
                self._open[build] = held.pop_all(), sandbox, overlay
        return self._open[build][1:]

    def _start(self, build: str, held: ExitStack) -> tuple[LiveSandbox, Overlay]:
        provisioner, request = self.provisioner, self.requests[build]
        layers = held.enter_context(provisioner.composed(request))
        environment = provisioner.environment(request, held, bytecode=True)
        tools = provisioner.installer.tools
        overlay = held.enter_context(open_overlay(provisioner.store, tools, layers, TORCH_PACKAGES))
        return held.enter_context(provisioner.start(overlay.over(environment))), overlay


def _unpacked(text: str) -> dict[str, list[str]]:
    """The script could have written anything here. It can mislead the odds, and no proof."""
    try:
        unpacked = zlib.decompressobj().decompress(base64.b64decode(text), MOST_CALL_BYTES)
        return TypeAdapter(dict[str, list[str]]).validate_json(unpacked)
    except (ValueError, zlib.error):
        return {}
