import ast
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torch_repro.features.minimize import passes as expressions
from torch_repro.features.minimize import passes as statements
from torch_repro.features.minimize.passes import (
    COARSE,
    FINE,
    count_lines,
    rewritten,
    size,
    statement_at,
)
from torch_repro.features.minimize.reducing import reductions
from torch_repro.source.names import is_excerpt, undefined_names


def reduce(script, holds):
    return [script, *reductions(script, holds, lambda: None)][-1]


def raises(message):
    def holds(script):
        try:
            exec(script, {})
        except Exception as error:
            return str(error) == message
        return False

    return holds


def test_a_script_shrinks_to_its_cause():
    script = """
import math, os
from functools import partial

SCALE = 3  # tuned by hand

class Unused:
    pass

def ratio(top: float, verbose, bottom: float = 1) -> float:
    '''Divides.'''
    if verbose:
        print(top)
    return top / bottom

for step in range(2):
    with open(os.devnull) as file:
        result = ratio(math.floor(SCALE), False, bottom=0)
print(result)
"""
    assert reduce(script, raises("division by zero")) == (
        "def ratio(top, bottom=1):\n    return top / bottom\nratio(3, bottom=0)\n"
    )


@pytest.mark.parametrize(
    ("reduction", "script", "smaller"),
    [
        (statements.unused, "import a\nb = a\ndef c(): b\nd()", "d()"),
        (statements.unused, "import a\nb = fails()", "b = fails()"),
        (statements.stretches, "a\nb\nc\nd\ne\nf", "a\nb\nc"),
        (statements.single, "def f():\n    a", "def f():\n    pass"),
        (statements.single, "try:\n    a\nfinally:\n    b", "try:\n    a\nfinally:\n    pass"),
        (statements.unwrapped, "if a:\n    b\nelse:\n    c\n    d", "c\nd"),
        (statements.inlined, "n = 4\nf(n)\ng(n)", "f(4)\ng(4)"),
        (statements.inlined, "y = a + b\nf(y * 2)", "f((a + b) * 2)"),
        (expressions.operands, "f(x.to(y))", "f(x)"),
        (expressions.operands, "a, b = f()", "f()"),
        (expressions.parameters, "def f(a, b=2): a\nf(1, b=3)", "def f(a):\n    a\nf(1)"),
        (expressions.parameters, "def f(a, b): b\nf(1, 2)", "def f(b):\n    b\nf(2)"),
        (expressions.annotations, "def f(a: int) -> int: a", "def f(a):\n    a"),
        (expressions.items, "f(1, k=2)", "f(1)"),
        (expressions.items, "[1, 2, 3, 4]", "[1, 2]"),
        (expressions.items, "{1: 2, **a, 3: 4}", "{**a, 3: 4}"),
        (expressions.items, "from a import b, c", "from a import c"),
        (expressions.items, "@a\nclass B(C): pass", "class B(C):\n    pass"),
    ],
)
def test_what_a_pass_offers(reduction, script, smaller):
    tree = ast.parse(script)
    assert smaller + "\n" in [rewritten(tree, change) for change in reduction(tree)]


@pytest.mark.parametrize("backend", ["eager", "aot_eager", "inductor"])
def test_the_lightest_backend_that_fails_is_named(backend):
    script = "torch.compile(f, backend='inductor', mode='default')\n"
    allowed = ["inductor", "aot_eager", "eager"]
    allowed = allowed[: allowed.index(backend) + 1]

    def holds(candidate):
        named = any(f"'{one}'" in candidate for one in allowed)
        return "compile(f" in candidate and (named or "backend" not in candidate)

    assert reduce(script, holds) == f"torch.compile(f, backend='{backend}')\n"


def test_a_bare_decorator_gets_a_backend():
    smaller = reduce("@torch.compile\ndef f(): pass", lambda script: "@torch.compile" in script)
    assert smaller == "@torch.compile(backend='eager')\ndef f():\n    pass\n"


def test_the_targets_of_an_unpacking_stay_together():
    assert reduce("a, b = f()\na", lambda script: "= f()" in script) == "a, b = f()\n"


def test_a_string_that_no_f_string_can_hold():
    script = "a = '\\n'\nprint(f'{a}')\n"
    assert "print" in reduce(script, lambda candidate: "print(f" in candidate)


def test_a_statement_is_named_whatever_its_layout():
    script = 'if a:\n\tprint (  "x" ,  # why\n\t\ty)\n'
    assert [statement_at(script, line) for line in (1, 3, 9)] == ["if a:", "print('x', y)", ""]
    assert count_lines(script + "\n  # note\n") == 3


SIMPLE = [
    "a = 1", "b = a", "a, b = g(a, [1, 2], k={1: b})", "import os, sys", "print(f'{a}', *b)",
    "del a", "c = lambda x: x + b if a else -x", "pass", "a += b[0].f(c)", "return a", "break",
]  # fmt: skip
HEADS = [
    "if a or b:", "for a in b:", "with a as b, c:", "def g(x, y: int = 1, *z):", "class K(a):",
    "try:\n    a\nfinally:", "try:\n    b\nexcept a:", "if c:\n    a\nelse:",
]  # fmt: skip


def _nested(blocks):
    def under(head, body):
        return head + "".join(f"\n    {line}" for line in "\n".join(body).split("\n"))

    return st.builds(under, st.sampled_from(HEADS), st.lists(blocks, min_size=1, max_size=3))


scripts = st.lists(st.recursive(st.sampled_from(SIMPLE), _nested, max_leaves=4), max_size=5).map(
    lambda parts: "\n".join(parts) + "\n"
)


@settings(max_examples=40)
@given(scripts)
def test_no_pass_changes_the_tree_that_it_is_given(script):
    tree = ast.parse(script)
    before = ast.dump(tree)
    for reduction in (*COARSE, *FINE):
        for change in reduction(tree):
            rewritten(tree, change)
    assert ast.dump(tree) == before


@settings(max_examples=60)
@given(scripts.filter(lambda script: not is_excerpt(script)), st.integers(0, 99))
def test_under_any_predicate_the_result_holds_and_no_statement_can_go(script, salt):
    asked = []

    def arbitrary(candidate):
        return zlib.crc32(f"{salt}{candidate}".encode()) % 5 == 0

    trail = [script]
    for smaller in reductions(script, lambda one: asked.append(one) or arbitrary(one), lambda: 0):
        assert arbitrary(smaller)
        assert size(ast.parse(smaller)) < size(ast.parse(trail[-1]))
        trail.append(smaller)

    assert len(asked) == len(set(asked))
    lacking = set(undefined_names(script))
    assert all(set(undefined_names(one)) <= lacking for one in asked)
    tree = ast.parse(trail[-1])
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt) and not isinstance(node, ast.Pass):
            without = rewritten(tree, {node: []})
            broken = not undefined_names(without).keys() <= undefined_names(trail[-1]).keys()
            assert broken or not arbitrary(without)
