"""Supplies what the reporter's surroundings did: variables, arguments and a notebook's output."""

import ast
import re

from torch_repro.code.compile_calls import UNKNOWN, compile_calls, with_setting
from torch_repro.code.edits import Edit, apply_edits, end_of, prepend, start_of
from torch_repro.code.names import undefined_names
from torch_repro.code.syntax import calls, dotted, parse
from torch_repro.code.top_level import top_statements
from torch_repro.code.traits import comments, looks_like_a_value

_OWN_BACKEND = re.compile(r"inductor|eager|aot_|cudagraphs|ts$")
_FOR_EFFECT = (".backward", ".step", "main", "test", "repro", "run_tests")


def supply_variables(code: str) -> tuple[str, list[str]]:
    """The two that reports leave out so often that their value is plain."""
    tree = parse(code)
    if tree is None:
        return code, []
    undefined = undefined_names(code)
    lines = []
    if "device" in undefined and "device(type=" not in code:
        # As a CUDA script, its passing on the CPU is not taken for a fix.
        lines.append('device = "cuda"')
    uses = [n for n in ast.walk(tree) if isinstance(n, ast.Attribute) and dotted(n.value) == "self"]
    if "self" in undefined and uses and all(use.attr.startswith("assert") for use in uses):
        # The body of one of torch's own tests.
        lines.append("self = TestCase()")
    return prepend(code, tree, lines), [f"defined {line.split()[0]}" for line in lines]


def print_last_value(code: str) -> tuple[str, list[str]]:
    """A notebook shows the value of a cell's last line; a script has to print it."""
    tree = parse(code)
    last = tree.body[-1] if tree and tree.body and "print" not in code else None
    if not isinstance(last, ast.Expr) or isinstance(last.value, ast.Constant):
        return code, []
    name = dotted(last.value.func) if isinstance(last.value, ast.Call) else ""
    if "assert" in name or name.endswith(_FOR_EFFECT):
        return code, []
    return apply_edits(code, _printing(last)), ["printed the value of the last line"]


def print_commented_values(code: str) -> tuple[str, list[str]]:
    """`x.sum()  # tensor(3.)` quotes what a prompt showed, on whichever line it stands."""
    tree, found = parse(code), comments(code)
    shown = [
        one
        for one in top_statements(tree.body if tree else ())
        if isinstance(one, ast.Expr) and looks_like_a_value(found.get(end_of(one)[0], ""))
        if not any(dotted(call.func) == "print" for call in calls(one))
    ]
    edits = [edit for one in shown for edit in _printing(one)]
    return apply_edits(code, edits), ["printed the values that comments give"] * bool(shown)


def _printing(statement: ast.Expr) -> list[Edit]:
    is_tuple = isinstance(statement.value, ast.Tuple)
    opening, closing = ("print((", "))") if is_tuple else ("print(", ")")
    start, end = start_of(statement), end_of(statement)
    return [Edit(start, start, opening), Edit(end, end, closing)]


def supply_backend(code: str) -> tuple[str, list[str]]:
    """For a script that lost an import: that package may have registered its backend."""
    names = (call.value("backend") for call in compile_calls(code))
    foreign = [name for name in names if isinstance(name, str) and not _OWN_BACKEND.match(name)]
    if not foreign:
        return code, []
    repair = f"used the backend aot_eager in place of {foreign[0]}"
    return with_setting(code, "backend", "aot_eager", ("eager", "inductor", UNKNOWN)), [repair]


def supply_arguments(code: str, arguments: tuple[str, ...]) -> tuple[str, list[str]]:
    """The arguments of the command line shown, for a script that reads them."""
    tree = parse(code)
    if tree is None or not arguments or not ("parse_args" in code or "sys.argv" in code):
        return code, []
    lines = ["import sys", f"sys.argv[1:] = {list(arguments)!r}"]
    return prepend(code, tree, lines), ["passed the arguments of the command shown"]
