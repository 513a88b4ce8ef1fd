"""Every check that the bot knows, and what they make of one attempt together."""

import re
from dataclasses import replace

from torch_repro.checks.crashes import CRASH
from torch_repro.checks.doubts import doubt_about_pass
from torch_repro.checks.exceptions import EXCEPTION
from torch_repro.checks.hangs import HANG
from torch_repro.checks.logs import GRAPH_BREAK, WARNED
from torch_repro.checks.memory import MEMORY
from torch_repro.checks.missing_error import MISSING_ERROR
from torch_repro.checks.model import Check, JudgeInput, Judgement, Runs, Sighting, cannot_run
from torch_repro.checks.named import judge_named
from torch_repro.checks.numerics import weighed
from torch_repro.checks.obstacles import refused_by_gpu, skipped_on_gpu
from torch_repro.checks.recompiles import RECOMPILATION
from torch_repro.checks.speed import SLOWDOWN
from torch_repro.checks.wrong_output import WRONG_OUTPUT, compares_values
from torch_repro.model.attempt import Spec
from torch_repro.model.case import Probe
from torch_repro.model.claim import Claim
from torch_repro.model.finding import Symptom
from torch_repro.model.reading import Repro
from torch_repro.source.measuring import watchable_loops
from torch_repro.source.own_verdicts import exits_by_itself
from torch_repro.source.traits import allocates

CHECKS = (
    EXCEPTION, CRASH, HANG, GRAPH_BREAK, WARNED, WRONG_OUTPUT, MISSING_ERROR, RECOMPILATION, MEMORY,
    SLOWDOWN,
)  # fmt: skip
# As floats these are zero and 3e38, so no sum of them can hide which one it was given.
MEMORY_FILLS = (0x7F, 0x00)
ABOUT_IMPORT = re.compile(r"\bimport|Import|ModuleNotFound|module '[\w.]+' has no attribute")


def checks_for(claim: Claim) -> list[Check]:
    return [check for check in CHECKS if check.is_always_made or check.is_claimed(claim)]


def looked_for(claim: Claim, repro: Repro) -> str:
    kinds = (words for check in checks_for(claim) for words in check.looks_for(claim, repro))
    return ", or ".join(kinds) or "no failure that a run can show"


def quotes_by_symptom(claim: Claim) -> dict[Symptom, list[str]]:
    """For each symptom that the report claims, its words for it."""
    return {one.symptom: list(one.quotes(claim)) for one in CHECKS if one.is_claimed(claim)}


def runs_for(claim: Claim, repro: Repro) -> Runs:
    """All that the checks need together."""
    needs = [check.needs(claim, repro) for check in checks_for(claim)]
    return Runs(
        next((one.measure for one in needs if one.measure), None),
        ",".join(one.logs for one in needs if one.logs) or None,
        {name: value for one in needs for name, value in one.env.items()},
        any(one.one_seed for one in needs),
    )


def judge(given: JudgeInput) -> Judgement:
    if obstacle := refused_by_gpu(given):
        return cannot_run(obstacle)
    judgement = (
        _by_test(given) or judge_named(given) or _by_exit_status(given) or _by_symptoms(given)
    )
    judgement = weighed(given, judgement)
    if judgement.outcome == "same_failure":
        sighting = Sighting(given.behaviour, judgement.error, given.eager_behaviour)
        return replace(judgement, sighting=sighting)
    if obstacle := skipped_on_gpu(given):
        return cannot_run(obstacle)
    return judgement


def _by_test(given: JudgeInput) -> Judgement | None:
    """A test says itself whether it has passed. Its failures are judged like any other."""
    seen = given.seen
    if not given.repro.test or seen.uncaught or seen.signal or seen.limit:
        return None
    if seen.test == "passed":
        return Judgement("passes")
    if seen.test == "skipped" or "no tests ran" in seen.stderr or " skipped" in seen.stderr:
        return Judgement("inconclusive", "the test was skipped, or not collected")
    is_same = not given.claim.is_loud
    summary = f"pytest ends with exit status {seen.exit_code} before the test does"
    return Judgement("same_failure" if is_same else "other_failure", summary, symptom="exception")


