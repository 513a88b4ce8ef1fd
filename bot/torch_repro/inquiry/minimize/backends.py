"""The pass that gives torch.compile a lighter backend."""

import ast
from collections.abc import Iterator

from torch_repro.code.syntax import Definition, dotted
from torch_repro.inquiry.minimize.trees import Change

LIGHTEST_FIRST = ("eager", "aot_eager")
# Only inductor understands the last two.
BACKEND_KEYWORDS = ("backend", "mode", "options")


def lighter(tree: ast.Module) -> Iterator[Change]:
    for weight, backend in enumerate(LIGHTEST_FIRST):
        yield {use: [_with(backend, use)] for use in _uses(tree) if _weight(use) > weight}


def weight(tree: ast.Module) -> int:
    return sum(map(_weight, _uses(tree)))


def _uses(tree: ast.Module) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and dotted(node.func) == "torch.compile":
            yield node
        elif isinstance(node, Definition):
            yield from (one for one in node.decorator_list if dotted(one) == "torch.compile")


def _weight(use: ast.expr) -> int:
    """The default weighs most, so that dropping `backend=` never counts as a reduction."""
    for keyword in use.keywords if isinstance(use, ast.Call) else ():
        if keyword.arg == "backend":
            name = keyword.value.value if isinstance(keyword.value, ast.Constant) else None
            return LIGHTEST_FIRST.index(name) if name in LIGHTEST_FIRST else len(LIGHTEST_FIRST)
    return len(LIGHTEST_FIRST) + 1


def _with(backend: str, use: ast.expr) -> ast.Call:
    arguments, keywords = (use.args, use.keywords) if isinstance(use, ast.Call) else ([], [])
    kept = [keyword for keyword in keywords if keyword.arg not in BACKEND_KEYWORDS]
    function = ast.Attribute(ast.Name("torch"), "compile")
    return ast.Call(function, arguments, [*kept, ast.keyword("backend", ast.Constant(backend))])
