"""Supplies what the reporter's surroundings did: variables, arguments and a notebook's output."""

import ast

from torch_repro.code.edits import Edit, apply_edits, end_of, prepend, start_of
from torch_repro.code.names import undefined_names
from torch_repro.code.syntax import dotted, parse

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
    opening, closing = ("print((", "))") if isinstance(last.value, ast.Tuple) else ("print(", ")")
    start, end = start_of(last), end_of(last)
    edits = [Edit(start, start, opening), Edit(end, end, closing)]
    return apply_edits(code, edits), ["printed the value of the last line"]


def supply_arguments(code: str, arguments: tuple[str, ...]) -> tuple[str, list[str]]:
    """The arguments of the command line shown, for a script that reads them."""
    tree = parse(code)
    if tree is None or not arguments or not ("parse_args" in code or "sys.argv" in code):
        return code, []
    lines = ["import sys", f"sys.argv[1:] = {list(arguments)!r}"]
    return prepend(code, tree, lines), ["passed the arguments of the command shown"]
