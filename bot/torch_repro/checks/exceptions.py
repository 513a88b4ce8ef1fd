"""Judges exceptions: uncaught ones, and those that the script catches."""

from collections.abc import Sequence
from dataclasses import replace

from torch_repro.checks import failures, obstacles
from torch_repro.checks.excerpts import source_line
from torch_repro.checks.failures import Failure
from torch_repro.checks.model import JudgeInput, Judgement, Signature
from torch_repro.model.claim import UNSTATED, QuotedError
from torch_repro.source import messages
from torch_repro.source.traits import checks_of_caught

# Any code raises these, so two of them on one line need more in common to be one failure.
GENERAL_CLASSES = frozenset({
    "AssertionError", "AttributeError", "Exception", "IndexError", "KeyError",
    "NotImplementedError", "RuntimeError", "TypeError", "ValueError",
})  # fmt: skip


def judge_exception(given: JudgeInput, failure: Failure) -> Judgement:
    claim = given.claim
    other = Judgement(
        "other_failure",
        failure.summary,
        failure.traceback,
        "exception",
        signatures=frozenset({failure.signature, failure.words_signature, *_places(failure)}),
        missing_api=obstacles.lacks_api(failure),
    )
    same = replace(other, outcome="same_failure")
    if obstacle := obstacles.environment_obstacle(failure):
        return replace(other, outcome="cannot_run", obstacle=obstacle)

    match = failures.compare(claim.errors, failure)
    if _is_wanted(given, failure, match):
        return Judgement("passes", f"raises what the report expects: {failure.summary}")
    if match and not _could_be_the_move(given, failure):
        return (
            other
            if match == "reworded" and claim.about_message
            else replace(same, reworded=match == "reworded")
        )
    if failures.compare(claim.unlabelled_errors, failure):
        summary = (
            f"it raises one of the quoted errors, which may be the right one: {failure.summary}"
        )
        return Judgement("inconclusive", summary, failure.traceback, question="which_quote")
    if obstacle := obstacles.script_obstacle(failure, given.repro.script):
        # Once the failure is known, this build got past it, or else stopped before it.
        got_further = given.confirmed and obstacle.kind == "undefined_name"
        return other if got_further else replace(other, outcome="cannot_run", obstacle=obstacle)

    known = given.confirmed.signatures
    if failure.words_signature in known and (failure.signature in known or not _wordless(failure)):
        return replace(same, reworded=bool(claim.errors))
    if not (other.missing_api or claim.about_message) and _is_reworded(given, failure):
        return replace(same, reworded=True)
    return same if given.anchoring and _is_what_they_mean(given, failure) else other


def judge_swallowed(given: JudgeInput) -> Judgement | None:
    """For a script that exits 0: the failure may have been caught, or only logged."""
    seen, script = given.seen, given.repro.script
    # An error that the script asserts on may be the wanted one, so only a quote can accuse it.
    checks = {("raise", "AssertionError", source_line(script, n)) for n in checks_of_caught(script)}
    handling = replace(given, anchoring=given.anchoring and len(seen.caught) == 1 and not checks)
    caught = [judge_exception(handling, failures.from_thrown(one, script)) for one in seen.caught]
    written = [
        judge_exception(replace(given, anchoring=False), failure)
        for failure in (*failures.written_in(seen.stdout), *failures.written_in(seen.stderr))
        # A script may print the error that it expects, as text.
        if failure.messages[0] not in script
    ]
    same = [judgement for judgement in (*caught, *written) if judgement.outcome == "same_failure"]
    others = [one for one in caught if one.outcome not in ("same_failure", "passes")]
    if same:
        bystanders = frozenset().union(*(judgement.signatures for judgement in others))
        return replace(same[0], bystanders=bystanders)
    if checks & given.confirmed.signatures:
        return None
    if "exception" in given.confirmed.symptoms or not (given.confirmed or given.claim.wrong_result):
        # A control that fails by design also failed where the reported failure showed.
        return next(
            (one for one in others if not one.signatures & given.confirmed.bystanders), None
        )
    return None


def _places(failure: Failure) -> list[Signature]:
    """The function that raised it. Compiled code has no frames, so its caller stands for it."""
    return [("in", frame.file.rpartition("/")[2], frame.name) for frame in failure.frames[-1:]]


def _is_wanted(given: JudgeInput, failure: Failure, match: str | None) -> bool:
    """The error that the reporter asks for, or the script's own that should end it."""
    claim = given.claim
    if match == "same" and not claim.about_message:
        return False
    if failures.compare(claim.expected_errors, failure) == "same":
        # A better message often starts with the old one, and then holds both quotes.
        def closest(quotes: Sequence[QuotedError]) -> tuple[float, int]:
            scores = (
                (messages.likeness(q.message, failure.messages[-1]), len(q.message)) for q in quotes
            )
            return max(scores, default=(0, 0))

        return match != "same" or closest(claim.expected_errors) > closest(claim.errors)
    return (
        bool(claim.hangs or claim.crash_signal)
        and failure.is_raised_by_script
        and not failure.is_own_check
    )


def _is_reworded(given: JudgeInput, failure: Failure) -> bool:
    """Other words from the same cause: the innermost class, on the line of the confirmed one."""
    known = given.confirmed.signatures
    if not failure.line or failure.kind in failures.WRAPPERS:
        return False
    if failure.kind in failures.REFUSALS and ("break", failure.line) in known:
        return True
    if failure.signature not in known:
        return False
    said = set(failure.words_signature[2:])
    shares_words = any(
        len(said & set(one[2:])) > len(said | set(one[2:])) * messages.RELATED
        for one in given.confirmed.of_kind("words")
    )
    return (
        failure.kind not in GENERAL_CLASSES
        or shares_words
        or not known.isdisjoint(_places(failure))
    )


def _wordless(failure: Failure) -> bool:
    return failure.words_signature == ("words", failure.kind)


def _could_be_the_move(given: JudgeInput, failure: Failure) -> bool:
    """A bare `assert` on numbers may fail on the CPU for reasons of its own."""
    return given.other_device and _wordless(failure) and failure.line.startswith("assert")


def _is_what_they_mean(given: JudgeInput, failure: Failure) -> bool:
    """Nothing is quoted, so it must be of the reported kind, and at the accused statement."""
    claim, repro = given.claim, given.repro
    if claim.is_loud or (repro.accused and set(repro.accused).isdisjoint(failure.stack)):
        return False
    if claim.graph_break and failure.kind in failures.REFUSALS:
        return True
    if failure.is_raised_by_script and not (failure.is_own_check or given.passes_elsewhere):
        return False
    if given.other_device:
        # Dynamo traces the same way on any device. Any other error may be due to the move.
        from_dynamo = failure.classes[0] in {"InternalTorchDynamoError", *failures.REFUSALS}
        return repro.said_to_fail and from_dynamo and "cpu" not in failure.summary.lower()
    checks_itself = failure.is_own_check or failure.is_raised_by_script
    is_quiet = claim.wrong_result or claim.warnings or claim.unobservable not in (None, UNSTATED)
    if is_quiet and repro.accused:
        return checks_itself and (repro.said_to_fail or claim.wrong_result)
    return repro.said_to_fail or (claim.wrong_result and checks_itself)
