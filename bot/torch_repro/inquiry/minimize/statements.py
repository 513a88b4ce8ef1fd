"""Passes that take out whole statements. A pass lists changes, the most promising first."""

import ast
from collections import Counter
from collections.abc import Iterator

from torch_repro.code.syntax import Definition, Import, global_names, loaded_names
from torch_repro.inquiry.minimize.trees import Change, blocks, last_first

# Shorter stretches are left to `single`.
SHORTEST_STRETCH = 3
# A longer line is harder to read than the two that it replaces.
LONGEST_JOINED = 88


def unused(tree: ast.Module) -> Iterator[Change]:
    """All the imports, definitions and variables that nothing mentions, in one attempt."""
    for kinds in (Import | Definition | ast.Assign, Import | Definition):
        kept = list(tree.body)
        while True:
            mentioned = set().union(*map(loaded_names, kept))
            idle = [one for one in kept if isinstance(one, kinds) and _is_idle(one, mentioned)]
            if not idle:
                break
            kept = [one for one in kept if one not in idle]
        yield {one: [] for one in tree.body if one not in kept}


def _is_idle(statement: ast.stmt, mentioned: set[str]) -> bool:
    names = global_names(statement)
    return bool(names) and not names & mentioned


def stretches(tree: ast.Module) -> Iterator[Change]:
    """Halves of a block, then quarters, and so on."""
    for block in blocks(tree):
        length = len(block) // 2
        while length >= SHORTEST_STRETCH:
            for end in range(len(block), length - 1, -length):
                yield {statement: [] for statement in block[end - length : end]}
            length //= 2


def single(tree: ast.Module) -> Iterator[Change]:
    return ({node: []} for node in last_first(tree) if isinstance(node, ast.stmt))


def unwrapped(tree: ast.Module) -> Iterator[Change]:
    """The body of an `if`, `with`, `try` or loop in place of the whole."""
    for node in last_first(tree):
        if isinstance(node, ast.stmt) and not isinstance(node, Definition):
            for name in ("body", "orelse"):
                if part := getattr(node, name, None):
                    yield {node: part}
        elif isinstance(node, ast.ExceptHandler | ast.match_case):
            yield {node: []}


def inlined(tree: ast.Module) -> Iterator[Change]:
    """A variable that is only another name or a constant, or is used once, right away."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    stores = Counter(name.id for name in names if not isinstance(name.ctx, ast.Load))
    for block in blocks(tree):
        for at, statement in reversed(list(enumerate(block))):
            match statement:
                case ast.Assign([ast.Name(variable)], value):
                    later = block[at + 1 :]
                case _:
                    continue
            uses = _uses(variable, later)
            if isinstance(value, ast.Name | ast.Constant):
                fits = stores[variable] == 1 or not any(variable in global_names(s) for s in later)
            else:
                fits = len(uses) == 1 and uses == _uses(variable, later[:1])
                fits = fits and len(ast.unparse(later[0]) + ast.unparse(value)) <= LONGEST_JOINED
                fits = fits and not hasattr(later[0], "body")
            if uses and fits:
                yield {statement: [], **{use: [value] for use in uses}}


def _uses(variable: str, statements: list[ast.stmt]) -> list[ast.AST]:
    return [
        node
        for statement in statements
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and node.id == variable and isinstance(node.ctx, ast.Load)
    ]
