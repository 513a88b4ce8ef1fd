"""Judges exceptions: uncaught ones, and those that the script catches and prints."""

from dataclasses import replace

from torch_repro.inquiry.judge import failures, obstacles
from torch_repro.inquiry.judge.failures import Failure
from torch_repro.inquiry.judge.model import JudgeInput, Judgement


def judge_exception(given: JudgeInput, failure: Failure) -> Judgement:
    other = Judgement(
        "other_failure",
        failure.summary,
        failure.traceback,
        "exception",
        signatures=frozenset({failure.signature, failure.words_signature}),
        missing_api=obstacles.lacks_api(failure),
    )
    same = replace(other, outcome="same_failure")
    if obstacle := obstacles.environment_obstacle(failure):
        return replace(other, outcome="cannot_run", obstacle=obstacle)
    match = failures.compare(given.claim.errors, failure)
    if match and not _could_be_the_move(given, failure):
        return replace(same, reworded=match == "reworded")
    if obstacle := obstacles.script_obstacle(failure):
        return replace(other, outcome="cannot_run", obstacle=obstacle)

    signatures = given.confirmed.signatures
    if failure.words_signature in signatures and (
        failure.signature in signatures or not _wordless(failure)
    ):
        return replace(same, reworded=bool(given.claim.errors))
    refused_there = failure.kind in failures.REFUSALS and ("break", failure.line) in signatures
    if (
        failure.line
        and not other.missing_api
        and (failure.signature in signatures or refused_there)
    ):
        return replace(same, reworded=True)
    return same if given.anchoring and _is_what_they_mean(given, failure) else other


def judge_swallowed(given: JudgeInput) -> Judgement | None:
    """For a script that exits 0: the failure may have been caught, or only logged."""
    seen, script = given.seen, given.repro.script
    handling = replace(given, anchoring=given.anchoring and len(seen.caught) == 1)
    caught = [judge_exception(handling, failures.from_thrown(one, script)) for one in seen.caught]
    written = [
        judge_exception(replace(given, anchoring=False), failure)
        for failure in (*failures.written_in(seen.stdout), *failures.written_in(seen.stderr))
        # A script may print the error that it expects, as text.
        if failure.messages[0] not in script
    ]
    same = [judgement for judgement in (*caught, *written) if judgement.outcome == "same_failure"]
    others = [judgement for judgement in caught if judgement.outcome != "same_failure"]
    if same:
        bystanders = frozenset().union(*(judgement.signatures for judgement in others))
        return replace(same[0], bystanders=bystanders)
    if "exception" in given.confirmed.symptoms or not (given.confirmed or given.claim.wrong_result):
        # A control that fails by design also failed where the reported failure showed.
        return next(
            (one for one in others if not one.signatures & given.confirmed.bystanders), None
        )
    return None


def _wordless(failure: Failure) -> bool:
    return failure.words_signature == ("words", failure.kind)


def _could_be_the_move(given: JudgeInput, failure: Failure) -> bool:
    """A bare `assert` on numbers may fail on the CPU for reasons of its own."""
    return given.other_device and _wordless(failure) and failure.line.startswith("assert")


def _is_what_they_mean(given: JudgeInput, failure: Failure) -> bool:
    claim = given.claim
    if claim.graph_break and failure.kind in failures.REFUSALS and not claim.errors:
        return True
    if claim.errors or claim.crash_signal or claim.hangs:
        return False
    if given.other_device:
        # Dynamo traces the same way on any device. Any other error may be due to the move.
        from_dynamo = failure.classes[0] in {"InternalTorchDynamoError", *failures.REFUSALS}
        return given.repro.said_to_fail and from_dynamo and "cpu" not in failure.summary.lower()
    checks_itself = claim.wrong_result and failure.classes == ("AssertionError",)
    return given.repro.said_to_fail or (checks_itself and "assert" in failure.line)
