"""Finds the loops of a script at which its memory can be read without changing what it does."""

import ast
from collections.abc import Iterable, Iterator

from torch_repro.code.syntax import Definition, Function, calls, dotted, parse
from torch_repro.code.top_level import top_statements
from torch_repro.code.traits import compiles

Loop = ast.For | ast.While


def watchable_loops(script: str) -> list[Loop]:
    """Dynamo could trace any function but one that is only ever called from the top level."""
    tree = parse(script)
    if tree is None:
        return []
    if not compiles(script):
        return sorted(
            (node for node in ast.walk(tree) if isinstance(node, Loop)), key=lambda one: one.lineno
        )
    called = [dotted(call.func) for one in top_statements(tree.body) for call in calls(one)]
    named = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    plain = [
        node.body
        for node in tree.body
        if isinstance(node, Function) and not node.decorator_list
        if 0 < called.count(node.name) == named.count(node.name)
    ]
    found = (loop for block in (*plain, tree.body) for loop in _loops_in(block))
    return sorted(found, key=lambda loop: loop.lineno)


def collects(loop: Loop) -> bool:
    return any(dotted(call.func).endswith((".append", ".extend")) for call in calls(loop))


def _loops_in(nodes: Iterable[ast.AST]) -> Iterator[Loop]:
    for node in nodes:
        if isinstance(node, Loop):
            yield node
        if not isinstance(node, Definition):
            yield from _loops_in(ast.iter_child_nodes(node))
