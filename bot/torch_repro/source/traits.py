"""What can be told about a script without running it."""

import ast
import io
import re
import tokenize
from itertools import takewhile

from torch_repro.source.syntax import (
    Definition,
    Function,
    Import,
    calls,
    dotted,
    end_of,
    loaded_names,
)

_COMPILES = re.compile(
    r"\btorch\.(?:compile|compiler|export|_export|_dynamo|_inductor)\b|\bdynamo\b|\.compile\(\)"
    r"|\bflex_attention\b|^from torch import .{0,200}\b(?:compile|_dynamo|export|_inductor)\b",
    re.M,
)
_SET_UP = re.compile(
    r"seed|set_default_|set_printoptions|set_logs|\.reset$|getLogger|basicConfig|filterwarnings"
    r"|set_float32|is_available|^torch\.device$|^os\.|^sys\.|^print$"
)
_UNINITIALISED = re.compile(
    r"\b(?:new_|to_)?empty(?:_like|_strided)?\((?!\)|0\))|Tensor\(\d|\.resize_\("
)
_WRAPPERS = ("torch.compile", "torch._dynamo.optimize", "dynamo.optimize")
# These decorators do their work at once, so a definition alone can fail.
_EAGER_DECORATORS = ("jit.script", "custom_op", "register_fake")
_VALUE = re.compile(
    r"-?\d[\d.e-]*(?:$|[ ,]+(?![a-z]{3}))|[\[(]|tensor\(|torch\.\w+(?:$|\(\[|,)"
    r"|(?:True|False|None|nan)\b"
)
_LABELLED = re.compile(
    r"(?:(?:expected|actual|observed|got|outputs?|prints|result)\b ?){1,2}:"
    r"|(?:it |this )?(?:prints|outputs|returns|gives) (?=-?\d|[\[(]|tensor\(|nan\b)",
    re.IGNORECASE,
)


def compiles(code: str) -> bool:
    return bool(_COMPILES.search(code))


def allocates(code: str) -> bool:
    """It asks for memory that nothing has written to."""
    return bool(_UNINITIALISED.search(code))


def catches(tree: ast.Module) -> bool:
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler):
            return True
        if isinstance(node, ast.Attribute) and node.attr in ("suppress_errors", "suppress"):
            return True
    return False


def exercises(tree: ast.Module) -> bool:
    """Whether running it does more than define, build and wrap things."""
    used = loaded_names(tree)
    running = [node for node in tree.body if not isinstance(node, Definition | Import)]
    definitions = [node for node in tree.body if isinstance(node, Definition)]
    if any(_decorated(node, _EAGER_DECORATORS) for node in definitions):
        return True
    wrapped = [node.name for node in definitions if _decorated(node, _WRAPPERS)]
    wrapped += [
        dotted(n.targets[0]) for n in running if isinstance(n, ast.Assign) and _wraps(n.value)
    ]
    inline = any(_wraps(call.func) and not _wraps(call) for call in calls(tree))
    if wrapped and not inline and used.isdisjoint(name.partition(".")[0] for name in wrapped):
        return False
    called = {dotted(call.func) for node in running for call in calls(node)}
    if not definitions:
        # With nothing else there, the call that sets something up is the one under test.
        return bool(called - {"print"})
    if all(isinstance(node, ast.Assign) for node in running):
        mentioned = {name for node in running for name in loaded_names(node)}
        if mentioned.isdisjoint(node.name for node in definitions):
            return False
    return any(not _SET_UP.search(name) for name in called)


def only_wraps(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and _wraps(statement.value)


def _decorated(node: Definition, names: tuple[str, ...]) -> bool:
    heads = (item.func if isinstance(item, ast.Call) else item for item in node.decorator_list)
    return any(dotted(head).endswith(names) for head in heads)


def _wraps(node: ast.expr) -> bool:
    """`torch.compile(f)` or `torch.compile(...)(f)`, but not `torch.compile(f)(x)`."""
    if not isinstance(node, ast.Call):
        return False
    if isinstance(inner := node.func, ast.Call):
        name = dotted(inner.func)
        return name in _WRAPPERS and (name != "torch.compile" or not inner.args)
    return dotted(node.func) in _WRAPPERS


def has_gaps(tree: ast.Module) -> bool:
    """Whether `...` stands for code that the author left out."""
    for node in ast.walk(tree):
        values: list[ast.expr] = []
        if isinstance(node, ast.Assign | ast.keyword):
            values = [node.value]
        elif isinstance(node, ast.Call):
            values = node.args
        elif isinstance(node, ast.Module | ast.For | ast.With | Function):
            is_stub = isinstance(node, Function) and len(node.body) == 1 and node.name != "forward"
            values = [s.value for s in node.body if isinstance(s, ast.Expr) and not is_stub]
        if any(isinstance(value, ast.Constant) and value.value is ... for value in values):
            return True
    return False


def comments(code: str) -> dict[int, str]:
    found = {}
    try:
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            if token.type == tokenize.COMMENT:
                found[token.start[0]] = token.string.lstrip("#").strip()
    except (tokenize.TokenError, SyntaxError):
        pass
    return found


def print_comments(code: str, tree: ast.Module) -> dict[int, str]:
    """The comments that give a `print`'s output: beside it, under it, or labelled above it."""
    found, lines, printed = comments(code), code.split("\n"), {}
    for call in (call for call in calls(tree) if dotted(call.func) == "print"):
        last = end_of(call)[0]
        below = _comment_lines(lines, range(last, len(lines)))
        above = _comment_lines(lines, range(call.lineno - 2, -1, -1))
        texts = list(takewhile(_gives_output, below))
        if not texts and not any(
            "print" in line for line in lines[: call.lineno - 1 - len(above)][-1:]
        ):
            texts = [text for text in reversed(above) if _LABELLED.match(text)]
        if comment := "; ".join(filter(None, (found.get(last), *texts))):
            printed[call.lineno] = comment
    return dict(sorted(printed.items()))


def looks_like_a_value(comment: str) -> bool:
    return bool(_VALUE.match(comment))


def _gives_output(comment: str) -> bool:
    return looks_like_a_value(comment) or bool(_LABELLED.match(comment))


def _comment_lines(lines: list[str], numbers: range) -> list[str]:
    return [
        lines[at].strip().lstrip("#").strip()
        for at in takewhile(lambda at: _is_comment(lines[at]), numbers)
    ]


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def hides_errors(text: str) -> bool:
    return "suppress_errors" in text.lower()
