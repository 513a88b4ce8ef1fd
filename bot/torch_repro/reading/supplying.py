"""The two variables that reports leave out so often that their value is plain."""

import ast

from torch_repro.reading.edits import prepend
from torch_repro.reading.names import undefined_names
from torch_repro.reading.syntax import dotted, parse


def supply_variables(code: str) -> tuple[str, list[str]]:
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


def supply_arguments(code: str, arguments: tuple[str, ...]) -> tuple[str, list[str]]:
    """The arguments of the command line shown, for a script that reads them."""
    tree = parse(code)
    if tree is None or not arguments or not ("parse_args" in code or "sys.argv" in code):
        return code, []
    lines = ["import sys", f"sys.argv[1:] = {list(arguments)!r}"]
    return prepend(code, tree, lines), ["passed the arguments of the command shown"]
