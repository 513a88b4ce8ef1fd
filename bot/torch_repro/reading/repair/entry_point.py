"""Calling the function or the tests that a script only defines."""

import ast

from torch_repro.code.syntax import Function, calls, dotted, loaded_names, parse
from torch_repro.code.traits import exercises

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
