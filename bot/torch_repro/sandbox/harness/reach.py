"""Notes which top-level statements the script reached, and what it caught there.

Functions are left as they are: Dynamo compiles their bytecode, and never that of the top level.
"""

from __future__ import annotations

import ast
import builtins
import sys
from typing import Any, Callable

from .tracing import MOST_CAUGHT, Trace

REACHED, CAUGHT = "__torch_repro_reached__", "__torch_repro_caught__"
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)


def marked(tree: ast.Module, trace: Trace, reach: Callable[[int], object]) -> ast.Module:
    """Every statement keeps its line, so tracebacks and logs stay as they would be."""

    def caught(_line: int) -> None:
        error = sys.exc_info()[1]
        if isinstance(error, Exception) and error not in trace.caught:
            trace.caught.append(error)
            del trace.caught[MOST_CAUGHT:]

    setattr(builtins, REACHED, reach)
    setattr(builtins, CAUGHT, caught)
    _mark(tree)
    return ast.fix_missing_locations(tree)


def _mark(node: Any) -> None:
    # A failed optional import is no failure.
    is_optional = any(isinstance(one, IMPORTS) for one in getattr(node, "body", ())[:1])
    for name in ("body", "orelse", "finalbody"):
        block = []
        for statement in getattr(node, name, ()):
            if not isinstance(statement, DEFINITIONS):
                _mark(statement)
            # A docstring and the imports from __future__ must stay first.
            if not (isinstance(statement, ast.ImportFrom) or _is_text(statement)):
                block.append(call_at(REACHED, statement))
            block.append(statement)
        if block:
            setattr(node, name, block)
    for case in getattr(node, "cases", ()):
        _mark(case)
    for handler in getattr(node, "handlers", ()):
        _mark(handler)
        if not is_optional:
            handler.body.insert(0, call_at(CAUGHT, handler))


def _is_text(statement: ast.stmt) -> bool:
    # Python 3.7 has a class of its own for strings.
    kind = type(getattr(statement, "value", None)).__name__
    return isinstance(statement, ast.Expr) and kind in ("Constant", "Str")


def call_at(function: str, place: Any) -> ast.stmt:
    call = ast.Call(ast.Name(function, ast.Load()), [ast.Constant(place.lineno)], [])
    return ast.copy_location(ast.Expr(call), place)
