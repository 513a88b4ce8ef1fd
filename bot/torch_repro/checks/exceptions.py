"""Judges exceptions: uncaught ones, and those that the script catches."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from torch_repro.checks import failures, obstacles
from torch_repro.checks.doubts import NO_TEST_RAN
from torch_repro.checks.excerpts import excerpt, source_line
from torch_repro.checks.failures import Failure, RaisedAt, RaisedWith, Signature
from torch_repro.checks.in_its_place import (
    past_the_failure,
    was_there_before,
    why_it_is_right,
)
from torch_repro.checks.logs import LoggedAt
from torch_repro.checks.model import Check, JudgeInput, Judgement, at_accused_lines, cannot_run
from torch_repro.checks.reach import skipped_work
from torch_repro.model.claim import Claim, QuotedError
from torch_repro.model.finding import Obstacle
from torch_repro.model.reading import Repro
from torch_repro.source import messages
from torch_repro.source.own_verdicts import exits_by_itself, says_all_clear, says_zero_means_bug
from torch_repro.source.traits import checks_of_caught

# Any code raises these, so two of them on one line need more in common to be one failure.
GENERAL_CLASSES = frozenset({
    "AssertionError", "AttributeError", "Exception", "IndexError", "KeyError",
    "NotImplementedError", "RuntimeError", "TypeError", "ValueError",
})  # fmt: skip


USAGE_ERROR = re.compile(r"error: the following arguments are required: .*")


@dataclass(frozen=True)
class RaisedIn(Signature):
    file: str
    function: str


@dataclass(frozen=True)
class Exited(Signature):
    status: int | None


def judge_errors(given: JudgeInput) -> Judgement | None:
    behaviour = given.behaviour
    if behaviour.uncaught:
        return judge_exception(given, behaviour.uncaught)
    if behaviour.signals:
        return None
    return _failed_quietly(given) if given.seen.exit_code else judge_swallowed(given)


def _looks_for(claim: Claim, repro: Repro) -> Iterator[str]:
    if claim.errors:
        kind = next((one.kind.rpartition(".")[2] for one in claim.errors if one.kind), "error")
        yield f"the quoted {kind}{', in those words' * claim.wording.about_message}"
    elif claim.unlabelled.errors:
        yield "one of the quoted errors"
    is_other = claim.is_loud or claim.wrong_result or claim.warnings or claim.names_complaint
    if repro.role.said_to_fail and not is_other:
        yield f"an exception{at_accused_lines(repro)}"


def _failed_quietly(given: JudgeInput) -> Judgement:
    """A test runner, a launcher or the script itself reported the error and exited."""
    if NO_TEST_RAN.search(given.seen.output):
        return Judgement("inconclusive", "no test ran", question="whole_script")
    if usage := USAGE_ERROR.search(given.seen.output):
        subject = usage[0].removeprefix("error: ")
        return cannot_run(Obstacle(kind="missing_file", subject=subject, fault="input"))
    found = (*given.behaviour.caught, *given.behaviour.written)
    judgements = [judge_exception(given, failure) for failure in found]
    same = [judgement for judgement in judgements if judgement.outcome == "same_failure"]
    # An error that the script handled says nothing about why it then exited with a failure.
    others = [
        one for one in judgements if one.outcome != "passes" and not _is_bystander(given, one)
    ]
    wanted = [one for one in judgements if one.outcome == "passes" and given.confirmed]
    return next(iter(same or others or wanted), None) or _exited(given)


def _exited(given: JudgeInput) -> Judgement:
    """A script may do its own check at its end, and tell the result only by its exit status."""
    seen, claim = given.seen, given.claim
    signature = Exited(seen.exit_code)
    is_meant = (
        given.anchoring
        and not claim.is_loud
        and (given.repro.role.said_to_fail or claim.wrong_result)
    )
    script = given.repro.script
    is_clear = says_zero_means_bug(script) or says_all_clear(seen.stdout[-200:])
    exits = exits_by_itself(script, seen.reached) and not (
        skipped_work(given.behaviour) or is_clear
    )
    # A message says why it gave up, and that is seldom the bug.
    is_check = exits and (
        given.passes_elsewhere or not seen.stderr.strip() or "Warning" in seen.stderr
    )
    same = is_check and (is_meant or signature in given.confirmed.signatures)
    return Judgement(
        "same_failure" if same and not given.other_device else "other_failure",
        f"exit status {seen.exit_code}",
        excerpt(seen.stderr),
        "exception",
        signatures=frozenset({signature}),
    )


def judge_exception(given: JudgeInput, failure: Failure) -> Judgement:
    claim = given.claim
    other = Judgement(
        "other_failure",
        failure.summary,
        failure.traceback,
        "exception",
        signatures=frozenset({failure.signature, failure.words_signature, *_places(failure)}),
        error=failure,
        missing_api=obstacles.lacks_api(failure),
    )
    same = replace(other, outcome="same_failure")
    if obstacle := obstacles.environment_obstacle(failure):
        return replace(other, outcome="cannot_run", obstacle=obstacle)

    match = failures.compare(claim.errors, failure)
    if _is_expected_error(given, failure, match):
        return Judgement("passes", f"raises what the report expects: {failure.summary}")
    if match and not _may_be_due_to_device(given, failure):
        return (
            other
            if match == "reworded" and claim.wording.about_message
            else replace(same, reworded=match == "reworded")
        )
    if failures.compare(claim.unlabelled.errors, failure):
        summary = (
            f"it raises one of the quoted errors, which may be the right one: {failure.summary}"
        )
        return Judgement("inconclusive", summary, failure.traceback, question="which_quote")
    if further := past_the_failure(given, failure):
        return further
    if obstacle := obstacles.script_obstacle(failure, given.repro.script):
        return replace(other, outcome="cannot_run", obstacle=obstacle)

    known = given.confirmed.signatures
    if failure.words_signature in known and (
        failure.signature in known or not _has_no_message(failure)
    ):
        return replace(same, reworded=bool(claim.errors))
    if not other.missing_api and (reason := why_it_is_right(given, failure)):
        return Judgement("passes", f"raises {reason}: {failure.summary}")
    if not (other.missing_api or claim.wording.about_message) and _is_reworded(given, failure):
        return replace(same, reworded=True)
    if given.anchoring and any(failures.is_in_text(failure, text) for text in claim.passages):
        return same
    if given.anchoring and _is_the_complaint(given, failure):
        return replace(same, reworded=bool(claim.errors))
    is_open = given.confirmed.sightings or (given.at_home and not given.confirmed)
    compares = (
        is_open and given.repro.traits.compiles and not (other.missing_api or failure.is_own_check)
    )
    return replace(other, eager_runs=int(bool(compares)))


def _is_bystander(given: JudgeInput, judgement: Judgement) -> bool:
    return judgement.error is not None and was_there_before(given, judgement.error)


def judge_swallowed(given: JudgeInput) -> Judgement | None:
    """For a script that exits 0: the failure may have been caught, or only logged."""
    behaviour, script = given.behaviour, given.repro.script
    # An error that the script asserts on may be the wanted one, so only a quote can accuse it.
    checks = {RaisedAt("AssertionError", source_line(script, n)) for n in checks_of_caught(script)}
    is_alone = len(behaviour.errors) == 1 and not checks
    surfaced = [
        judge_exception(replace(given, anchoring=given.anchoring and is_alone), one)
        for one in behaviour.errors
    ]
    written = [
        judge_exception(replace(given, anchoring=False), failure)
        for failure in behaviour.written
        # A script may print the error that it expects, as text.
        if failure.messages[0] not in script
    ]
    if same := [one for one in (*surfaced, *written) if one.outcome == "same_failure"]:
        return same[0]
    if checks & given.confirmed.signatures or (given.claim.wrong_result and not given.confirmed):
        return None
    new = [one for one in surfaced if not _is_bystander(given, one)]
    return min(new, key=lambda one: one.outcome == "passes", default=None)


def _places(failure: Failure) -> list[Signature]:
    """The function that raised it. Compiled code has no frames, so its caller stands for it."""
    return [RaisedIn(frame.file.rpartition("/")[2], frame.name) for frame in failure.frames[-1:]]


def _is_expected_error(given: JudgeInput, failure: Failure, match: str | None) -> bool:
    """The error that the reporter asks for, or the script's own that should end it."""
    claim = given.claim
    if match == "same" and not claim.wording.about_message:
        return False
    if failures.compare(claim.expected.errors, failure) == "same":
        # A better message often starts with the old one, and then holds both quotes.
        def closest(quotes: Sequence[QuotedError]) -> tuple[float, int]:
            scores = (
                (messages.likeness(q.message, failure.messages[-1]), len(q.message)) for q in quotes
            )
            return max(scores, default=(0, 0))

        return match != "same" or closest(claim.expected.errors) > closest(claim.errors)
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
    if failure.kind in failures.REFUSALS and LoggedAt("graph_break", failure.line) in known:
        return True
    if failure.signature not in known:
        return False
    old = [one.error for one in given.confirmed.sightings if one.error]
    if old and failure.is_deliberate and all(one.is_internal for one in old):
        return False
    shares_words = any(
        failures.shares_words(failure, one) for one in given.confirmed.of_kind(RaisedWith)
    )
    return (
        failure.kind not in GENERAL_CLASSES
        or shares_words
        or not known.isdisjoint(_places(failure))
    )


