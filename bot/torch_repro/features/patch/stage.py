"""The stage that runs the script without a patch and with it."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from torch_repro.builds.tools import ToolError
from torch_repro.checks.behaviour import Behaviour, observe
from torch_repro.checks.comparisons import Sample, compare
from torch_repro.checks.differences import difference
from torch_repro.checks.doubts import NO_TEST_RAN
from torch_repro.checks.obstacles import environment_obstacle, script_obstacle
from torch_repro.features.patch import judging
from torch_repro.features.patch.added_tests import added_tests
from torch_repro.features.patch.diffs import Diff
from torch_repro.features.stage import Result, Setup, Stage
from torch_repro.model.attempt import Observation
from torch_repro.model.axis import TORCH
from torch_repro.model.finding import (
    Finding,
    FindingChanges,
    PatchResult,
    PatchTest,
    ShownBehaviour,
)
from torch_repro.model.report import Report
from torch_repro.reading.read import read
from torch_repro.reading.scripts.packages import import_names
from torch_repro.runner.executor import Executor
from torch_repro.runner.overlays import TORCH_PACKAGES, Files, installed_file, open_overlay
from torch_repro.runner.probes import make_attempt, wanted_for
from torch_repro.sandbox.backend import Environment
from torch_repro.search.evidence import judge_probe
from torch_repro.search.known_failure import KnownFailure, Variant
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import BadInputError
from torch_repro.util.values import digest


class TryPatch(Stage):
    task = "trying the patch"
    fields = ("patch",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._patch, self._digest = setup.patch, setup.patch and digest(setup.patch.text)[:16]
        # In a sweep, they are the same for all reports on a build.
        self._tests: dict[object, tuple[PatchTest, ...]] = {}
        try:
            if self._patch and not Diff(self._patch.text, TORCH_PACKAGES, Cancellation()).paths:
                raise ToolError("it changes no file")
        except ToolError as error:
            raise BadInputError(f"the patch is not a diff: {error}") from error

    def is_current(self, finding: Finding) -> bool:
        return (finding.patch.digest if finding.patch else None) == (
            self._digest if _has_run(finding) else None
        )

    def is_wanted(self, result: Result) -> object:
        return not self.is_current(result.finding)

    def run(self, result: Result) -> Iterator[FindingChanges]:
        yield {"patch": None}
        if self._patch and _has_run(result.finding):
            about = {"name": self._patch.name, "commit": self._patch.commit, "digest": self._digest}
            for found in self._results(self._patch.text, *result.runnable()):
                yield {"patch": found.but(**about)}

    def _results(
        self, text: str, failure: KnownFailure, executor: Executor
    ) -> Iterator[PatchResult]:
        case, subject = failure.case, failure.case.axis.subject
        packages = (
            TORCH_PACKAGES if case.axis == TORCH else import_names(subject, case.libraries.allowed)
        )
        diff, builds = Diff(text, packages, executor.cancellation), judging.builds_to_try(failure)
        if path := diff.compiled_file:
            yield PatchResult(result="needs_build", reason=path)
            return
        reasons = {}
        for build in builds:
            try:
                files = _applied(diff, failure, executor, build)
            except ToolError as error:
                reasons[build] = f"on {build}, {error}"
                continue
            sides = [_with_files(executor, diff, one) for one in ({}, files)]
            with self.progress.task(f"trying the patch on {build}"):
                found = _tried(failure, build, sides).but(build=build)
            if not files:
                found = found.but(reason=f"it changes no file of {subject}")
            yield found
            if (key := (build, case.device, *case.held.values())) not in self._tests:
                with self.progress.task("running the patch's own tests"):
                    self._tests[key] = tuple(_tests(text, failure, build, sides))
            yield found.but(tests=self._tests[key])
            return
        if all(judging.is_fine(failure.evidence.runs[one], case.claim) for one in builds):
            yield PatchResult(result="nothing_to_fix", build=builds[0])
        else:
            yield PatchResult(result="does_not_apply", reason=reasons[builds[0]])


def _has_run(finding: Finding) -> bool:
    return (
        any(run.outcome != "cannot_run" for run in finding.runs) and finding.verdict != "cannot_run"
    )


def _applied(diff: Diff, failure: KnownFailure, executor: Executor, build: str) -> Files:
    provisioner = executor.provisioner
    wanted = wanted_for(
        failure.case, provisioner, failure.case.probe(failure.evidence.candidate, build)
    )
    assert wanted
    with provisioner.installer.compose(wanted) as layers:

        def installed(path: str) -> bytes | None:
            file = installed_file(layers, path)
            return file.read_bytes() if file.is_file() else None

        return diff.applied(installed)


def _with_files(executor: Executor, diff: Diff, files: Files) -> Executor:
    """Both sides get an overlay, so that only the patch differs. Neither is remembered."""
    provisioner = executor.provisioner
    packages = [name for one in diff.packages for name in (one, f"{one}.py")]

    def adapt(environment: Environment, layers: Mapping[str, Path], held: ExitStack) -> Environment:
        overlay = held.enter_context(
            open_overlay(provisioner.store, provisioner.installer.tools, layers, packages)
        )
        overlay.show(files)
        return overlay.over(environment)

    return Executor(replace(provisioner, adapt=adapt, attempt_cache=None))


def _tried(failure: KnownFailure, build: str, sides: list[Executor]) -> PatchResult:
    claim, known = failure.case.claim, failure.evidence.runs[build]
    if judging.is_fine(known, claim):
        return PatchResult(result="nothing_to_fix")
    plain, patched = (Variant(partial(make_attempt, one), build) for one in sides)
    if known.measurement and known.measurement.ratio:
        return _timed(failure, plain, patched)
    if judging.is_fine(before := failure.try_on(plain), claim):
        return PatchResult(result="nothing_to_fix")
    runs = before, failure.try_on(patched)
    twins: tuple[list[Behaviour], list[Behaviour]] = ([], [])

    def note(own: list[Behaviour], seen: Observation | None) -> None:
        own.append(observe(seen or Observation(limit="time"), failure.repro.script))

    for own, run in zip(twins, runs, strict=True):
        note(own, run.attempt.observation)
    if (
        (found := difference(twins[0][0], twins[1][0]))
        and found.lines
        and runs[1].outcome not in ("passes", "same_failure")
    ):
        for own, variant in zip(twins, (plain, patched), strict=True):
            note(own, failure.attempt(variant, "twin", 1).observation)
    return judging.compared(runs, twins, claim)


def _timed(failure: KnownFailure, plain: Variant, patched: Variant) -> PatchResult:
    def sample(is_baseline: bool, number: int) -> Sample:
        probe = failure.probe(plain)
        made = {probe: failure.attempt(patched if is_baseline else plain, repeat=number)}
        return judge_probe(failure.case, made, probe, failure.confirmed).measures

    found = compare(sample, "patch", failure.case.smallest_change)
    ratio = found.measurement and found.measurement.ratio
    without = (
        ShownBehaviour(kind="shows", text=f"{ratio.estimate:.2f} times as much") if ratio else None
    )
    results: dict[str, Literal["fixes", "no_effect"]] = {"larger": "fixes", "same": "no_effect"}
    return PatchResult(result=results.get(found.answer, "changes"), without_patch=without)


def _tests(
    text: str, failure: KnownFailure, build: str, sides: list[Executor]
) -> Iterator[PatchTest]:
    case = failure.case
    for name, code in added_tests(text).items():
        reading = read(
            Report(body=code, is_script=True),
            gpu=case.device == "cuda",
            code=code,
            extra_packages=case.libraries.allowed,
        )
        repro = next(
            (one for one in reading.candidates if one.traits.exercises and not one.obstacle), None
        )
        variants = (Variant(partial(make_attempt, one), build, repro=repro) for one in sides)
        ends = (
            [_ending(failure.attempt(one).observation, repro.script) for one in variants]
            if repro
            else ["cannot_run"] * 2
        )
        yield PatchTest(name=name, without_patch=ends[0], with_patch=ends[1])


def _ending(seen: Observation | None, script: str) -> Literal["passes", "fails", "cannot_run"]:
    if seen is None or seen.limit or NO_TEST_RAN.search(seen.output):
        return "cannot_run"
    errors = observe(seen, script).errors[:1]
    lacks_its_class = any(
        (one.kind == "AttributeError" and "Test" in one.summary) or one.kind == "SkipTest"
        for one in errors
    )
    if not seen.ran_through and (
        lacks_its_class
        or any(environment_obstacle(one) or script_obstacle(one, script) for one in errors)
    ):
        return "cannot_run"
    return "passes" if seen.ran_through else "fails"
