"""Parses Python, looks things up in its tree, and edits its text."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

# pyflakes recurses three frames a level, and Python allows a thousand.
MAX_TREE_DEPTH = 200
# Three times the longest script that GitHub lets anyone post.
MAX_SCRIPT = 200_000

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom


def parse(code: str) -> ast.Module | None:
    """The tree is shared between callers, so none may change it."""
    result = _parse(code)
    return result if isinstance(result, ast.Module) else None


def syntax_problem(code: str) -> str | None:
    result = _parse(code)
    return result if isinstance(result, str) else None


def is_past_limits(code: str) -> bool:
    """It may well be valid Python, but it is too long or too deep to look into."""
    return isinstance(_parse(code), _PastLimit)


class _PastLimit(str):
    pass


@lru_cache(maxsize=16)
def _parse(code: str) -> ast.Module | str:
    if len(code) > MAX_SCRIPT:
        return _PastLimit(f"a script longer than the limit of {MAX_SCRIPT:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (ValueError, RecursionError, MemoryError):
        return _PastLimit("code that is nested too deeply")
    if len(code) <= MAX_TREE_DEPTH:
        return tree
    level: list[ast.AST] = [tree]
    for _ in range(MAX_TREE_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return tree
    return _PastLimit(f"code that is nested over {MAX_TREE_DEPTH} levels deep")


def dotted(node: ast.AST) -> str:
    """`a.b.c` as text; `f().b.c` gives `.b.c`, and anything else nothing."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def calls(node: ast.AST) -> Iterator[ast.Call]:
    return (child for child in ast.walk(node) if isinstance(child, ast.Call))


def loaded_names(node: ast.AST) -> set[str]:
    names = (child for child in ast.walk(node) if isinstance(child, ast.Name))
    return {name.id for name in names if not isinstance(name.ctx, ast.Store)}


@lru_cache(maxsize=16)
def texts_in(code: str) -> str:
    """Its string constants, each on lines of its own."""
    tree = parse(code)
    nodes = (one for one in ast.walk(tree) if isinstance(one, ast.Constant)) if tree else ()
    return "\n".join(one.value.strip() for one in nodes if isinstance(one.value, str))


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def global_names(node: ast.AST) -> set[str]:
    """The names that a module or one of its statements binds."""
    if isinstance(node, Definition):
        return {node.name}
    if isinstance(node, ast.alias):
        return {bound_name(node)}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, ast.comprehension):
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in global_names(child)}


def import_origins(tree: ast.Module) -> dict[str, str]:
    """The full name behind each imported one: `{"F": "torch.nn.functional"}`."""
    origins: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            origins |= {alias.asname: alias.name for alias in node.names if alias.asname}
        elif isinstance(node, ast.ImportFrom):
            origins |= {bound_name(alias): f"{node.module}.{alias.name}" for alias in node.names}
    return origins


def full_name(node: ast.AST, origins: dict[str, str]) -> str:
    first, dot, rest = dotted(node).partition(".")
    return origins.get(first, first) + dot + rest


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in loaded_names(node.test)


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
