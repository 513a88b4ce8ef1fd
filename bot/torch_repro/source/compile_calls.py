"""Finds a script's calls of `torch.compile`, and changes their arguments in place."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from torch_repro.source.syntax import apply_edits, full_name, import_origins, parse, replace_node
from torch_repro.source.top_level import compiled_statements
from torch_repro.source.traits import only_wraps

COMPILE, OPTIMIZE = "torch.compile", "torch._dynamo.optimize"
KEYWORDS = {"backend", "dynamic", "fullgraph", "mode", "options"}
# Other backends refuse these.
FOR_INDUCTOR = {"mode", "options"}
DEFAULTS = {"backend": "inductor", "dynamic": None, "fullgraph": False}
# The value of an argument that is not a literal.
UNKNOWN = object()

Setting = str | bool


@dataclass(frozen=True)
class CompileCall:
    # A call, or a bare `@torch.compile`.
    node: ast.expr
    # `torch._dynamo.optimize` takes the backend first, and calls `fullgraph` `nopython`.
    old_style: bool = False
    # It is passed around or takes `**options`, so its arguments are decided elsewhere.
    opaque: bool = False

    def value(self, name: str) -> object:
        if self.opaque:
            return UNKNOWN
        call = self._as_call()
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        if self.old_style and call.args:
            given["backend"] = call.args[0]
        node = given.get(self._spelling(name))
        if node is None:
            return DEFAULTS[name]
        return node.value if isinstance(node, ast.Constant) else UNKNOWN

    def changed(self, name: str, value: Setting) -> str:
        call = self._as_call()
        dropped = {self._spelling(name), *(FOR_INDUCTOR if name == "backend" else ())}
        keywords = [keyword for keyword in call.keywords if keyword.arg not in dropped]
        keywords.append(ast.keyword(self._spelling(name), ast.Constant(value)))
        arguments = [] if self.old_style and name == "backend" else call.args
        return ast.unparse(ast.Call(call.func, arguments, keywords))

    def _as_call(self) -> ast.Call:
        return self.node if isinstance(self.node, ast.Call) else ast.Call(self.node, [], [])

    def _spelling(self, name: str) -> str:
        return "nopython" if self.old_style and name == "fullgraph" else name


# Every attempt is judged again after each step of a search.
@lru_cache(maxsize=64)
def compile_calls(script: str) -> Sequence[CompileCall]:
    tree = parse(script)
    if tree is None:
        return []
    origins, nodes = import_origins(tree), list(ast.walk(tree))
    callers = {node.func: node for node in nodes if isinstance(node, ast.Call)}
    decorators = {one for node in nodes for one in getattr(node, "decorator_list", ())}
    found = []
    for node in (node for node in nodes if isinstance(node, ast.Name | ast.Attribute)):
        name, call = full_name(node, origins), callers.get(node)
        if name in (COMPILE, OPTIMIZE) or (call and _compiles_a_module(name, call)):
            opaque = any(not one.arg for one in call.keywords) if call else node not in decorators
            found.append(CompileCall(call or node, name == OPTIMIZE, opaque))
    return found


def may_call_twice(script: str) -> bool:
    """It may call what it has compiled more than once."""
    tree = parse(script) or ast.Module([], [])
    using = [one for one in compiled_statements(tree) if not only_wraps(one)]
    loops = (isinstance(one, ast.For | ast.While | ast.comprehension) for one in ast.walk(tree))
    return any(loops) or len(using) > 1


def with_setting(script: str, name: str, value: Setting, unless: tuple[object, ...] = ()) -> str:
    """Lines keep their numbers, since outputs are compared by line."""
    # Of nested calls, one round changes only the outermost.
    while edits := [
        replace_node(call.node, call.changed(name, value))
        for call in compile_calls(script)
        if not call.opaque and call.value(name) not in (value, *unless)
    ]:
        script = apply_edits(script, edits)
    return script


def _compiles_a_module(name: str, call: ast.Call) -> bool:
    """`model.compile(...)`, and not `re.compile(pattern)`."""
    keywords = {keyword.arg for keyword in call.keywords}
    return name.endswith(".compile") and not call.args and keywords <= KEYWORDS
