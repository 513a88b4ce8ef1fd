"""Judges one attempt, by comparing its behaviour with the one that the report has picked."""

from dataclasses import replace

from torch_repro.checks import doubts, quotes
from torch_repro.checks.comparison import (
    Likeness,
    Noise,
    difference,
    found_in,
    likeness,
    only_in,
)
from torch_repro.checks.judgement import Complaint, Judgement, Observed, cannot_run, showing
from torch_repro.checks.obstacles import (
    LIMITS,
    lacks_api,
    obstacle_in,
    script_obstacle,
    skipped_on_gpu,
)
from torch_repro.checks.parts import FAILURES, Kind, Part
from torch_repro.model.finding import Obstacle
from torch_repro.source.own_verdicts import exits_by_itself, lines_that_must_raise

# Where one of these is the complaint, another of its kind stands in the way of a pass.
ONE_FOR_ANOTHER: frozenset[Kind] = frozenset({"breaks", "recompiles"})
UNTOLD = "it runs to its end, but nothing says that this is right"


def judge(observed: Observed, complaint: Complaint | None, noise: Noise = frozenset()) -> Judgement:
    behaviour, repro = observed.behaviour, observed.repro
    if obstacle := obstacle_in(behaviour, repro):
        return cannot_run(obstacle)
    if complaint and (judgement := _shown(observed, complaint, noise)):
        return judgement
    gaps = (script_obstacle(error, repro.script) for error in behaviour.errors[:1])
    # Past the failure, the script's own gap is one more thing that this build does.
    found = (one for one in gaps if one and not (complaint and one.kind == "undefined_name"))
    if obstacle := next(found, None) or skipped_on_gpu(behaviour.seen, repro):
        return cannot_run(obstacle)
    if complaint:
        return _not_shown(observed, complaint, noise)
    if behaviour.seen.limit:
        return cannot_run(Obstacle(kind="limit", subject=LIMITS[behaviour.seen.limit]))
    return doubts.without_complaint(observed)


def _likeness(observed: Observed, complaint: Complaint, part: Part, noise: Noise) -> Likeness:
    own = observed.behaviour
    if part.kind == "completes":
        return "same" if own.completes(part.line) else None
    if part.kind == "prints" and not part.text:
        return None if part.line in own.output else "same"
    if part.kind == "prints" and complaint.needs_compiling and observed.against_eager is not None:
        # Any value that is not eager mode's is a wrong one.
        is_wrong = part.line in observed.against_eager.lines and part.line in own.output
        is_wrong = is_wrong and not _has_become_harmless(observed, complaint)
        return (found_in(own, part, noise) or "reworded") if is_wrong else None
    return found_in(own, part, noise)


def _shown(observed: Observed, complaint: Complaint, noise: Noise) -> Judgement | None:
    """For an attempt that shows every part of the complaint."""
    own, picked = observed.behaviour, complaint.picked.behaviour
    found = [_likeness(observed, complaint, part, noise) for part in complaint.parts]
    if not all(found) or _has_become_harmless(observed, complaint):
        return None
    # A bare repeat does not see what the script catches.
    kinds = (
        FAILURES if own.seen.reached is not None or not observed.first else FAILURES - {"catches"}
    )
    others = difference(picked, own, kinds=kinds)
    lost = [part for part in others.first if not found_in(own, part)]
    if new := _new_parts(observed, complaint):
        return showing("other_failure", new[0])
    if lost or bool(picked.seen.exit_code) != bool(own.seen.exit_code):
        return Judgement("other_failure", "it shows the failure, but ends in another way")
    part = _own_part(observed, complaint.parts[0])
    judgement = showing("same_failure", part, reworded="reworded" in found or bool(others))
    return _with_values(observed, complaint, judgement)


def _own_part(observed: Observed, part: Part) -> Part:
    """This attempt's counterpart of a part of the complaint."""
    own = observed.behaviour
    if part.kind == "prints":
        return (
            part
            if found_in(own, part)
            else Part("prints", own.output.get(part.line, ""), part.line)
        )
    alike = (
        one for wanted in ("same", "reworded") for one in own.parts if likeness(part, one) == wanted
    )
    return next(alike, part)


def _with_values(observed: Observed, complaint: Complaint, judgement: Judgement) -> Judgement:
    part = judgement.part
    if not (complaint.explanation and part and observed.eager):
        return judgement
    if part.kind == "prints":
        own, eager = (one.output.get(part.line, "") for one in (observed.behaviour, observed.eager))
        sides = [" ".join(only_in(*pair)[:3])[:200] for pair in ((own, eager), (eager, own))]
        text = f"{sides[0]} but, with compilation off, {sides[1] or 'nothing'}"
        judgement = replace(judgement, summary=replace(part, text=text).summary)
    is_told = complaint.explanation.result == "unknown"
    return replace(
        judgement, explanation=complaint.explanation if is_told else observed.explanation
    )


def _has_become_harmless(observed: Observed, complaint: Complaint) -> bool:
    """A real error has given way to rounding, which a strict check cannot tell from it."""
    was_real = complaint.explanation and complaint.explanation.result == "real"
    return bool(was_real and observed.against_eager and observed.explanation.is_harmless)


