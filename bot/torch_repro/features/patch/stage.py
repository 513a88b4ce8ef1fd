"""The stage that runs the script without a patch and with it."""

import glob
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import Literal

from torch_repro.builds.native_sources import NeedsBuildError
from torch_repro.builds.tools import ToolError
from torch_repro.checks.behaviour import observe
from torch_repro.checks.comparison import difference, noise_between, shown_sides
from torch_repro.checks.doubts import NO_TEST_RAN
from torch_repro.checks.obstacles import environment_obstacle, obstacle_in, script_obstacle
from torch_repro.features.patch.added_tests import added_tests
from torch_repro.features.patch.diffs import Diff
from torch_repro.features.patch.native import Compiled, CompilerError, compiled, native_files
from torch_repro.features.stage import Result, Setup, Stage
from torch_repro.model.attempt import Observation
from torch_repro.model.axis import TORCH
from torch_repro.model.claim import Claim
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
from torch_repro.runner.overlays import (
    TORCH_PACKAGES,
    Files,
    installed_file,
    open_overlay,
    read_installed,
)
from torch_repro.runner.probes import make_attempt, wanted_for
from torch_repro.sandbox.backend import Environment
from torch_repro.search.evidence import behaviour_of
from torch_repro.search.known_failure import KnownFailure, Variant
from torch_repro.search.runs import JudgedRun
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import BadInputError, ObstacleError
from torch_repro.util.values import digest

STOPPED_BY: dict[type, Literal["needs_build", "does_not_compile", "not_tried"]] = {
    NeedsBuildError: "needs_build",
    CompilerError: "does_not_compile",
    ObstacleError: "not_tried",
}


