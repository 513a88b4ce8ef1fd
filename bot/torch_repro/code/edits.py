"""Replacing pieces of a script in place, so that comments and line numbers stay."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate


@dataclass(frozen=True, order=True)
class Edit:
    # Line and UTF-8 column, as in `ast`.
    start: tuple[int, int]
    end: tuple[int, int]
    text: str


def start_of(node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end_of(node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def replace_node(node: ast.expr | ast.stmt, text: str) -> Edit:
    breaks = "\n" * (end_of(node)[0] - node.lineno)
    if breaks and isinstance(node, ast.expr):
        return Edit(start_of(node), end_of(node), f"({text}{breaks})")
    return Edit(start_of(node), end_of(node), text + breaks)


def prepend(code: str, tree: ast.Module, lines: list[str]) -> str:
    """With new first lines, as far up as `__future__` imports allow."""
    futures = [n for n in tree.body if isinstance(n, ast.ImportFrom) and n.module == "__future__"]
    position = end_of(futures[-1])[0] if futures else 0
    old = code.split("\n")
    return "\n".join(old[:position] + lines + old[position:])


def apply_edits(code: str, edits: Iterable[Edit]) -> str:
    """Of two edits that overlap, the one that starts first wins."""
    data = code.encode()
    offsets = [0, 0, *accumulate(len(line) + 1 for line in data.split(b"\n"))]
    pieces, position = [], 0
    for edit in sorted(edits):
        start = offsets[edit.start[0]] + edit.start[1]
        if start >= position:
            pieces += [data[position:start], edit.text.encode()]
            position = offsets[edit.end[0]] + edit.end[1]
    return b"".join([*pieces, data[position:]]).decode()
