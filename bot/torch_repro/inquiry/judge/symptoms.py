"""Every symptom that the judge knows: when it applies, which runs it needs, and how it decides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch_repro.claim import (
    GRAPHS,
    LEAK,
    MEMORY,
    MISSING_ERROR,
    RECOMPILATION,
    SPEED,
    Claim,
    means_values,
)
from torch_repro.finding import Symptom
from torch_repro.inquiry.judge import endings
from torch_repro.inquiry.judge.logs import judge_graph_breaks, judge_warnings
from torch_repro.inquiry.judge.memory import judge_memory
from torch_repro.inquiry.judge.missing_error import judge_missing_error
from torch_repro.inquiry.judge.model import JudgeInput, Judgement
from torch_repro.inquiry.judge.recompiles import judge_recompiles
from torch_repro.inquiry.judge.timings import judge_timings
from torch_repro.inquiry.judge.wrong_output import judge_values
from torch_repro.repro import Repro
from torch_repro.sandbox.model import Measure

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
