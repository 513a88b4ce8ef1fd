"""Marks the script's statements, so that a run tells which were reached and what they caught.

A function that Dynamo may compile is left as it is, since a mark would change its graph.
"""

from __future__ import annotations

import ast
import builtins
import mmap
import re
import sys
from typing import Any

from . import REACH, SCRIPT, errors
from .hooks import AfterImport

REACHED, CAUGHT = "__torch_repro_reached__", "__torch_repro_caught__"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
IMPORTS = (ast.Import, ast.ImportFrom)

USES_DYNAMO = re.compile(
    r"compil|dynamo|export|inductor|\bcond\b|while_loop|scan|higher_order|control_flow|flex_"
)
# Any other decorator may hand its function to a compiler.
PLAIN_DECORATOR = re.compile(
    r"pytest|unittest|skip|parametrize|patch|grad|inference_mode|contextmanager|staticmethod"
    r"|classmethod"
)
PLAIN_BASE = re.compile(r"TestCase|Thread|Process|object")
# These call a function that they are given, and do nothing else with it.
STARTERS = ("Thread", "Process", "submit", "spawn", "apply_async")
# A test runner or a thread calls these, though the script never names them.
ENTRY = re.compile(r"test|setUp|tearDown|run$")


class Marker:
    def __init__(self, spec: dict[str, Any]) -> None:
        self._script = spec["script"]
        code = " ".join((self._script, *spec["files"].values(), *spec["env"])).lower()
        self._may_compile = spec["has_libraries"] or bool(USES_DYNAMO.search(code))
        self._swallows = "suppress" in code or "__exit__" in code

    def install(self) -> None:
        with open(REACH, "r+b") as file:
            setattr(builtins, REACHED, mmap.mmap(file.fileno(), 0))
        setattr(builtins, CAUGHT, errors.note)
        # Each of these reads the script from its file, to run it a second time.
        loaders = ("_pytest.assertion.rewrite", *(["runpy"] if "runpy" in sys.modules else []))
        AfterImport(dict.fromkeys(loaders, self._mark_for)).install()

    def marked(self, tree: ast.Module) -> ast.Module:
        """Every statement keeps its line, so tracebacks and logs stay as they would be."""
        written = ast.parse(self._script)
        self._plain = plain_functions(written, self._may_compile)
        self._called = {_name(one.func) for one in ast.walk(written) if isinstance(one, ast.Call)}
        self._mark(tree, is_plain=True)
        return tree

    def _mark_for(self, module: Any) -> None:
        def compile_marked(source: Any, name: str, mode: str, **_: object) -> Any:
            if name == SCRIPT:
                source = self.marked(
                    source if isinstance(source, ast.Module) else ast.parse(source)
                )
            return compile(source, name, mode, dont_inherit=True)

        module.compile = compile_marked

    def _mark(self, node: Any, is_plain: bool) -> None:
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            is_plain = node.lineno in self._plain
        for name in ("body", "orelse", "finalbody"):
            block = []
            for statement in getattr(node, name, ()):
                self._mark(statement, is_plain)
                # A docstring and the imports from __future__ must stay first.
                if is_plain and not (isinstance(statement, ast.ImportFrom) or _is_text(statement)):
                    # The supervisor clears the first byte, to see whether the script gets on.
                    moves = "" if _only_waits(node) else f"{REACHED}[0] = "
                    mark = f"{REACHED}[{statement.lineno}] = {moves}1"
                    block.append(statement_at(mark, statement))
                block.append(statement)
            if block:
                setattr(node, name, block)
        for inner in (*getattr(node, "cases", ()), *getattr(node, "handlers", ())):
            self._mark(inner, is_plain)
        if is_plain:
            self._note_errors(node)

    def _note_errors(self, node: Any) -> None:
        # A failed optional import is no failure.
        if not any(isinstance(one, IMPORTS) for one in getattr(node, "body", ())[:2]):
            for handler in getattr(node, "handlers", ()):
                handler.body.insert(0, statement_at(f"{CAUGHT}()", handler))
        if self._hides_errors(node):
            guard: Any = statement_at(f"try: pass\nexcept: {CAUGHT}(); raise", node)
            first = int(_is_text(node.body[0]))
            if node.body[first:]:
                guard.body, node.body[first:] = node.body[first:], [guard]

    def _hides_errors(self, node: Any) -> bool:
        """An error that leaves it may never reach a handler of the script's."""
        if isinstance(node, (ast.With, ast.AsyncWith)):
            return self._swallows and "aises" not in ast.dump(node.items[0])
        if isinstance(node, ast.FunctionDef):
            is_method = [one.arg for one in node.args.args[:1]] == ["self"]
            return bool(ENTRY.match(node.name)) or not (is_method or node.name in self._called)
        return isinstance(node, ast.AsyncFunctionDef)


def plain_functions(tree: ast.Module, may_compile: bool) -> set[int]:
    """The first lines of the functions that no compiler gets to see."""
    outer = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    plain = {
        node
        for node in outer
        if isinstance(node, FUNCTIONS)
        and all(PLAIN_DECORATOR.search(ast.dump(one)) for one in node.decorator_list)
    }
    mentions: dict[str, list[ast.AST]] = {}
    for node in outer:
        mentions.setdefault(_name(node), []).append(node)

    def is_in_plain_code(node: ast.AST) -> bool:
        while node in outer and not isinstance(node, (*FUNCTIONS, ast.Lambda)):
            node = outer[node]
        return node is tree or node in plain

    def is_called_plainly(mention: ast.AST) -> bool:
        call = outer[mention]
        call = outer[call] if isinstance(call, ast.keyword) else call
        is_call = isinstance(call, ast.Call) and (
            call.func is mention or _name(call.func) in STARTERS
        )
        return is_call and is_in_plain_code(call)

    def stays_plain(function: Any) -> bool:
        owner, own = outer[function], mentions.get(function.name, [])
        return (
            bool(own or ENTRY.match(function.name))
            and all(PLAIN_BASE.search(ast.dump(base)) for base in getattr(owner, "bases", ()))
            and is_in_plain_code(owner)
            and all(map(is_called_plainly, own))
        )

    while may_compile and not all(map(stays_plain, plain)):
        plain = set(filter(stays_plain, plain))
    return {function.lineno for function in plain}


def _name(node: ast.AST) -> str:
    """A string counts too, since `getattr` can make a function of it."""
    found = (
        getattr(node, key, None) for key in node._fields if key in ("id", "attr", "value", "s")
    )
    return next((one for one in found if isinstance(one, str)), "")


def _only_waits(node: Any) -> bool:
    """A loop that waits for its condition gets nowhere, however often it goes round."""
    return isinstance(node, ast.While) and all(
        isinstance(one, ast.Pass)
        or (isinstance(one, ast.Expr) and _name(getattr(one.value, "func", one)) == "sleep")
        for one in node.body
    )


def _is_text(statement: ast.stmt) -> bool:
    # Python 3.7 has a class of its own for strings.
    kind = type(getattr(statement, "value", None)).__name__
    return isinstance(statement, ast.Expr) and kind in ("Constant", "Str")


def statement_at(code: str, place: Any) -> ast.stmt:
    statement = ast.parse(code).body[0]
    for node in ast.walk(statement):
        vars(node).update(
            lineno=place.lineno, end_lineno=place.lineno, col_offset=0, end_col_offset=0
        )
    return statement
