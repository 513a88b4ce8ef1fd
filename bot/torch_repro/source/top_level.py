"""The statements that a script runs at its top level, and what each of them does."""

import ast
import builtins
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from torch_repro.source.syntax import (
    Definition,
    Function,
    calls,
    dotted,
    end_of,
    global_names,
    loaded_names,
)
from torch_repro.source.traits import only_wraps

_EXITS = ("sys.exit", "exit", "quit", "os._exit")
_NO_WORK = re.compile(r"(?:sys|os|time|warnings|logging|traceback|gc)\.|.*(?:seed|is_available)$")
_PRECONDITION = re.compile(r"is_available|__version__|device_count|sys\.|environ")

_COMPILING = re.compile(r"(?:^|\.)(?:compile|optimize|export\w*|aot_\w+|script|trace|make_fx)$")


def top_statements(block: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The simple statements, also inside `if`, `with`, `try` and loops, but not in a handler."""
    for statement in block:
        if not hasattr(statement, "body"):
            yield statement
        elif not isinstance(statement, Definition):
            for name in ("body", "orelse", "finalbody"):
                yield from top_statements(getattr(statement, name, ()))


def lines_of(statements: Iterable[ast.stmt]) -> set[int]:
    return {line for one in statements for line in range(one.lineno, end_of(one)[0] + 1)}


def does_work(statement: ast.stmt) -> bool:
    """It calls the script's or a library's code, and does not only show or check a value."""
    names = [dotted(call.func) for call in calls(statement)]
    if is_check(statement) or isinstance(statement, ast.Raise):
        return False
    if names[:1] == ["print"]:
        names = [name for name in names if "." not in name or name.startswith("torch.")]
    return any(not (hasattr(builtins, name) or _NO_WORK.match(name)) for name in names)


def working_lines(tree: ast.Module, lines: Collection[int]) -> list[int]:
    """Of the statements at these lines, those that do work, or else all."""
    simple = (
        one for one in ast.walk(tree) if isinstance(one, ast.stmt) and not hasattr(one, "body")
    )
    named = sorted((one for one in simple if one.lineno in lines), key=lambda one: one.lineno)
    # Wrapping a function checks none of its arguments.
    working = [one for one in named if does_work(one) and not only_wraps(one)]
    return [one.lineno for one in working or named]


def is_check(statement: ast.stmt) -> bool:
    """An assertion about the script's results, and not about the machine."""
    value = statement.value if isinstance(statement, ast.Expr) else None
    asserts = isinstance(value, ast.Call) and "assert" in dotted(value.func).rpartition(".")[2]
    return (asserts or isinstance(statement, ast.Assert)) and not _PRECONDITION.search(
        ast.unparse(statement)
    )


def is_exit(statement: ast.stmt) -> bool:
    return any(dotted(call.func) in (*_EXITS, "SystemExit") for call in calls(statement))


def touching(tree: ast.AST, is_source: Callable[[ast.AST], bool]) -> list[ast.stmt]:
    """The statements that hold a source, or use a name that was computed from one."""
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    simple = [one for one in statements if not hasattr(one, "body")]
    functions = [one for one in statements if isinstance(one, Function)]
    names: set[str] = set()

    def touches(node: ast.AST) -> bool:
        return bool(loaded_names(node) & names) or any(map(is_source, ast.walk(node)))

    while True:
        found = [one for one in simple if touches(one)]
        bound = {name for one in found for name in _stored(one)}
        for function in functions:
            results = (node for node in ast.walk(function) if isinstance(node, ast.Return))
            if any(map(touches, (*function.decorator_list, *results))):
                bound.add(function.name)
        if bound <= names:
            return found
        names |= bound


def _stored(statement: ast.stmt) -> set[str]:
    value = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(value, ast.Call) and dotted(value.func).endswith((".append", ".compile")):
        return {dotted(value.func).partition(".")[0]} - {"torch"}
    return global_names(statement)


def compiled_statements(tree: ast.Module) -> list[ast.stmt]:
    return touching(tree, lambda node: bool(_COMPILING.search(dotted(node))))
