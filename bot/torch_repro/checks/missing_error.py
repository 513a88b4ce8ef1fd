"""Judges a complaint that a statement should raise an error, and does not."""

import ast
import re
from dataclasses import dataclass, replace

from torch_repro.checks import obstacles
from torch_repro.checks.doubts import NO_TEST_RAN, doubt_about_pass
from torch_repro.checks.excerpts import excerpt, one_line
from torch_repro.checks.failures import Failure, Signature
from torch_repro.checks.model import Check, JudgeInput, Judgement, at_accused_lines
from torch_repro.checks.reach import skipped_work
from torch_repro.model.claim import Complaint
from torch_repro.source.syntax import parse
from torch_repro.source.top_level import compiled_statements, does_work, lines_of, top_statements
from torch_repro.source.traits import only_wraps

DEMANDS_ERROR = re.compile(r"\bassertRaises\w*\(|\braises\(")
DEMAND_FAILED = re.compile(r"(?:AssertionError|Failed): (?:.{0,80} not raised|DID NOT RAISE).*")


@dataclass(frozen=True)
class Completes(Signature):
    line: int


def judge_missing_error(given: JudgeInput) -> Judgement | None:
    """None leaves an error that is not at an accused statement to be judged as an exception."""
    seen, repro = given.seen, given.repro
    if DEMANDS_ERROR.search(repro.script):
        return _by_its_own_test(given)
    tree = parse(repro.script)
    if tree is None or not (seen.uncaught or seen.exit_code == 0):
        return None
    errors = given.behaviour.raised
    if any(map(_is_accident, errors)):
        return None
    accused = _accused_statements(tree, repro.role.accused)
    raising = {one: error for one in accused for error in errors if _is_at(error, one)}
    judgement = _judge(given, tree, accused, raising, errors)
    return judgement and replace(judgement, symptom="missing_error")


def _by_its_own_test(given: JudgeInput) -> Judgement | None:
    """Here it is a clean exit that shows the error to be raised."""
    seen = given.seen
    output = seen.output
    if (failed := DEMAND_FAILED.search(output)) and not given.other_device:
        return Judgement("same_failure", one_line(failed[0]), excerpt(output), "missing_error")
    if seen.exit_code != 0 or seen.caught:
        return None
    summary = "the script's own test finds the error"
    return doubt_about_pass(given) or Judgement("passes", summary, symptom="missing_error")


def _judge(
    given: JudgeInput,
    tree: ast.Module,
    accused: list[ast.stmt],
    raising: dict[ast.stmt, Failure],
    errors: list[Failure],
) -> Judgement | None:
    known = {one.line for one in given.confirmed.of_kind(Completes)}
    for statement, error in raising.items():
        if statement.lineno in known or len(raising) == len(accused):
            return Judgement("passes", f"line {statement.lineno} raises {error.summary}")
    top, reached = list(top_statements(tree.body)), given.seen.reached or ()
    done = [
        one
        for one in accused
        if one not in raising and (one.lineno in reached if one in top else not errors)
    ]
    if errors:
        # The usual form of such a report: eager mode raises, and the compiled call does not.
        compiled = compiled_statements(tree)
        is_control = all(
            any(_is_at(error, one) for one in top) and not any(_is_at(error, c) for c in compiled)
            for error in errors
        )
        done = [one for one in done if is_control and (one in compiled or len(accused) == 1)]
    if given.seen.uncaught and not done:
        return None
    output = given.seen.output
    is_hidden = not errors and any(
        isinstance(node, ast.Try) and not lines_of([node]) & set(reached) for node in ast.walk(tree)
    )
    is_whole = given.seen.uncaught or not (
        skipped_work(given.behaviour) or NO_TEST_RAN.search(output)
    )
    is_theirs = given.repro.traits.exercises and not given.other_device
    if not (done and is_whole and is_theirs and (given.anchoring or known)) or is_hidden:
        summary = "it ran, but nothing shows that the statement in question got through"
        return Judgement("inconclusive", summary, question="failure")
    return Judgement(
        "same_failure",
        f"line {done[-1].lineno} completes without an error",
        signatures=frozenset(Completes(one.lineno) for one in done),
    )


def _accused_statements(tree: ast.Module, lines: tuple[int, ...]) -> list[ast.stmt]:
    simple = [
        node for node in ast.walk(tree) if isinstance(node, ast.stmt) and not hasattr(node, "body")
    ]
    named = sorted((one for one in simple if one.lineno in lines), key=lambda one: one.lineno)
    # Wrapping a function checks none of its arguments.
    working = [one for one in named if does_work(one) and not only_wraps(one)]
    return working or named


def _is_at(error: Failure, statement: ast.stmt) -> bool:
    return not lines_of([statement]).isdisjoint(error.stack)


def _is_accident(error: Failure) -> bool:
    """Such an error is a bug of its own, and not the check that the reporter asks for."""
    is_ours = obstacles.environment_obstacle(error) or obstacles.lacks_api(error)
    is_internal = error.is_internal or error.kind in ("NameError", "NotImplementedError")
    return bool(is_ours or is_internal or error.is_raised_by_script or error.is_own_check)


MISSING_ERROR = Check(
    "missing_error",
    lambda claim: claim.complaint == Complaint.MISSING_ERROR,
    judge_missing_error,
    lambda _, repro: [f"a statement{at_accused_lines(repro)} that completes without an error"],
    comes_first=True,
)
