"""Measures syntax trees, and makes changed copies of them."""

import ast
import copy
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from torch_repro.source.syntax import (
    Definition,
    Function,
    Import,
    calls,
    dotted,
    global_names,
    import_origins,
    loaded_names,
    parse,
)

# Each node with what takes its place: none, one or, in a list, several.
Change = Mapping[ast.AST, Sequence[ast.AST]]
Pass = Callable[[ast.Module], Iterator[Change]]

# Shorter stretches are left to `single`.
SHORTEST_STRETCH = 3
# A longer line is harder to read than the two that it replaces.
LONGEST_JOINED = 88

ITEM_FIELDS = ("args", "keywords", "elts", "decorator_list", "bases", "items", "names", "ifs")

LIGHTEST_FIRST = ("eager", "aot_eager")
# Only inductor understands the last two.
BACKEND_KEYWORDS = ("backend", "mode", "options")


def rewritten(tree: ast.Module, change: Change) -> str:
    """Returns the changed source in Python's own layout, without comments."""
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
    """Yields each node before its parts, and later code before the earlier code that it uses."""
    yield node
    for child in reversed(list(ast.iter_child_nodes(node))):
        yield from last_first(child)


def blocks(tree: ast.Module) -> Iterator[list[ast.stmt]]:
    for node in last_first(tree):
        for _, value in ast.iter_fields(node):
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                yield value


def size(tree: ast.Module) -> tuple[int, int]:
    """Counts statements, then nodes. A `pass` only fills a gap, so it is no statement here."""
    nodes = list(ast.walk(tree))
    statements = (node for node in nodes if isinstance(node, ast.stmt))
    return sum(not isinstance(node, ast.Pass) for node in statements), len(nodes)


def count_lines(script: str) -> int:
    return sum(line.strip()[:1] not in ("", "#") for line in script.split("\n"))


def statement_at(script: str, line: int) -> str:
    """Returns the innermost statement there, in a form that no change of layout alters."""
    tree = parse(script)
    around = [
        node
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)
    ]
    return ast.unparse(around[-1]).partition("\n")[0] if around else ""


def unused(tree: ast.Module) -> Iterator[Change]:
    """Removes all the imports, definitions and variables that nothing mentions, at once."""
    for kinds in (Import | Definition | ast.Assign, Import | Definition):
        kept = list(tree.body)
        while True:
            mentioned = set().union(*map(loaded_names, kept))
            idle = [one for one in kept if isinstance(one, kinds) and _is_unused(one, mentioned)]
            if not idle:
                break
            kept = [one for one in kept if one not in idle]
        yield {one: [] for one in tree.body if one not in kept}


def _is_unused(statement: ast.stmt, mentioned: set[str]) -> bool:
    names = global_names(statement)
    return bool(names) and not names & mentioned


def stretches(tree: ast.Module) -> Iterator[Change]:
    """Removes halves of a block, then quarters, and so on."""
    for block in blocks(tree):
        length = len(block) // 2
        while length >= SHORTEST_STRETCH:
            for end in range(len(block), length - 1, -length):
                yield {statement: [] for statement in block[end - length : end]}
            length //= 2


def single(tree: ast.Module) -> Iterator[Change]:
    return ({node: []} for node in last_first(tree) if isinstance(node, ast.stmt))


def unwrapped(tree: ast.Module) -> Iterator[Change]:
    """Puts the body of an `if`, `with`, `try` or loop in place of the whole."""
    for node in last_first(tree):
        if isinstance(node, ast.stmt) and not isinstance(node, Definition):
            for name in ("body", "orelse"):
                if part := getattr(node, name, None):
                    yield {node: part}
        elif isinstance(node, ast.ExceptHandler | ast.match_case):
            yield {node: []}


def inlined(tree: ast.Module) -> Iterator[Change]:
    """Inlines a variable that is another name or a constant, or is used once, right away."""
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
    """Removes a parameter that is never read, with the arguments that calls give it."""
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
    """Removes all of a function's annotations. Few, such as a custom op's, have any effect."""
    for function in (node for node in last_first(tree) if isinstance(node, Function)):
        hints = [one.annotation for one in ast.walk(function.args) if isinstance(one, ast.arg)]
        yield {hint: [] for hint in (*hints, function.returns) if hint}


def items(tree: ast.Module) -> Iterator[Change]:
    """Removes arguments, container items, decorators, base classes and imported names."""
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


def lighter(tree: ast.Module) -> Iterator[Change]:
    for weight, backend in enumerate(LIGHTEST_FIRST):
        yield {
            use: [_with_backend(backend, use)]
            for use in _compile_calls(tree)
            if _weight(use) > weight
        }


def weight(tree: ast.Module) -> int:
    return sum(map(_weight, _compile_calls(tree)))


def _compile_calls(tree: ast.Module) -> Iterator[ast.expr]:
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


def _with_backend(backend: str, use: ast.expr) -> ast.Call:
    arguments, keywords = (use.args, use.keywords) if isinstance(use, ast.Call) else ([], [])
    kept = [keyword for keyword in keywords if keyword.arg not in BACKEND_KEYWORDS]
    function = ast.Attribute(ast.Name("torch"), "compile")
    return ast.Call(function, arguments, [*kept, ast.keyword("backend", ast.Constant(backend))])


COARSE: tuple[Pass, ...] = (unused, stretches, single)
FINE: tuple[Pass, ...] = (unwrapped, operands, parameters, annotations, inlined, items)
