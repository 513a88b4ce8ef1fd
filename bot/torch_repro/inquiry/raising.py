"""Judges exceptions: uncaught ones, and those that the script catches and prints."""

from dataclasses import replace

from torch_repro.inquiry import failures, trouble
from torch_repro.inquiry.failures import Failure
from torch_repro.inquiry.model import Judgement
from torch_repro.inquiry.scene import Scene


def judge_exception(scene: Scene, failure: Failure) -> Judgement:
    other = Judgement(
        "other_failure",
        failure.summary,
        failure.traceback,
        "exception",
        marks=frozenset({failure.mark, failure.words_mark}),
        missing_api=trouble.lacks_api(failure),
    )
    same = replace(other, outcome="same_failure")
    if obstacle := trouble.environment_trouble(failure):
        return replace(other, outcome="cannot_run", obstacle=obstacle)
    match = failures.compare(scene.claim.errors, failure)
    if match and not _could_be_the_move(scene, failure):
        return replace(same, reworded=match == "reworded")
    if obstacle := trouble.script_trouble(failure):
        return replace(other, outcome="cannot_run", obstacle=obstacle)

    marks = scene.confirmed.marks
    if failure.words_mark in marks and (failure.mark in marks or not _wordless(failure)):
        return replace(same, reworded=bool(scene.claim.errors))
    refused_there = failure.kind in failures.REFUSALS and ("break", failure.line) in marks
    if failure.line and not other.missing_api and (failure.mark in marks or refused_there):
        return replace(same, reworded=True)
    return same if scene.anchoring and _is_what_they_mean(scene, failure) else other


def judge_swallowed(scene: Scene) -> Judgement | None:
    """For a script that exits 0: the failure may have been caught, or only logged."""
    seen, script = scene.seen, scene.repro.script
    handling = replace(scene, anchoring=scene.anchoring and len(seen.caught) == 1)
    caught = [judge_exception(handling, failures.from_thrown(one, script)) for one in seen.caught]
    written = [
        judge_exception(replace(scene, anchoring=False), failure)
        for failure in (*failures.written_in(seen.stdout), *failures.written_in(seen.stderr))
        # A script may print the error that it expects, as text.
        if failure.messages[0] not in script
    ]
    same = [judgement for judgement in (*caught, *written) if judgement.outcome == "same_failure"]
    others = [judgement for judgement in caught if judgement.outcome != "same_failure"]
    if same:
        bystanders = frozenset().union(*(judgement.marks for judgement in others))
        return replace(same[0], bystanders=bystanders)
    if "exception" in scene.confirmed.symptoms or not (scene.confirmed or scene.claim.wrong_result):
        # A control that fails by design also failed where the reported failure showed.
        return next((one for one in others if not one.marks & scene.confirmed.bystanders), None)
    return None


def _wordless(failure: Failure) -> bool:
    return failure.words_mark == ("words", failure.kind)


def _could_be_the_move(scene: Scene, failure: Failure) -> bool:
    """A bare `assert` on numbers may fail on the CPU for reasons of its own."""
    return scene.other_device and _wordless(failure) and failure.line.startswith("assert")


def _is_what_they_mean(scene: Scene, failure: Failure) -> bool:
    claim = scene.claim
    if claim.graph_break and failure.kind in failures.REFUSALS and not claim.errors:
        return True
    if claim.errors or claim.crash_signal or claim.hangs:
        return False
    if scene.other_device:
        # Dynamo traces the same way on any device. Any other error may be due to the move.
        from_dynamo = failure.classes[0] in {"InternalTorchDynamoError", *failures.REFUSALS}
        return scene.repro.said_to_fail and from_dynamo and "cpu" not in failure.summary.lower()
    checks_itself = claim.wrong_result and failure.classes == ("AssertionError",)
    return scene.repro.said_to_fail or (checks_itself and "assert" in failure.line)
