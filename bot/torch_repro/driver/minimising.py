"""Minimises the script of a finished inquiry."""

from contextlib import closing

from torch_repro.driver.finished import Inquiry
from torch_repro.driver.trials import Trials
from torch_repro.finding import Minimised
from torch_repro.inquiry.minimising.searching import StoppedError, shrink
from torch_repro.inquiry.minimising.targets import Demand, Target, choose_target
from torch_repro.inquiry.minimising.trees import count_lines, rewritten
from torch_repro.progress import Progress
from torch_repro.reading.syntax import parse

# The search runs under seed 0. Confirming under others keeps the script's own seeding where it
# matters, and catches a failure that has become rare.
OTHER_SEEDS, CHANCY_SEEDS = (1,), (1, 2, 3)
# As measured, for the progress display alone.
RUNS_PER_LINE = 4


def minimise(inquiry: Inquiry, seconds: float) -> Minimised:
    """Searches for up to `seconds`, and then confirms. No trouble here may cost the verdict."""
    try:
        target = choose_target(inquiry.case, inquiry.history)
        assert inquiry.bench
        with closing(Trials(inquiry.case, target.repro, inquiry.bench, seconds)) as trials:
            return _minimise(target, trials, inquiry.bench.workshop.installer.progress)
    except StoppedError as error:
        return Minimised(stopped=str(error))
    except Exception as error:
        return Minimised(stopped=f"the minimiser failed ({type(error).__name__}: {error})")


def _minimise(target: Target, trials: Trials, progress: Progress) -> Minimised:
    original, bad = target.repro.script, target.bad
    with progress.task("preparing to minimise"):
        controls, seeds = _prepare(target, trials)

    def quick(script: str) -> bool:
        holds = all(trials.quickly(demand, script) for demand in (bad, *controls))
        if holds:
            lines = count_lines(script)
            progress.stage(f"minimising: {lines} lines", trials.runs, lines * RUNS_PER_LINE)
        return holds

    def thorough(script: str) -> bool:
        with progress.task(f"confirming {count_lines(script)} lines in new sandboxes"):
            fails = all(trials.afresh(bad, script, seed) for seed in seeds)
            return fails and all(trials.afresh(control, script) for control in controls)

    shrunk = shrink(original, quick, thorough, trials.check_time)
    if shrunk.stopped and shrunk.script == original:
        raise StoppedError(shrunk.stopped)
    return Minimised(
        script=shrunk.script,
        lines_before=count_lines(original),
        lines_after=count_lines(shrunk.script),
        fails_on=bad.probe.version,
        passes_on=tuple(good.probe.version for good in target.good),
        unchecked=target.needs_control and not controls,
        runs=trials.runs,
        stopped=shrunk.stopped,
    )


def _prepare(target: Target, trials: Trials) -> tuple[list[Demand], tuple[int, ...]]:
    """The controls and the seeds that the whole script lives up to, in Python's own layout."""
    tree = parse(target.repro.script)
    assert tree
    script = rewritten(tree, {})
    for demand in (target.bad, *target.good):
        if not trials.prepare(demand, script):
            raise StoppedError(
                f"without its comments and layout, the script did not do the same again on "
                f"{demand.probe.version}"
            )
    controls = list(target.good)
    if target.eager and trials.quickly(target.eager, script):
        controls.insert(0, target.eager)
    seeds = CHANCY_SEEDS if target.chancy else OTHER_SEEDS
    steady = all(trials.quickly(target.bad, script, seed) for seed in seeds)
    return controls, seeds if steady else (0,) * len(seeds)
