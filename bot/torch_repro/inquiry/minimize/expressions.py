"""The passes that shorten a single statement."""

import ast
from collections.abc import Iterator

from torch_repro.code.syntax import (
    Function,
    calls,
    dotted,
    global_names,
    import_origins,
    loaded_names,
)
from torch_repro.inquiry.minimize.trees import Change, last_first

ITEM_FIELDS = ("args", "keywords", "elts", "decorator_list", "bases", "items", "names", "ifs")


def operands(tree: ast.Module) -> Iterator[Change]:
    """`f(x)`, `x.f()` or `x + y` becomes `x`, and `y = f(x)` becomes `f(x)`."""
    modules, used = {"torch", "self", *import_origins(tree)}, loaded_names(tree)
    for node in last_first(tree):
        parts: list[ast.AST] = []
        match node:
            case ast.Assign(_, value) if global_names(node) and not global_names(node) & used:
                parts = [ast.Expr(value)]
            case ast.Call(function, arguments):
                # A number, a shape or a module cannot stand in for what a call returns.
                parts = [one for one in arguments[:1] if isinstance(one, ast.Name | ast.Call)]
                if isinstance(function, ast.Attribute):
                    is_module = dotted(function).partition(".")[0] in modules
                    parts += [] if is_module else [function.value]
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                parts = [left, right]
            case ast.BoolOp(_, values):
                parts = [*values]
            case ast.UnaryOp(_, part) | ast.Subscript(part, _, ast.Load()):
                parts = [part]
        yield from ({node: [part]} for part in parts)


def parameters(tree: ast.Module) -> Iterator[Change]:
    """A parameter that its function never reads, with the arguments that calls give it."""
    for function in (node for node in last_first(tree) if isinstance(node, Function)):
        signature, read = function.args, loaded_names(function)
        callers = [call for call in calls(tree) if dotted(call.func) == function.name]
        optional = signature.args[len(signature.args) - len(signature.defaults) :]
        defaults = dict(zip(optional, signature.defaults, strict=True))
        for at, parameter in enumerate(signature.args, len(signature.posonlyargs)):
            if parameter.arg in read or parameter.arg in ("self", "cls", "ctx"):
                continue
            gone: list[ast.AST | None] = [parameter, defaults.get(parameter)]
            for call in callers:
                gone += [one for one in call.keywords if one.arg == parameter.arg]
                gone += call.args[at : at + 1]
            yield {node: [] for node in gone if node}
        for rest in (signature.vararg, signature.kwarg):
            if rest and rest.arg not in read:
                yield {rest: []}


def annotations(tree: ast.Module) -> Iterator[Change]:
    """All of a function's at once. Only a few, such as a custom op's, have any effect."""
    for function in (node for node in last_first(tree) if isinstance(node, Function)):
        hints = [one.annotation for one in ast.walk(function.args) if isinstance(one, ast.arg)]
        yield {hint: [] for hint in (*hints, function.returns) if hint}


def items(tree: ast.Module) -> Iterator[Change]:
    """Arguments, container items, decorators, base classes and imported names."""
    for node in last_first(tree):
        if isinstance(node, ast.Dict):
            # `**rest` has no key, and so no node to take out with it.
            pairs = zip(node.keys, node.values, strict=True)
            yield from _halves_then_each([[key, value] for key, value in pairs if key])
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            # An unpacking that no longer fits goes unnoticed where the failure comes first.
            continue
        elif isinstance(node, ast.expr | ast.stmt | ast.comprehension):
            for field in (getattr(node, name, None) for name in ITEM_FIELDS):
                if isinstance(field, list):
                    yield from _halves_then_each([[n] for n in field if isinstance(n, ast.AST)])


def _halves_then_each(groups: list[list[ast.AST]]) -> Iterator[Change]:
    length = max(1, len(groups) // 2)
    while length:
        for end in range(len(groups), length - 1, -length):
            yield {node: [] for group in groups[end - length : end] for node in group}
        length //= 2
