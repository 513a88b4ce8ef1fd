"""Finds the reason, if there is one, why a clean exit does not rule the failure out."""

import re

from torch_repro.checks import printed
from torch_repro.checks.failures import RaisedAt
from torch_repro.checks.model import JudgeInput, Judgement
from torch_repro.checks.printed import values_in
from torch_repro.checks.reach import (
    after_a_wanted_error,
    may_have_been_left_out,
    missed_line,
    skipped_work,
)
from torch_repro.model.claim import Complaint
from torch_repro.model.finding import Question
from torch_repro.source.replacements import replacements

NO_TEST_RAN = re.compile(
    r"^Ran 0 tests|^Ran (\d+) tests? .*\n\nOK \(skipped=\1\)|^(?:no tests ran|\d+ skipped) in ",
    re.MULTILINE,
)
SOME_SKIPPED = re.compile(r"\b\d+ skipped\b.* in \d|^OK \(.*skipped=", re.MULTILINE)
# Modules draw their weights, and even a seed gives other numbers on another build or device.
BY_CHANCE = re.compile(r"rand|normal|uniform|\bnn\.[A-Z]|empty|time\b")


def doubt_about_pass(given: JudgeInput) -> Judgement | None:
    found = _doubt_about_any_pass(given) or (
        None if given.confirmed else _doubt_while_failure_is_unseen(given)
    )
    return found and Judgement("inconclusive", found[0], question=found[1])


def _prints_unexpected_values(given: JudgeInput) -> bool:
    """The error is gone, but a value that the report asks for is not among those printed."""
    repro, shown = given.repro, printed.values(given.seen.stdout)
    if "exception" not in given.confirmed.symptoms or not shown or BY_CHANCE.search(repro.script):
        return False
    wanted = [printed.values(block) for block in given.claim.expected.outputs]
    wanted += [values_in(comment).expected for comment in repro.traits.print_comments.values()]
    tolerance = printed.tolerance_for(repro.script)
    return not all(printed.includes(shown, values, tolerance) for values in wanted)


def _doubt_about_any_pass(given: JudgeInput) -> tuple[str, Question] | None:
    seen = given.seen
    if NO_TEST_RAN.search(seen.output):
        return "no test ran", "whole_script"
    failing = "\n".join(one.line for one in given.confirmed.of_kind(RaisedAt))
    if any(one.name in seen.replaced and one.is_named_in(failing) for one in replacements()):
        return "it ran, but the API that failed is gone and was replaced", "version"
    if line := missed_line(given):
        return f"it ran, but left out line {line}, which fails on another build", "whole_script"
    if skipped := {*skipped_work(given.behaviour)} - {*after_a_wanted_error(given)}:
        return f"it ended without reaching line {min(skipped)}", "whole_script"
    if may_have_been_left_out(given):
        return "it ran, but a check of the version may have left out what fails", "whole_script"
    if _prints_unexpected_values(given):
        return "the error is gone, but it does not print what the report expects", "expected_output"
    return None


def _doubt_while_failure_is_unseen(given: JudgeInput) -> tuple[str, Question] | None:
    claim, repro, seen = given.claim, given.repro, given.seen
    if not repro.traits.exercises:
        return "the script is incomplete, or never uses what it defines", "whole_script"
    if SOME_SKIPPED.search(seen.output):
        return "it ran, but some of its tests were skipped", "whole_script"
    if repro.role.differs:
        return "it ran, but it is not all that the reporter ran", "whole_script"
    is_measured = claim.names_complaint
    if claim.complaint and not is_measured:
        return "it ran, but a run cannot judge the reported behaviour", "failure"
    if given.other_device:
        return "it ran, but not on the kind of device that the report is about", "cpu"
    if is_measured:
        is_whole = seen.measured or claim.complaint == Complaint.MISSING_ERROR
        return None if is_whole else ("it ended without its measurements", "whole_script")
    if repro.traits.catches and not seen.caught:
        return "it ran, but the script could have caught the failure", "failure"
    described = claim.is_loud or claim.warnings or claim.graph_break or claim.wrong_result
    if not (described or repro.role.said_to_fail):
        return "it ran, but the report names no failure to look for", "failure"
    # "It fails" and "the error" may also mean a wrong value or a graph break.
    if not described and seen.graph_breaks and any("print" not in one for one in seen.graph_breaks):
        return "it ran with a graph break, which may be what the report means", "failure"
    checks_itself = "assert" in repro.script or given.eager
    if not described and printed.values(seen.stdout) and not checks_itself:
        return "it ran, but nothing can tell whether its output is right", "expected_output"
    return None
