"""Which builds a patch is tried on, and what its two runs mean. Pure."""

from collections.abc import Sequence

from torch_repro.checks.behaviour import Behaviour
from torch_repro.checks.differences import difference, ending_of, noise_in
from torch_repro.checks.named import is_right
from torch_repro.model.claim import Claim
from torch_repro.model.finding import PatchResult, ShownBehaviour
from torch_repro.search.known_failure import KnownFailure
from torch_repro.search.runs import JudgedRun


def builds_to_try(failure: KnownFailure) -> list[str]:
    """The newest first. Those that pass come last, and none that is older than the failure."""
    runs = {
        build: run
        for build, run in failure.evidence.runs.items()
        if run.attempt.observation and run.outcome != "cannot_run"
    }
    builds = (
        list(runs)[list(runs).index(failure.evidence.having("same_failure")[0]) :]
        if failure.failing
        else list(runs)
    )
    builds.reverse()
    return sorted(
        builds,
        key=lambda one: (
            runs[one].outcome != "same_failure",
            is_fine(runs[one], failure.case.claim),
        ),
    )


def is_fine(run: JudgedRun, claim: Claim) -> bool:
    """Where the report is about an error, running through without one leaves nothing to fix."""
    seen = run.attempt.observation
    is_quiet = (
        seen and seen.ran_through and not seen.caught and claim.is_loud and not claim.wrong_result
    )
    return run.outcome == "passes" or (run.outcome == "inconclusive" and bool(is_quiet))


def compared(
    runs: tuple[JudgedRun, JudgedRun],
    twins: tuple[Sequence[Behaviour], Sequence[Behaviour]],
    claim: Claim,
) -> PatchResult:
    """Each pair has the side without the patch first."""
    before, after = (run.outcome for run in runs)
    found = difference(twins[0][0], twins[1][0], noise_in(twins))
    sides = (
        (found.first, found.second)
        if found
        else [_shown(run, own[0]) for run, own in zip(runs, twins, strict=True)]
    )
    result = PatchResult(
        result="changes" if found else "no_effect", without_patch=sides[0], with_patch=sides[1]
    )
    if before == "same_failure":
        return result.but(
            result={"passes": "fixes", "same_failure": "no_effect"}.get(after, result.result)
        )
    is_granted = found and found.lines and claim.may_mean_values and is_right(found, claim)
    return result.but(result="fixes") if is_granted else result


def _shown(run: JudgedRun, behaviour: Behaviour) -> ShownBehaviour:
    is_silent = run.outcome == "same_failure" and behaviour.seen.ran_through
    return (
        ShownBehaviour(kind="shows", text=run.judgement.summary)
        if is_silent
        else ending_of(behaviour)
    )
