"""Supplies what a script leaves to its reader: values, arguments and the call of its function."""

import ast
import re
from itertools import pairwise

from torch_repro.source.names import undefined_names
from torch_repro.source.syntax import (
    Edit,
    Function,
    apply_edits,
    calls,
    dotted,
    end_of,
    loaded_names,
    parse,
    prepend,
    start_of,
)
from torch_repro.source.top_level import top_statements
from torch_repro.source.traits import comments, exercises, looks_like_a_value

_REPR = re.compile(r"\s*(?:[(\[{]|[\w.]+\()")
_FOR_EFFECT = (".backward", ".step", "main", "test", "repro", "run_tests")

_RUNNERS = ("unittest.main", "pytest.main", "run_tests", "TextTestRunner")
_PYTEST = """if __name__ == "__main__":
    import pytest

    options = ["-q", "-x", "-s", "--tb=native", "-p", "no:cacheprovider"]
    raise SystemExit(pytest.main([*options, __file__]))"""
_UNITTEST = """if __name__ == "__main__":
    import unittest

    unittest.main(argv=[__file__], failfast=True)"""
# Methods lifted out of torch's test suite compare tensors with its own assertEqual.
_TEST_CASE = "from torch.testing._internal.common_utils import TestCase\n"
_ENTRY_POINTS = ("test", "main", "repro", "run")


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
    statements = list(top_statements(tree.body if tree else ()))
    # Longer output is pasted between triple quotes, under its statement.
    above_output = [one for one, below in pairwise(statements) if _is_pasted_output(below)]
    shown = [
        one
        for one in statements
        if isinstance(one, ast.Expr)
        if looks_like_a_value(found.get(end_of(one)[0], ""))
        or (one in above_output and isinstance(one.value, ast.Call))
        if not any(dotted(call.func) == "print" for call in calls(one))
    ]
    edits = [edit for one in shown for edit in _printing(one)]
    return apply_edits(code, edits), ["printed the values that comments give"] * bool(shown)


def _is_pasted_output(statement: ast.stmt) -> bool:
    text = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(text, ast.Constant) and bool(_REPR.match(str(text.value)))


def _printing(statement: ast.Expr) -> list[Edit]:
    is_tuple = isinstance(statement.value, ast.Tuple)
    opening, closing = ("print((", "))") if is_tuple else ("print(", ")")
    start, end = start_of(statement), end_of(statement)
    return [Edit(start, start, opening), Edit(end, end, closing)]


def supply_arguments(code: str, arguments: tuple[str, ...]) -> tuple[str, list[str]]:
    """The arguments of the command line shown, for a script that reads them."""
    tree = parse(code)
    if tree is None or not arguments or not ("parse_args" in code or "sys.argv" in code):
        return code, []
    lines = ["import sys", f"sys.argv[1:] = {list(arguments)!r}"]
    return prepend(code, tree, lines), ["passed the arguments of the command shown"]


def call_uncalled(code: str, device: str) -> tuple[str, list[str]]:
    tree = parse(code)
    if tree is None or any(dotted(call.func).endswith(_RUNNERS) for call in calls(tree)):
        return code, []
    used = loaded_names(tree)
    classes = [n for n in tree.body if isinstance(n, ast.ClassDef) and _has_tests(n, tree)]
    functions = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name not in used]
    tests = [function for function in functions if function.name.startswith("test")]
    if any("Test" in dotted(base) for node in classes for base in node.bases):
        return f"{code}\n\n\n{_UNITTEST}", ["ran the tests with unittest"]
    if any(node.name.startswith("Test") for node in classes) or any(map(_needs_pytest, tests)):
        return f"{code}\n\n\n{_PYTEST}", ["ran the tests with pytest"]
    if exercises(tree):
        functions = [function for function in functions if function.name.startswith(_ENTRY_POINTS)]
    added = {f.name: call for f in functions if (call := _call(f, device)) is not None}
    if not added:
        return code, []
    return "\n".join([code, "", "", *added.values()]), [f"called {name}()" for name in added]


def _has_tests(node: ast.ClassDef, tree: ast.Module) -> bool:
    tests = {n.name for n in node.body if isinstance(n, Function) and n.name.startswith("test")}
    outside = (statement for statement in tree.body if isinstance(statement, ast.Expr | ast.If))
    called = (dotted(call.func) for statement in outside for call in calls(statement))
    return bool(tests) and not any(name.rpartition(".")[2] in tests for name in called)


def _needs_pytest(test: ast.FunctionDef) -> bool:
    marked = any("pytest" in loaded_names(decorator) for decorator in test.decorator_list)
    return marked or bool({"tmp_path", "capsys", "monkeypatch", "caplog"} & set(_required(test)))


def _required(function: ast.FunctionDef) -> list[str]:
    positional = function.args.posonlyargs + function.args.args
    keywords = zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True)
    required = positional[: len(positional) - len(function.args.defaults)]
    return [arg.arg for arg in required + [arg for arg, default in keywords if default is None]]


def _call(function: ast.FunctionDef, device: str) -> str | None:
    required = _required(function)
    if not required:
        return f"{function.name}()"
    if not function.name.startswith("test") or not set(required) <= {"self", "device"}:
        return None
    uses_self = "self" in loaded_names(function)
    values = {"self": "TestCase()" if uses_self else "None", "device": f'"{device}"'}
    call = f"{function.name}({', '.join(values[name] for name in required)})"
    return _TEST_CASE + call if uses_self else call
