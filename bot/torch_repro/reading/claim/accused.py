"""Finds the statements of a script that the report accuses."""

import ast
import re
from collections.abc import Callable, Iterator

from torch_repro.reading.claim import phrases, symptom_words
from torch_repro.reading.claim.symptom_words import says
from torch_repro.source.syntax import Function, Import, calls, dotted, parse
from torch_repro.source.top_level import (
    compiled_statements,
    does_work,
    is_check,
    lines_of,
    top_statements,
)
from torch_repro.source.traits import comments

_NO_ERROR = re.compile(r"\bno (?:error|exception)|\bsilent", re.I)
# Shorter names, such as `to` and `sum`, are ordinary words of a title too.
_SHORTEST_NAME = 4


def accused_lines(script: str, title: str) -> tuple[int, ...]:
    """Those that a comment marks. Else the last work, the checks and what the title names."""
    tree = parse(script)
    if tree is None:
        return ()
    marked = list(_marked(script, tree, accuses))
    # A comment inside a function names the cause, but the error may show only at the call.
    body = list(top_statements(_main_block(tree)))
    if any(one in body for one in marked):
        return tuple(sorted(lines_of(marked)))
    named = {word for word in re.findall(r"\w+", title.lower()) if len(word) >= _SHORTEST_NAME}
    compiled = compiled_statements(tree)
    likely = [
        one
        for one in body
        if is_check(one)
        or one in compiled
        or named & {dotted(call.func).rpartition(".")[2].lower() for call in calls(one)}
    ]
    last = [one for one in body if does_work(one)][-1:]
    # An operator or an index can fail too, in a last statement that calls nothing.
    after = [one for one in body if not last or one.lineno > last[0].lineno]
    return tuple(sorted(lines_of([*marked, *likely, *last, *after])))


def lines_that_should_raise(script: str) -> tuple[int, ...]:
    """Those that a comment marks so, and that it does not also say to raise already."""

    def wants_error(comment: str) -> bool:
        signs = (symptom_words.ERROR_IS_WANTED, symptom_words.ERROR_IS_ABSENT, _NO_ERROR)
        return any(sign.search(comment) for sign in signs) and not phrases.is_intended(comment)

    tree = parse(script)
    return tuple(sorted(lines_of(_marked(script, tree, wants_error)))) if tree else ()


def accuses(comment: str) -> bool:
    wrong = (symptom_words.SURELY_WRONG, symptom_words.MAYBE_WRONG)
    complains = phrases.says_it_misbehaves(comment) or any(says(one, comment) for one in wrong)
    return complains and not phrases.is_intended(comment)


def _main_block(tree: ast.Module) -> list[ast.stmt]:
    """The body of `main`, for a script whose top level does nothing but call it."""
    working = [one for one in top_statements(tree.body) if does_work(one)]
    called = {dotted(call.func) for one in working for call in calls(one)}
    functions = {n.name: n for n in tree.body if isinstance(n, Function) and not n.decorator_list}
    if len(working) == len(called) == 1 and (main := functions.get(called.pop())):
        return main.body
    return tree.body


def _marked(script: str, tree: ast.Module, marks: Callable[[str], bool]) -> Iterator[ast.stmt]:
    """A comment speaks of its own line, or else of the paragraph below it, or of the line above."""
    lines = [*script.split("\n"), ""]
    simple = [
        one for one in ast.walk(tree) if isinstance(one, ast.stmt) and not hasattr(one, "body")
    ]
    for number, comment in comments(script).items():
        if not marks(comment):
            continue
        span, statements = {number}, simple
        if lines[number - 1].lstrip().startswith("#"):
            start = next(
                at for at in range(number, len(lines)) if not lines[at].lstrip().startswith("#")
            )
            ends = (at for at in range(start, len(lines)) if lines[at].strip()[:1] in ("", "#"))
            span = set(range(start + 1, next(ends) + 1)) or {number - 1}
            # A comment above the imports describes the whole script.
            statements = [one for one in simple if not isinstance(one, Import)]
        yield from (one for one in statements if span & lines_of([one]))
