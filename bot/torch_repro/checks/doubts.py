"""Finds the reason, if there is one, why an attempt without the failure has tested nothing."""

import re

from torch_repro.checks import failures, measures, printed, quotes, reach
from torch_repro.checks.judgement import Complaint, Judgement, Observed, showing
from torch_repro.checks.specs import measure_for
from torch_repro.model.claim import QuietSymptom
from torch_repro.model.finding import Question
from torch_repro.source.compile_calls import compile_calls, may_call_twice
from torch_repro.source.measuring import loops_that_may_leak, watches_objects
from torch_repro.source.own_verdicts import demands_error, exits_by_itself
from torch_repro.source.replacements import replacements

NO_TEST_RAN = re.compile(
    r"^Ran 0 tests|^Ran (\d+) tests? .*\n\nOK \(skipped=\1\)|^(?:no tests ran|\d+ skipped) in ",
    re.MULTILINE,
)
SOME_SKIPPED = re.compile(r"\b\d+ skipped\b.* in \d|^OK \(.*skipped=", re.MULTILINE)
FLAT_MEGABYTES = 1

Doubt = tuple[str, Question] | None


def _inconclusive(doubt: Doubt) -> Judgement | None:
    return doubt and Judgement("inconclusive", doubt[0], question=doubt[1])


def about_pass(observed: Observed, complaint: Complaint) -> Judgement | None:
    return _inconclusive(_did_not_reach(observed, complaint))


def _did_not_reach(observed: Observed, complaint: Complaint) -> Doubt:
    own, picked, part = observed.behaviour, complaint.picked.behaviour, complaint.parts[0]
    source = part.error.line if part.error else ""
    if picked.seen.used_gpu and own.seen.used_gpu is False:
        return "it ran, but did not use the GPU", "whole_script"
    if any(one.name in own.seen.replaced and one.is_named_in(source) for one in replacements()):
        return "it ran, but the API that failed is gone and was replaced", "version"
    # The right error may well end the script before all of its work is done.
    if (part.error or not own.errors) and (line := reach.missed_line(own, picked, part)):
        return f"it ran, but left out line {line}, which fails on another build", "whole_script"
    if reach.may_have_been_left_out(observed.repro, picked, part):
        return "it ran, but a check of the version may have left out what fails", "whole_script"
    growth = {loop.line: size for loop, size in measures.growth_by_loop(own.seen.measured).items()}
    if part.kind == "grows" and growth.get(part.line, float("inf")) >= measures.GROWTH_MEGABYTES:
        return "its memory neither grows steadily nor stays the same", "failure"
    return _did_not_run(observed)


def _did_not_run(observed: Observed) -> Doubt:
    own, seen = observed.behaviour, observed.behaviour.seen
    if NO_TEST_RAN.search(seen.output) or (observed.repro.test and seen.test != "passed"):
        return "no test ran", "whole_script"
    if not own.errors and (skipped := reach.skipped_work(own)):
        return f"it ended without reaching line {min(skipped)}", "whole_script"
    return None


def without_complaint(observed: Observed) -> Judgement:
    """No build has shown the failure, so a pass must show that the script could have."""
    own, claim = observed.behaviour, observed.claim
    if NO_TEST_RAN.search(own.seen.output):
        return Judgement("inconclusive", "no test ran", question="whole_script")
    for part in own.failures:
        if part.error and failures.is_quoted(part.error, claim.unlabelled.errors):
            summary = f"it raises one of the quoted errors, which may be the right one: {part.text}"
            return Judgement("inconclusive", summary, part, question="which_quote")
        sets_it_off = (claim.hangs or claim.crash_signal) and part.error and not part.is_own_check
        if not (
            quotes.is_expected(part, claim)
            or (sets_it_off and part.error and part.error.is_raised_by_script)
        ):
            return showing("other_failure", part)
    if observed.first:
        return Judgement("passes")
    doubt = _did_not_run(observed) or _is_not_theirs(observed)
    if not doubt and measure_for(claim) in ("time", "memory"):
        return _measured(observed)
    said = [f"raises what the report expects: {part.summary}" for part in own.failures]
    return _inconclusive(doubt or _cannot_tell(observed)) or Judgement("passes", "".join(said[:1]))