class TryPatch(Stage):
    task = "trying the patch"
    fields = ("patch",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._patch, self._digest = setup.patch, setup.patch and digest(setup.patch.text)[:16]
        self.comes_before_bisecting = bool(setup.patch)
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
        # A bisection may have found a failing build that the patch fits.
        patch = result.finding.patch
        is_open = patch and patch.result in ("does_not_apply", "nothing_to_fix")
        return is_open or not self.is_current(result.finding)

    def run(self, result: Result) -> Iterator[FindingChanges]:
        yield {"patch": None}
        if self._patch and _has_run(result.finding):
            about = {"name": self._patch.name, "commit": self._patch.commit, "digest": self._digest}
            for found in self._results(self._patch.text, *result.runnable()):
                yield {"patch": found.but(with_stack=self._patch.with_stack, **about)}

    def _results(
        self, text: str, failure: KnownFailure, executor: Executor
    ) -> Iterator[PatchResult]:
        case, subject = failure.case, failure.case.axis.subject
        packages = (
            TORCH_PACKAGES if case.axis == TORCH else import_names(subject, case.libraries.allowed)
        )
        diff, builds = Diff(text, packages, executor.cancellation), _builds_to_try(failure)
        reasons = {}
        for build in builds:
            try:
                left_out = {*diff.compiled_files} - {*native_files(diff, failure)}
                files = _applied(diff, failure, executor, build)
                if _is_fine(failure.evidence.runs[build], case.claim) and diff.compiled_files:
                    break
                native = compiled(
                    diff, failure, executor.provisioner, build, self.config.commits.history
                )
            except ToolError as error:
                reasons[build] = f"on {build}, {error}"
                continue
            except (NeedsBuildError, CompilerError, ObstacleError) as error:
                reason = error.subject if isinstance(error, ObstacleError) else str(error)
                yield PatchResult(result=STOPPED_BY[type(error)], build=build, reason=reason)
                return
            both = (native.control, {**files, **native.patched})
            sides = [_with_files(executor, diff, one) for one in both]
            with self.progress.task(f"trying the patch on {build}"):
                found = _tried(failure, build, sides, native).but(
                    build=build, left_out=(*sorted(left_out),)
                )
            if found.result == "no_effect" and (path := diff.file_of_another_package):
                reason = f"{path} is no file of {subject}"
                found = PatchResult(result="not_tried", build=build, reason=reason)
            yield found
            if found.result == "needs_build":
                return
            if (key := (build, case.device, *case.held.values())) not in self._tests:
                with self.progress.task("running the patch's own tests"):
                    self._tests[key] = tuple(_tests(diff.clean, failure, build, sides))
            yield found.but(tests=self._tests[key])
            return
        if all(_is_fine(failure.evidence.runs[one], case.claim) for one in builds):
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
    with provisioner.composed(wanted) as layers:

        def named(name: str) -> Iterator[str]:
            for folder in (installed_file(layers, package) for package in diff.packages):
                found = folder.rglob(glob.escape(name))
                yield from (str(file.relative_to(folder.parent)) for file in found)

        return diff.applied(partial(read_installed, layers), named)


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


def _builds_to_try(failure: KnownFailure) -> list[str]:
    """The newest that fails first. None is older than the failure."""
    runs = {
        build: run for build, run in failure.evidence.runs.items() if run.outcome != "cannot_run"
    }
    builds = list(dropwhile(lambda build: failure.failing and not runs[build].failures, runs))
    claim = failure.case.claim
    builds.sort(key=lambda one: (runs[one].failures > 0, not _is_fine(runs[one], claim)))
    return builds[::-1]


def _is_fine(run: JudgedRun, claim: Claim) -> bool:
    """Where the report is about an error, running through without one leaves nothing to fix."""
    seen = run.attempt.observation
    is_quiet = seen and seen.ran_through and not (seen.caught or claim.may_mean_values)
    return run.outcome == "passes" or bool(
        run.outcome == "inconclusive" and is_quiet and claim.names_failure
    )


def _tried(
    failure: KnownFailure, build: str, sides: list[Executor], native: Compiled
) -> PatchResult:
    case, known = failure.case, failure.evidence.runs[build]
    variants = [Variant(partial(make_attempt, one), build) for one in sides]
    if _is_fine(known, case.claim):
        return PatchResult(result="nothing_to_fix")
    if known.measurement and known.measurement.ratio:
        return _timed(failure, *variants)
    before = failure.try_on(variants[0], is_hint=bool(native.control))
    control, evidence = behaviour_of(case, before.probe, before.attempt), failure.evidence
    if (
        native.control
        and control
        and difference(control, evidence.behaviour(build), evidence.noise)
    ):
        did = before.judgement.summary or "the script passes"
        reason = (
            f"compiled by itself, even the unchanged C++ does not behave as the wheel does: {did}"
        )
        return PatchResult(result="needs_build", reason=reason)
    if _is_fine(before, case.claim):
        return PatchResult(result="nothing_to_fix")
    after = failure.try_on(variants[1])
    a, b = (behaviour_of(case, run.probe, run.attempt) for run in (before, after))
    # A patch that breaks an import has been tried.
    if not (a and b) or before.outcome == "cannot_run" or obstacle_in(b, failure.repro):
        stopped = before if before.outcome == "cannot_run" else after
        return PatchResult(result="not_tried", reason=stopped.judgement.summary)
    is_fixed = (before.outcome, after.outcome) == ("same_failure", "passes")
    found = difference(a, b, failure.evidence.noise, failure.evidence.kinds)
    if found.lines and found.is_only_output and not is_fixed:
        again = (
            behaviour_of(case, before.probe, failure.attempt(one, repeat=1)) for one in variants
        )
        pairs = ((one, other) for one, other in zip((a, b), again, strict=True) if other)
        found = difference(a, b, noise_between(pairs), failure.evidence.kinds)
    if native.doubt and not (found or is_fixed):
        return PatchResult(result="needs_build", reason=native.doubt)
    lines = failure.complaint.lines if failure.complaint else []
    shown = shown_sides(found, a, b, lines) if found else (before.shown, after.shown)
    return PatchResult(
        result="fixes" if is_fixed else "changes" if found else "no_effect",
        without_patch=shown[0],
        with_patch=shown[1],
    )


def _timed(failure: KnownFailure, plain: Variant, patched: Variant) -> PatchResult:
    found = failure.compare(patched, plain, "patch", is_fresh=True)
    ratio = found.measurement and found.measurement.ratio
    if not ratio:
        return PatchResult(result="not_tried", reason="it could not be measured")
    without = ShownBehaviour(kind="shows", text=f"{ratio.estimate:.2f} times as much")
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
        or any(environment_obstacle(one, seen) or script_obstacle(one, script) for one in errors)
    ):
        return "cannot_run"
    return "passes" if seen.ran_through else "fails"
