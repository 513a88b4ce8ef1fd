"""Runs the shorter scripts of a minimisation, and tells whether each still does what it must."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import count

from torch_repro.features.minimize.passes import count_lines, rewritten
from torch_repro.features.minimize.reducing import StoppedError, shrink
from torch_repro.features.minimize.regression_tests import drafts, has_passed
from torch_repro.features.minimize.targets import Demand, Target, choose_target
from torch_repro.features.stage import OUT_OF_TIME, Result, Stage, why_cancelled
from torch_repro.model.attempt import Observation
from torch_repro.model.case import Mode
from torch_repro.model.finding import Finding, FindingChanges, Minimised
from torch_repro.model.privacy import private_variables
from torch_repro.model.subject import subject_runs
from torch_repro.runner.executor import Executor
from torch_repro.runner.probes import make_attempt
from torch_repro.search.known_failure import KnownFailure, Variant
from torch_repro.source.syntax import parse
from torch_repro.util.cancellation import CancelledError
from torch_repro.util.progress import Progress

# A shorter script that takes far longer than the original has gained an endless loop.
SLOWER, SLACK_SECONDS = 3, 10

# The search runs under seed 0. Confirming under others keeps the script's own seeding where it
# matters, and catches a failure that has become rare.
OTHER_SEEDS, MORE_SEEDS = (1,), (1, 2, 3)
# As measured, for the progress display alone.
RUNS_PER_LINE = 4


class MinimizeRuns:
    def __init__(self, failure: KnownFailure, executor: Executor, seconds: float) -> None:
        self._failure, self._executor = failure, executor
        self._deadline = time.monotonic() + seconds
        # The builds on which a forked attempt does what a new process does.
        self._forking: set[str] = set()
        self.runs = 0

    def check_time(self) -> None:
        if time.monotonic() >= self._deadline:
            raise StoppedError(OUT_OF_TIME)

    def prepare(self, demand: Demand, script: str) -> bool:
        """Tests the script, and forks later ones if it holds when forked."""
        if demand.seen.compiled_cpp:
            self._executor = self._executor.warming()
        self._forking.add(demand.build)
        if self.quickly(demand, script):
            return True
        self._forking.remove(demand.build)
        return self.quickly(demand, script)

    def quickly(self, demand: Demand, script: str, seed: int = 0) -> bool:
        repeats, spec = count(), {"may_fork": demand.build in self._forking, "seed": seed}

        def run(mode: Mode) -> Observation:
            self.check_time()
            seconds = min(
                demand.seen.seconds * SLOWER + SLACK_SECONDS, self._deadline - time.monotonic()
            )
            seen = self._observe(
                demand, mode, next(repeats), script=script, seconds=seconds, **spec
            )
            if seen.limit == "time":
                self.check_time()
            return seen

        return demand.test(script, run)

    def afresh(self, demand: Demand, script: str, seed: int = 0) -> bool:
        """Tests the script in a new sandbox and a new process."""
        repeats = count()
        return demand.test(
            script,
            lambda mode: self._observe(
                demand, mode, next(repeats), script=script, seed=seed, may_fork=False
            ),
        )

    def run(self, demand: Demand, **spec: object) -> Observation:
        return self._observe(demand, "as_written", 0, **spec | {"may_fork": False})

    def _observe(
        self,
        demand: Demand,
        mode: Mode,
        repeat: int,
        **spec: object,
    ) -> Observation:
        self.runs += 1
        try:
            variant = Variant(partial(make_attempt, self._executor), demand.build)
            attempt = self._failure.attempt(variant, mode, repeat, **spec)
        except CancelledError as error:
            raise StoppedError(why_cancelled(self._executor)) from error
        if attempt.observation is None:
            assert attempt.obstacle
            raise StoppedError(f"a run could not be made ({attempt.obstacle.subject})")
        return attempt.observation


class Minimize(Stage):
    task = "minimising"
    fields = ("minimized",)

    def is_wanted(self, result: Result) -> object:
        return result.finding.options.minimize

    def run(self, result: Result) -> Iterator[FindingChanges]:
        # Half of what is left is kept for confirming the result.
        seconds, shrunk = min(self.config.minimize_minutes * 60, result.seconds_left / 2), None
        try:
            target = choose_target(result.failure)
            runs = MinimizeRuns(*result.runnable(), seconds)
            shrunk = _minimise(target, runs, self.progress)
            yield {"minimized": shrunk}
            with self.progress.task("checking a regression test"):
                test = regression_test(shrunk.script or "", target, result.finding, runs)
            yield {"minimized": shrunk.but(test=test)}
        except StoppedError as error:
            yield {"minimized": _stopped(shrunk, str(error))}

    def stopped(self, finding: Finding, reason: str) -> Finding:
        return finding.changed(minimized=_stopped(finding.minimized, reason))


def _stopped(shrunk: Minimised | None, reason: str) -> Minimised:
    return shrunk.but(why_no_test=reason) if shrunk else Minimised(stopped=reason)


def _minimise(target: Target, runs: MinimizeRuns, progress: Progress) -> Minimised:
    original, bad = target.repro.script, target.bad
    with progress.task("preparing to minimise"):
        controls, seeds = _prepare(target, runs)

    def quick(script: str) -> bool:
        holds = all(runs.quickly(demand, script) for demand in (bad, *controls))
        if holds:
            lines = count_lines(script)
            progress.stage(f"minimising: {lines} lines", runs.runs, lines * RUNS_PER_LINE)
        return holds

    def thorough(script: str) -> bool:
        with progress.task(f"confirming {count_lines(script)} lines in new sandboxes"):
            fails = all(runs.afresh(bad, script, seed) for seed in seeds)
            return fails and all(runs.afresh(control, script) for control in controls)

    shrunk = shrink(original, quick, thorough, runs.check_time)
    if shrunk.stopped and shrunk.script == original:
        raise StoppedError(shrunk.stopped)
    return Minimised(
        script=shrunk.script,
        lines_before=count_lines(original),
        lines_after=count_lines(shrunk.script),
        fails_on=bad.build,
        passes_on=tuple(good.build for good in target.good),
        unchecked=target.needs_control and not controls,
        runs=runs.runs,
        stopped=shrunk.stopped,
    )


def _prepare(target: Target, runs: MinimizeRuns) -> tuple[list[Demand], tuple[int, ...]]:
    """Returns the controls and the seeds that hold for the whole script, once reformatted."""
    tree = parse(target.repro.script)
    assert tree
    script = rewritten(tree, {})
    for demand in (target.bad, *target.good):
        if not runs.prepare(demand, script):
            raise StoppedError(
                f"without its comments and layout, the script did not do the same again on "
                f"{demand.build}"
            )
    controls = list(target.good)
    if target.eager and runs.quickly(target.eager, script):
        controls.insert(0, target.eager)
    seeds = MORE_SEEDS if target.unseedable else OTHER_SEEDS
    steady = all(runs.quickly(target.bad, script, seed) for seed in seeds)
    return controls, seeds if steady else (0,) * len(seeds)


def regression_test(script: str, target: Target, finding: Finding, runs: MinimizeRuns) -> str:
    """Returns the first draft that fails on the bad build and passes on each good one."""
    bad, good = target.bad, target.good
    # The test is published, so it takes these from the environment in which it is run.
    private = private_variables(finding.options.env)
    env = {name: value for name, value in target.repro.env.items() if name not in private}
    repro = target.repro.but(script=script, env=env)
    summaries = (run.summary for name, run in subject_runs(finding) if name == bad.build)
    failed = runs.run(bad, script=script)
    passed = (
        runs.run(good[-1], script=script) if good and finding.symptom == "wrong_output" else None
    )
    for draft in drafts(repro, finding.symptom, next(summaries, ""), failed, passed):
        spec = dict(draft.spec.but(env=private))
        if draft.shows(runs.run(bad, **spec)) and all(
            has_passed(runs.run(control, **spec)) for control in good
        ):
            return draft.source
    if finding.symptom == "wrong_output" and not good:
        raise StoppedError("no build is known that gives the right output")
    raise StoppedError("in the form of a test, the script did not do the same as by itself")
