"""Finds the assertions that a script makes about the errors it catches."""

import ast
from collections.abc import Iterator

from torch_repro.code.syntax import loaded_names, parse


def checks_of_caught(script: str) -> set[int]:
    """The lines of each `assert` that reads a caught error, or a name that its handler sets."""
    tree = parse(script)
    nodes = list(ast.walk(tree)) if tree else []
    handlers = (one for one in nodes if isinstance(one, ast.ExceptHandler))
    bound = {name for one in handlers for name in (one.name, *_assigned(one))}
    checks = (one for one in nodes if isinstance(one, ast.Assert))
    return {one.lineno for one in checks if bound & loaded_names(one.test)}


def _assigned(node: ast.AST) -> Iterator[str]:
    names = (one for one in ast.walk(node) if isinstance(one, ast.Name))
    return (one.id for one in names if isinstance(one.ctx, ast.Store))