def _has_no_message(failure: Failure) -> bool:
    return not failure.words_signature.words


def _may_be_due_to_device(given: JudgeInput, failure: Failure) -> bool:
    """A bare `assert` on numbers may fail on the CPU for reasons of its own."""
    return given.other_device and _has_no_message(failure) and failure.line.startswith("assert")


def _is_the_complaint(given: JudgeInput, failure: Failure) -> bool:
    """On the reporter's build, it is at the accused statement, and a second sign speaks for it."""
    claim, repro, eager = given.claim, given.repro, given.eager_behaviour
    quoted_lines = {line for error in claim.errors for line in error.user_lines}
    is_accused = not repro.role.accused or not set(repro.role.accused).isdisjoint(failure.stack)
    if not (is_accused or failure.line in quoted_lines) or claim.crash_signal or claim.hangs:
        return False
    # Dynamo traces the same way on any device. Any other error may be due to the move.
    from_dynamo = failure.classes[0] in {"InternalTorchDynamoError", *failures.REFUSALS}
    if given.other_device and not (from_dynamo and "cpu" not in failure.summary.lower()):
        return claim.graph_break is not None and failure.kind in failures.REFUSALS
    checks_itself = failure.is_own_check or failure.is_raised_by_script
    is_ours = checks_itself or "ImportError" in failure.summary
    needs_compiling = bool(eager and eager.seen.ran_through and not eager.errors) and not is_ours
    if claim.is_loud:
        return not is_ours and _is_retold(claim, failure, needs_compiling)
    if claim.graph_break and failure.kind in failures.REFUSALS:
        return True
    if failure.is_raised_by_script and not (failure.is_own_check or given.passes_elsewhere):
        return False
    is_quiet = claim.wrong_result or claim.warnings or claim.names_complaint
    if is_quiet and repro.role.accused:
        is_told = repro.role.said_to_fail and failure.kind in claim.passages
        return is_told or (checks_itself and (repro.role.said_to_fail or claim.wrong_result))
    is_a_fault = (failure.is_internal or needs_compiling) and not (is_quiet or repro.role.differs)
    return repro.role.said_to_fail or is_a_fault or (claim.wrong_result and checks_itself)


def _is_retold(claim: Claim, failure: Failure, needs_compiling: bool) -> bool:
    """The report quotes an error in other words than the reporter's own build has for it."""
    quotes = [failures.from_quote(error) for error in claim.errors[:1]]
    if claim.unlabelled.errors or claim.wording.about_message or obstacles.lacks_api(failure):
        return False
    return any(
        bool({*quote.classes} & {*failure.classes} or not quote.classes)
        and (failure.is_internal or needs_compiling or quote.line == failure.line)
        and (
            quote.is_internal == failure.is_internal
            or failures.shares_words(failure, quote.words_signature)
        )
        for quote in quotes
    )


EXCEPTION = Check(
    "exception",
    lambda claim: claim.errors,
    judge_errors,
    _looks_for,
    quotes=lambda claim: (failures.from_quote(error).summary for error in claim.errors),
    is_always_made=True,
)
