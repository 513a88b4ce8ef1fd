"""The names that a script lacks, by pyflakes, and which of them a run would reach."""

import ast
from collections.abc import Iterator
from functools import lru_cache

from pyflakes import checker, messages

from torch_repro.source.syntax import Definition, Function, is_main_guard, parse

_MISPLACED = (
    messages.ReturnOutsideFunction,
    messages.YieldOutsideFunction,
    messages.BreakOutsideLoop,
    messages.ContinueOutsideLoop,
)
_CALLED_BY_TORCH = ("forward", "backward", "setup_context", "setUp", "setUpClass")


@lru_cache(maxsize=8)
def _messages(code: str) -> list[messages.Message]:
    # pyflakes only adds notes of its own to the nodes, and writes them anew each time.
    tree = parse(code)
    try:
        return checker.Checker(tree, withDoctest=False).messages if tree else []
    except (RecursionError, MemoryError, ValueError):  # from code inside a string annotation
        return []


def undefined_names(code: str, *, despite_star: bool = False) -> dict[str, list[int]]:
    """The lines on which each undefined name is used, in order of first use."""
    kinds = (messages.UndefinedName, *([messages.ImportStarUsage] if despite_star else []))
    found: dict[str, list[int]] = {}
    for message in sorted(_messages(code), key=lambda message: (message.lineno, message.col)):
        if isinstance(message, kinds):
            found.setdefault(str(message.message_args[0]), []).append(message.lineno)
    return found


def is_excerpt(code: str) -> bool:
    """It has a `return`, `break` or the like that belongs to code which is not shown."""
    return any(isinstance(message, _MISPLACED) for message in _messages(code))


def count_faults(code: str) -> int | None:
    """Undefined names and misplaced statements; None if it does not parse."""
    if parse(code) is None:
        return None
    kinds = (messages.UndefinedName, messages.UndefinedLocal, *_MISPLACED)
    return sum(isinstance(message, kinds) for message in _messages(code))


def reached_nodes(tree: ast.Module, *, surely: bool) -> Iterator[ast.AST]:
    """What runs, going by which names are mentioned; with `surely`, outside any condition."""
    waiting: dict[str, list[ast.AST]] = {}
    mentioned: set[str] = set()
    todo: list[ast.AST] = [tree]
    while todo:
        node = todo.pop()
        yield node
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Name | ast.Attribute):
            name = node.id if isinstance(node, ast.Name) else node.attr
            mentioned.add(name)
            todo += waiting.pop(name, [])
        elif isinstance(node, Definition) and not _runs_unmentioned(node, mentioned):
            later = [part for part in node.body if isinstance(node, Function) or _is_def(part)]
            waiting.setdefault(node.name, []).extend(later)
            deferred = set(map(id, later))
            children = [child for child in children if id(child) not in deferred]
        elif surely and isinstance(node, ast.If | ast.IfExp) and not is_main_guard(node):
            children = [node.test]
        elif surely and isinstance(node, ast.ExceptHandler):
            children = []
        todo += reversed(children)


def _is_def(node: ast.stmt) -> bool:
    return isinstance(node, Function)


def _runs_unmentioned(node: Definition, mentioned: set[str]) -> bool:
    name = node.name
    is_test = name.startswith(("test", "Test")) or name.endswith(("Test", "Tests"))
    return name in mentioned or name in _CALLED_BY_TORCH or name.startswith("__") or is_test