def _is_not_theirs(observed: Observed) -> Doubt:
    repro, seen = observed.repro, observed.behaviour.seen
    if not repro.traits.exercises:
        return "the script is incomplete, or never uses what it defines", "whole_script"
    if SOME_SKIPPED.search(seen.output):
        return "it ran, but some of its tests were skipped", "whole_script"
    if repro.role.differs:
        return "it ran, but it is not all that the reporter ran", "whole_script"
    if observed.other_device:
        return "it ran, but not on the kind of device that the report is about", "cpu"
    if any("CUDA out of memory" in error.message for error in observed.claim.errors):
        return "it ran, but the reporter's GPU may have had less memory free", "conditions"
    if compile_calls(repro.script) and not (seen.compiled or repro.processes or seen.caught):
        return "it ran, but compiled nothing", "whole_script"
    return None


def _cannot_tell(observed: Observed) -> Doubt:
    own, claim, repro = observed.behaviour, observed.claim, observed.repro
    for quote in claim.unlabelled.outputs:
        if parts := quotes.output_in(observed, quote):
            return f"{parts[0].summary}, as quoted, which may be wrong or right", "which_quote"
    is_judged = claim.quiet != QuietSymptom.MISSING_ERROR or demands_error(repro.script)
    if claim.quiet == QuietSymptom.OTHER or not is_judged:
        return "it ran, but a run cannot judge the reported behaviour", "failure"
    if repro.traits.catches and not own.seen.caught:
        return "it ran, but the script could have caught the failure", "failure"
    is_named = claim.names_failure or claim.warnings or claim.wrong_result
    if not (is_named or claim.graph_break or claim.quiet or repro.role.said_to_fail):
        return "it ran, but the report names no failure to look for", "failure"
    # "It fails" and "the error" may also mean a wrong value or a graph break.
    others = own.of_kind("recompiles") if is_named else own.of_kind("recompiles", "breaks")
    if parts := [part for part in others if "print" not in part.text]:
        return f"it ran, but this may be what the report means: {parts[0].summary}", "failure"
    if claim.quiet == QuietSymptom.RECOMPILATION and not may_call_twice(repro.script):
        return "it calls its function once", "whole_script"
    return _about_values(observed)


def _about_values(observed: Observed) -> Doubt:
    own, claim, script = observed.behaviour, observed.claim, observed.repro.script
    has_values = any(map(printed.values, own.output.values()))
    if exits_by_itself(script, own.seen.reached) and claim.wrong_result:
        return "it ran, but nothing tells what its exit status means", "expected_output"
    if has_values and observed.is_compiled and (found := observed.against_eager) is not None:
        if found and observed.explanation.result == "random":
            return (
                "Inductor draws other random numbers than eager mode, without fallback_random",
                "expected_output",
            )
        is_refuted = claim.outputs and not (claim.eager_counts or quotes.seen_output(observed))
        if found or (claim.wrong_result and not is_refuted):
            words = "other values" if found else "the same"
            return f"it ran, and prints {words} with compilation off", "expected_output"
    elif claim.wrong_result and not (claim.outputs and quotes.expected_output(observed)):
        return "it ran, but nothing can tell whether its result is right", "expected_output"
    elif has_values and claim.may_mean_values and not (claim.wrong_result or "assert" in script):
        return "it ran, but nothing can tell whether its output is right", "expected_output"
    return None


def _measured(observed: Observed) -> Judgement:
    seen, script, measure = (
        observed.behaviour.seen,
        observed.repro.script,
        measure_for(observed.claim),
    )
    loops = measures.growth_by_loop(seen.measured)
    growth = [size for loop, size in loops.items() if loop.line in loops_that_may_leak(script)]
    # A script that counts objects may mean a leak that is too small to weigh.
    is_leak = observed.claim.quiet == QuietSymptom.LEAK and not watches_objects(script)
    if is_leak and growth and max(growth) < FLAT_MEGABYTES:
        return Judgement(
            "passes", f"memory grows by less than {FLAT_MEGABYTES} MB", symptom="memory"
        )
    found = measures.quantities(seen, script, measure)
    return Judgement(
        "inconclusive",
        "it was measured, but there is no older build to compare it with"
        if found
        else "it ran, but its work is too short to be measured",
        symptom="memory" if measure == "memory" else "slowdown",
        question="better_version" if found else "whole_script",
        measures=found,
    )