def _new_parts(observed: Observed, complaint: Complaint) -> list[Part]:
    """The failures that the picked behaviour does not have in any words."""
    kinds = FAILURES | ONE_FOR_ANOTHER.intersection(part.kind for part in complaint.parts)
    parts = observed.behaviour.of_kind(*kinds)
    parts = [part for part in parts if part.kind != "recompiles" or part.count]
    return [part for part in parts if not found_in(complaint.picked.behaviour, part)]


def _not_shown(observed: Observed, complaint: Complaint, noise: Noise) -> Judgement:
    own, new = observed.behaviour, _new_parts(observed, complaint)
    left = [part for part in complaint.parts if _likeness(observed, complaint, part, noise)]
    if observed.first and _adds_nothing(observed, complaint, left):
        return Judgement("passes")
    if not new and not own.seen.exit_code and (doubt := doubts.about_pass(observed, complaint)):
        return doubt
    if new and not left and all(_is_demanded(part, complaint) for part in new):
        return Judgement("passes", f"raises an error, as the script demands: {new[0].summary}")
    if why := _why_right(observed, complaint, left, new, noise):
        doubt = doubts.about_pass(observed, complaint) if own.failures else None
        return doubt or Judgement("passes", why.strip(), symptom=complaint.parts[0].symptom)
    differing = observed.against_eager if _is_compiled(observed, complaint) else None
    parts = [*new, *(differing.first if differing else ()), *own.failures]
    lines = [line for line in complaint.lines if all(part.line != line for part in left)]
    parts += [Part("prints", own.output.get(line, "nothing"), line) for line in lines]
    parts = parts or own.of_kind("prints")[-1:]
    other = showing("other_failure", parts[0]) if parts else Judgement("other_failure", UNTOLD)
    has_values = complaint.explanation and differing and parts and parts[0].is_about_values
    return replace(other, explanation=observed.explanation if has_values else None)


def _adds_nothing(observed: Observed, complaint: Complaint, left: list[Part]) -> bool:
    """A repeat with no new error, and the complaint's lines as at first. The first then speaks."""
    assert observed.first
    found = difference(observed.first, observed.behaviour)
    has_new = any(
        part.kind in FAILURES and not found_in(observed.first, part) for part in found.second
    )
    is_left = any(part.kind != "prints" for part in left)
    return not (has_new or is_left or {*found.lines} & {*complaint.lines})


def _is_demanded(part: Part, complaint: Complaint) -> bool:
    """The script catches it, and its own check fails unless that line raises."""
    script, error = complaint.picked.repro.script, part.error if part.kind == "catches" else None
    checks = (check.line for check in complaint.parts if check.is_own_check)
    lines = {line for check in checks for line in lines_that_must_raise(script, check)}
    return bool(error and lines.intersection(error.stack) and not lacks_api(error))


def _is_compiled(observed: Observed, complaint: Complaint) -> bool:
    return observed.is_compiled or complaint.picked.is_compiled


def _why_right(
    observed: Observed, complaint: Complaint, left: list[Part], new: list[Part], noise: Noise
) -> str | None:
    """The summary of a pass, which may be blank. None if nothing says that it is right."""
    own, claim, picked = observed.behaviour, observed.claim, complaint.picked
    if complaint.right and not left:
        found = difference(complaint.right, own, noise)
        if found.is_only_output and {*found.lines}.isdisjoint(complaint.lines):
            return " "
    errors = [part for part in new if part.kind != "exits"]
    if errors and not left and all(quotes.is_expected(part, claim) for part in errors):
        return f"raises what the report expects: {errors[0].summary}"
    is_expected = {*complaint.lines} <= {part.line for part in quotes.expected_output(observed)}
    if complaint.lines and is_expected and not (errors or left):
        return "prints what the report expects"
    is_by_eager = complaint.needs_compiling or not complaint.lines
    if _is_compiled(observed, complaint) and is_by_eager and observed.against_eager is not None:
        # Eager mode must have raised it all along. Otherwise the script has met a new check.
        if left or not all(
            picked.is_compiled and picked.eager and found_in(picked.eager, part) for part in errors
        ):
            return None
        if found := observed.against_eager:
            is_real = not complaint.explanation or complaint.explanation.result == "real"
            is_harmless = found.is_only_output and is_real and observed.explanation.is_harmless
            return (
                "it differs from eager mode only by rounding or by chance" if is_harmless else None
            )
        if any(part.is_own_check for part in errors) or quotes.lacks_expected_output(observed):
            return None
        return f"raises the error that eager mode gives: {errors[0].summary}" if errors else " "
    # Some scripts exit with 0 for the bug, so it is the turn of the status that counts.
    ends = (picked.behaviour, own)
    has_turned = (
        picked.behaviour.seen.exit_code == 0
        and len(left) < len(complaint.lines)
        and all(exits_by_itself(one.script, one.seen.reached) for one in ends)
        and own.of_kind("exits")
    )
    if (
        (errors if has_turned else new)
        or any(part.kind != "prints" for part in left)
        or quotes.lacks_expected_output(observed)
    ):
        return None
    has_check = has_turned or any(part.is_own_check for part in complaint.parts)
    needs_a_word = any(part.kind in ("prints", "completes") for part in complaint.parts)
    return " " if has_check or not needs_a_word else None
