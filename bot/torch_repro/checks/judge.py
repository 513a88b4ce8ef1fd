"""Every check that the bot knows, and what they make of one attempt together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from torch_repro.checks import endings
from torch_repro.checks.doubts import doubt_about_pass
from torch_repro.checks.endings import cannot_run, ran_through
from torch_repro.checks.logs import judge_graph_breaks, judge_warnings
from torch_repro.checks.memory import judge_memory
from torch_repro.checks.missing_error import judge_missing_error
from torch_repro.checks.model import JudgeInput, Judgement
from torch_repro.checks.obstacles import refused_by_gpu, skipped_on_gpu
from torch_repro.checks.recompiles import judge_recompiles
from torch_repro.checks.speed import judge_timings
from torch_repro.checks.wrong_output import judge_values
from torch_repro.model.attempt import Measure, Spec
from torch_repro.model.case import Probe
from torch_repro.model.claim import (
    GRAPHS,
    LEAK,
    MEMORY,
    MISSING_ERROR,
    RECOMPILATION,
    SPEED,
    Claim,
    means_values,
)
from torch_repro.model.finding import Symptom
from torch_repro.model.reading import Repro
from torch_repro.source.measuring import watchable_loops

Decide = Callable[[JudgeInput], Judgement | None]


@dataclass(frozen=True)
class Runs:
    """What a symptom needs of its attempts."""

    measure: Measure | None = None
    logs: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    # Its attempts are compared with each other, so all get the same random numbers.
    one_seed: bool = False
    # They are compared with those of an older build, in turns.
    between_builds: bool = False


@dataclass(frozen=True)
class Check:
    symptom: Symptom
    # It gives None for an attempt that shows nothing of this symptom.
    decide: Decide
    applies: Callable[[Claim], object] = lambda _: True
    needs: Callable[[Claim, Repro], Runs] = lambda _claim, _repro: Runs()


def _complains_of(*complaints: str) -> Callable[[Claim], bool]:
    return lambda claim: claim.unobservable in complaints


def _always(runs: Runs) -> Callable[[Claim, Repro], Runs]:
    return lambda _claim, _repro: runs


def _at_clean_exit(decide: Decide) -> Decide:
    return lambda given: decide(given) if endings.ran_through(given.seen) else None


def compares_values(claim: Claim, repro: Repro) -> bool:
    prints = repro.compiles and "print" in repro.script
    return claim.wrong_result or (means_values(claim) and prints)


# The first to decide speaks for an attempt that did not run through. A check that always applies
# is made whatever the report's words are, and the claim decides only what a hit may be called.
CHECKS = (
    Check("hang", endings.judge_limit),
    Check("missing_error", judge_missing_error, _complains_of(MISSING_ERROR)),
    Check(
        "recompilation",
        judge_recompiles,
        _complains_of(RECOMPILATION, GRAPHS),
        # torch 2.1 keeps the failed guards only on request.
        _always(Runs("recompiles", env={"TORCHDYNAMO_REPORT_GUARD_FAILURES": "1"})),
    ),
    Check("exception", endings.judge_errors),
    Check("crash", endings.judge_signal),
    Check(
        "graph_break",
        _at_clean_exit(judge_graph_breaks),
        lambda claim: claim.graph_break,
        _always(Runs(logs="graph_breaks")),
    ),
    Check("warning", _at_clean_exit(judge_warnings), lambda claim: claim.warnings),
    Check(
        "wrong_output",
        _at_clean_exit(judge_values),
        needs=lambda claim, repro: Runs(one_seed=compares_values(claim, repro)),
    ),
    Check(
        "memory",
        judge_memory,
        _complains_of(MEMORY, LEAK),
        _always(Runs("memory", one_seed=True, between_builds=True)),
    ),
    Check(
        "slowdown",
        judge_timings,
        _complains_of(SPEED),
        _always(Runs("time", one_seed=True, between_builds=True)),
    ),
)


def checks_for(claim: Claim) -> list[Check]:
    return [check for check in CHECKS if check.applies(claim)]


def runs_for(claim: Claim, repro: Repro) -> Runs:
    """All that the checks need together."""
    needs = [check.needs(claim, repro) for check in checks_for(claim)]
    return Runs(
        next((one.measure for one in needs if one.measure), None),
        ",".join(one.logs for one in needs if one.logs) or None,
        {name: value for one in needs for name, value in one.env.items()},
        any(one.one_seed for one in needs),
        any(one.between_builds for one in needs),
    )


def judge(given: JudgeInput) -> Judgement:
    if obstacle := refused_by_gpu(given):
        return cannot_run(obstacle)
    judgement = _by_symptoms(given)
    if judgement.outcome != "same_failure" and (obstacle := skipped_on_gpu(given)):
        return cannot_run(obstacle)
    return judgement


def _by_symptoms(given: JudgeInput) -> Judgement:
    decided = filter(None, (check.decide(given) for check in checks_for(given.claim)))
    if not ran_through(given.seen):
        return next(decided)
    made, confirmed = list(decided), given.confirmed
    if made and made[0].symptom == "missing_error":
        # What the script caught is the very thing that this check has weighed.
        return made[0]
    eager_runs = max((judgement.eager_runs for judgement in made), default=0)
    same = [judgement for judgement in made if judgement.outcome == "same_failure"]
    # Once the failure is known, only doubts of its own kind stand in the way of a pass.
    relevant = [one for one in made if not confirmed or one.symptom in confirmed.symptoms]
    doubts = [
        one for one in (*relevant, doubt_about_pass(given)) if one and one.outcome != "passes"
    ]
    # A measure is worth comparing only where nothing else is in doubt.
    doubts.sort(key=lambda judgement: bool(judgement.measures))
    passes = sorted(relevant, key=lambda judgement: not judgement.summary)
    judgement = next(iter(same or doubts or passes), Judgement("passes"))
    return replace(judgement, eager_runs=eager_runs)


def spec_for(repro: Repro, claim: Claim, probe: Probe) -> Spec:
    runs, is_eager = runs_for(claim, repro), probe.mode == "eager"
    env = {**runs.env, **repro.env}
    if runs.logs and runs.logs not in env.get("TORCH_LOGS", ""):
        env["TORCH_LOGS"] = ",".join(filter(None, (env.get("TORCH_LOGS"), runs.logs)))
    if is_eager:
        env["TORCHDYNAMO_DISABLE"] = "1"
    loops = watchable_loops(repro.script) if runs.measure == "memory" else ()
    return Spec(
        script=repro.script,
        files=repro.files,
        env=env,
        processes=repro.processes,
        # Where nothing is compared, a new seed shows what was luck.
        seed=0 if runs.one_seed or is_eager else probe.repeat,
        trace_output=True,
        eager_random=compares_values(claim, repro),
        replaceable=repro.replaceable,
        reported_errors=tuple(error.message for error in claim.errors if repro.replaceable),
        measure=None if is_eager else runs.measure,
        watched_loops=() if is_eager else tuple(loop.lineno for loop in loops),
    )