def _by_exit_status(given: JudgeInput) -> Judgement | None:
    """For a script whose own check ends in 0 where the bug shows, and otherwise in a failure."""
    seen, script = given.seen, given.repro.script
    failing = [one.behaviour.seen for one in given.confirmed.sightings]
    if (
        seen.uncaught
        or not (seen.exit_code and failing)
        or any(one.exit_code != 0 for one in failing)
    ):
        return None
    if not all(exits_by_itself(script, one.reached) for one in (seen, *failing)):
        return None
    clean = replace(given, seen=seen.but(exit_code=0))
    judgement = _by_symptoms(clean)
    if judgement.symptom == "wrong_output" and judgement.outcome == "other_failure":
        passes = Judgement("passes", "the script's own check finds no bug")
        return doubt_about_pass(clean) or passes
    return judgement


def _by_symptoms(given: JudgeInput) -> Judgement:
    # The first to decide speaks for an attempt that did not run through.
    checks = sorted(checks_for(given.claim), key=lambda check: not check.comes_first)
    decided = filter(None, (check.judge(given) for check in checks))
    if not given.seen.ran_through or given.behaviour.signals:
        return next(decided)
    made, confirmed = list(decided), given.confirmed
    if made and made[0].symptom == "missing_error":
        # What the script caught is the very thing that this check has weighed.
        return made[0]
    eager_runs = max((judgement.eager_runs for judgement in made), default=0)
    same = [judgement for judgement in made if judgement.outcome == "same_failure"]
    if not same and confirmed and made and made[0].outcome == "passes" and given.behaviour.errors:
        # The error that was asked for has taken the failure's place, and so has its output.
        made = [one for one in made if one.symptom != "wrong_output"]
    # Once the failure is known, only an error, or a doubt of its own kind, is in a pass's way.
    kinds = {*confirmed.symptoms, "exception", None}
    relevant = [one for one in made if not confirmed or one.symptom in kinds]
    doubts = [
        one for one in (*relevant, doubt_about_pass(given)) if one and one.outcome != "passes"
    ]
    # A measure is worth comparing only where nothing else is in doubt.
    doubts.sort(key=lambda judgement: bool(judgement.measures))
    passes = sorted(relevant, key=lambda judgement: not judgement.summary)
    judgement = next(iter(same or doubts or passes), Judgement("passes"))
    return replace(judgement, eager_runs=eager_runs)


def _may_be_about_starting(claim: Claim) -> bool:
    """A fork hides what an import does, and can cause a hang or a crash of its own."""
    errors = (*claim.errors, *claim.unlabelled.errors)
    said = "\n".join(f"{one.kind} {one.message[:200]} {one.user_lines[-1:]}" for one in errors)
    return bool(claim.warnings or claim.hangs or claim.crash_signal or ABOUT_IMPORT.search(said))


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
        seed=probe.repeat if probe.mode == "as_written" and not runs.one_seed else 0,
        trace_output=not repro.test,
        tests=repro.test,
        # A repeat is what confirms a range or a change, so it is always a new process.
        may_fork=(is_eager or not probe.repeat)
        and runs.measure not in ("time", "memory")
        and not _may_be_about_starting(claim),
        has_libraries=bool({*repro.packages} - {"pytest", "numpy", "expecttest"}),
        memory_fill=MEMORY_FILLS[probe.repeat % 2]
        if probe.mode == "twin" and allocates(repro.script)
        else None,
        eager_random=compares_values(claim, repro) or probe.mode == "float64",
        float64=probe.mode == "float64",
        replaceable=repro.replaceable,
        reported_errors=tuple(error.message for error in claim.errors if repro.replaceable),
        measure=None if is_eager else runs.measure,
        watched_loops=() if is_eager else tuple(loop.lineno for loop in loops),
    )
