"""Whether a run got to the lines that failed on another build, or to the end of its work."""

import ast
import re
from collections.abc import Iterator

from torch_repro.checks.behaviour import Behaviour
from torch_repro.checks.excerpts import SCRIPT_LINE, source_line
from torch_repro.checks.parts import Part
from torch_repro.model.reading import Repro
from torch_repro.source.syntax import Definition, Function, calls, dotted, is_main_guard, parse
from torch_repro.source.top_level import does_work, is_exit, lines_of, top_statements

ABOUT_MACHINE = re.compile(r"available|(?i:version)|count|sys\.|environ|cuda|hasattr|args\.")
ASKS_VERSION = re.compile(r"^.*(?:\bif\b|[sS]kip).*(?:(?i:version)|hasattr\(torch)", re.MULTILINE)


def missed_line(own: Behaviour, failing: Behaviour, part: Part) -> int | None:
    """A line that had a share in the failure on another build, and that did not run here."""
    if own.seen.reached is None:
        return None
    missed = sorted(_failing_lines(failing, part) - {*own.seen.reached})
    # A workaround's script has other lines.
    same = (at for at in missed if source_line(own.script, at) == source_line(failing.script, at))
    return next(same, None)


def may_have_been_left_out(repro: Repro, failing: Behaviour, part: Part) -> bool:
    """The failure lay in code without marks, and such code asks for torch's version."""
    reached, tree = failing.seen.reached, parse(failing.script)
    if reached is None or tree is None:
        return False
    functions = (one for one in ast.walk(tree) if isinstance(one, Function))
    unmarked = [
        ast.unparse(one)
        for one in functions
        if lines_of([one]) & {part.line, *(part.error.stack if part.error else ())}
        if lines_of(one.body).isdisjoint(reached)
    ]
    constants = (one.value for one in ast.walk(tree) if isinstance(one, ast.Constant))
    programs = (one for one in constants if isinstance(one, str) and "\n" in one and parse(one))
    return any(map(ASKS_VERSION.search, (*unmarked, *programs, *repro.files.values())))


def _failing_lines(behaviour: Behaviour, part: Part) -> set[int]:
    """Those on the failure's stack. For a failure without one, all the work that its run did."""
    tree, reached, error = parse(behaviour.script), {*(behaviour.seen.reached or ())}, part.error
    if tree is None:
        return set()
    stack = error.stack if error else (part.line,) * (part.kind == "completes")
    if part.kind in ("crashes", "stalls"):
        stack = (*map(int, reversed(SCRIPT_LINE.findall(behaviour.seen.stderr))),)
    # Such a line is meant to run only while the bug is there.
    is_check = bool(error and (error.is_own_check or error.is_raised_by_script)) or not stack
    if not stack:
        simple = (
            one for one in ast.walk(tree) if isinstance(one, ast.stmt) and not hasattr(one, "body")
        )
        stack = (*(one.lineno for one in simple if one.lineno in reached and does_work(one)),)
    found = set()
    for line in stack:
        path = list(_path_to(tree, line, is_check))
        if part.kind == "stalls" and path[1:] and isinstance(path[-2], ast.While):
            # Without the hang, the loop that it waited in may have nothing to wait for.
            path.pop()
        found |= {*[one.lineno for one in path if one.lineno in reached][-1:]}
        if error and path and hasattr(path[-1], "body") and path[-1].lineno != line:
            break
    return found


def _path_to(node: ast.AST, line: int, is_check: bool) -> Iterator[ast.stmt]:
    """The statements around a line, down to one whose results decide whether the line runs."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and line in lines_of([child]):
            if not isinstance(child, Definition):
                yield child
            if not (is_check and isinstance(child, ast.If) and not _is_a_setting(child)):
                yield from _path_to(child, line, is_check)


def _is_a_setting(branch: ast.If) -> bool:
    return is_main_guard(branch) or bool(ABOUT_MACHINE.search(ast.unparse(branch.test)))


def skipped_work(behaviour: Behaviour) -> list[int]:
    """The work after the last that was done: an early exit or an `if` left it out."""
    tree, reached = parse(behaviour.script), behaviour.seen.reached
    if tree is None or reached is None:
        return []
    functions = (one for one in ast.walk(tree) if isinstance(one, Function))
    blocks = [tree.body, *(one.body for one in functions if _gave_up(one, reached))]
    skipped = []
    for block in blocks:
        working = [one.lineno for one in top_statements(block) if does_work(one)]
        last = max((line for line in working if line in reached), default=0)
        skipped += [one for one in working if one > last and not _is_alternative(tree, one, last)]
    return skipped


def _gave_up(function: Function, reached: tuple[int, ...]) -> bool:
    """It was entered, and an exit or a setting ended it. Any other `return` is a result."""
    ran = [one for one in ast.walk(function) if isinstance(one, ast.stmt) and one is not function]
    ran = [one for one in ran if one.lineno in reached]
    simple = [one for one in ran if not hasattr(one, "body")]
    skips = any("skip" in dotted(call.func) for one in simple for call in calls(one))
    asks = any(isinstance(one, ast.If) and _is_a_setting(one) for one in ran)
    has_result = any(isinstance(one, ast.Return) and does_work(one) for one in simple)
    return skips or any(map(is_exit, simple)) or (asks and not has_result)


def _is_alternative(tree: ast.Module, line: int, done: int) -> bool:
    """It is the `else` of the work that was done, or runs only if a comparison goes wrong."""
    return any(
        done in lines_of([node]) or not _is_a_setting(node)
        for node in ast.walk(tree)
        if isinstance(node, ast.If) and line in lines_of([node]) and not is_main_guard(node)
    )
