"""Measures syntax trees, and makes changed copies of them."""

import ast
import copy
from collections.abc import Iterator, Mapping, Sequence

from torch_repro.source.syntax import parse

# Each node with what takes its place: none, one or, in a list, several.
Change = Mapping[ast.AST, Sequence[ast.AST]]


def rewritten(tree: ast.Module, change: Change) -> str:
    """Source in Python's own layout, without comments."""
    return ast.unparse(_copy(tree, change)).strip("\n") + "\n"


def _copy(node: ast.AST, change: Change) -> ast.AST:
    def replacing(child: object) -> list[object]:
        if not isinstance(child, ast.AST):
            return [child]
        return [_copy(new, change) for new in change.get(child, [child])]

    result = copy.copy(node)
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            items = [new for child in value for new in replacing(child)]
            needed = name == "body" or (name == "finalbody" and not getattr(node, "handlers", []))
            if needed and not items and not isinstance(node, ast.Module):
                items = [ast.Pass()]
            setattr(result, name, items)
        else:
            setattr(result, name, next(iter(replacing(value)), None))
    return result


def last_first(node: ast.AST) -> Iterator[ast.AST]:
    """Wholes before their parts, and uses before what they use."""
    yield node
    for child in reversed(list(ast.iter_child_nodes(node))):
        yield from last_first(child)


def blocks(tree: ast.Module) -> Iterator[list[ast.stmt]]:
    for node in last_first(tree):
        for _, value in ast.iter_fields(node):
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                yield value


def size(tree: ast.Module) -> tuple[int, int]:
    """Statements, then nodes. A `pass` only fills a gap, so it is no statement here."""
    nodes = list(ast.walk(tree))
    statements = (node for node in nodes if isinstance(node, ast.stmt))
    return sum(not isinstance(node, ast.Pass) for node in statements), len(nodes)


def count_lines(script: str) -> int:
    return sum(line.strip()[:1] not in ("", "#") for line in script.split("\n"))


def statement_at(script: str, line: int) -> str:
    """The innermost statement there, in a form that no change of layout alters."""
    tree = parse(script)
    around = [
        node
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)
    ]
    return ast.unparse(around[-1]).partition("\n")[0] if around else ""
