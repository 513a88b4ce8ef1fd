"""Judges an error that has taken the reported failure's place on another build."""

from torch_repro.checks import failures, obstacles
from torch_repro.checks.behaviour import Behaviour
from torch_repro.checks.failures import Failure
from torch_repro.checks.model import JudgeInput, Judgement
from torch_repro.checks.reach import missed_line
from torch_repro.model.attempt import SCRIPT


def past_the_failure(given: JudgeInput, failure: Failure) -> Judgement | None:
    """A mistake of the script's own, in a statement that the failing build never got to."""
    sightings, reached = given.confirmed.sightings, given.seen.reached
    is_scripts = failure.frames and failure.frames[-1].file == SCRIPT and failure.is_accident
    is_undefined = obstacles.script_obstacle(failure, given.repro.script)
    if not (
        sightings
        and reached
        and failure is given.behaviour.uncaught
        and (is_scripts or is_undefined)
    ):
        return None
    stopped = (
        one.behaviour.seen for one in sightings if one.behaviour.uncaught or one.behaviour.signals
    )
    before = {line for seen in stopped for line in seen.reached or ()}
    if not before or missed_line(given) or not {*failure.stack} & ({*reached} - before):
        return None
    summary = f"it gets past the failure, and stops at the script's own mistake: {failure.summary}"
    is_plain = is_undefined and is_undefined.kind == "undefined_name" and not _new_errors(given)
    return Judgement("passes" if is_plain else "inconclusive", summary, question="whole_script")


def _new_errors(given: JudgeInput) -> list[Failure]:
    return [one for one in given.behaviour.caught if not was_there_before(given, one)]


def why_it_is_right(given: JudgeInput, failure: Failure) -> str | None:
    """For an error that has taken the failure's place."""
    sightings, eager = given.confirmed.sightings, given.eager_behaviour
    old = [one.error for one in sightings if one.error]
    if not sightings or was_there_before(given, failure):
        return None
    # Eager mode must have raised it all along. Otherwise the script has met a new check.
    controls = [eager, *(one.eager for one in sightings if one.eager)]
    if (
        controls[1:]
        and all(one and _raises(one, failure) for one in controls)
        and not failure.is_internal
    ):
        is_new = not any(failures.is_same_error(one, failure) for one in old)
        if is_new and not (
            failure.is_own_check or failure.is_raised_by_script or missed_line(given)
        ):
            return "the error that eager mode gives"
    was_as_clear = any(one.is_deliberate and one.kind == failure.kind for one in old)
    is_no_later = all(
        {*failure.stack[:1]} <= {*(one.behaviour.seen.reached or failure.stack)} or not one.error
        for one in sightings
    )
    if (
        given.claim.wording.wants_error
        and failure.is_deliberate
        and is_no_later
        and not was_as_clear
    ):
        return "a clear error, as the report asks"
    return None


def _raises(behaviour: Behaviour, failure: Failure) -> bool:
    return any(failures.is_same_error(one, failure) for one in behaviour.errors)


def was_there_before(given: JudgeInput, failure: Failure) -> bool:
    """A control that fails by design also failed where the reported failure showed."""
    return any(
        error is not sighting.error
        and error.stack == failure.stack
        and failures.is_same_error(error, failure)
        for sighting in given.confirmed.sightings
        for error in sighting.behaviour.errors
    )
