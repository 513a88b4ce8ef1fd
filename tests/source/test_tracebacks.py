import textwrap

import pytest

from torch_repro.model.claim import QuotedError
from torch_repro.source.tracebacks import clean_message, quoted_errors

DYNAMO = """Traceback (most recent call last):
  File "/home/ann/t.py", line 9, in <module>
    step(x)
    ~~~~^^^
  File "/env/lib/python3.11/site-packages/torch/_dynamo/eval_frame.py", line 1, in _fn
    return fn(*args)
torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:
KeyError: 'buf0'

from user code:
   File "/home/ann/t.py", line 4, in step
    return x.sum()

Set TORCH_LOGS="+dynamo" and TORCHDYNAMO_VERBOSE=1 for more information
"""


@pytest.mark.parametrize(
    "prefix", ["", "[rank0]: ", "[default1]:", "W0101 10:00:00.000000 7 torch/_x.py:1] [0/0] "]
)
def test_traceback_under_any_prefix(prefix):
    assert quoted_errors(textwrap.indent(DYNAMO, prefix, lambda line: True)) == (
        QuotedError(
            kind="torch._dynamo.exc.BackendCompilerFailed",
            message="backend='inductor' raised:\nKeyError: 'buf0'",
            user_lines=("step(x)", "return x.sum()"),
        ),
    )


def test_chain_is_one_error_with_causes_innermost_first():
    links = ["KeyError: 1", "ValueError: two", "TypeError: three"]
    joint = "\n\nThe above exception was the direct cause of the following exception:\n\n"
    (error,) = quoted_errors(joint.join(links))
    assert [error.kind, *(c.kind for c in error.causes)] == ["TypeError", "KeyError", "ValueError"]


def test_notebook_traceback():
    text = """ValueError                     Traceback (most recent call last)
Cell In[3], line 2
      1 x = 1
----> 2 step(x)

File /env/site-packages/torch/a.py:5, in f(x)
----> 5 raise ValueError("bad")

ValueError: bad"""
    assert quoted_errors(text) == (
        QuotedError(kind="ValueError", message="bad", user_lines=("step(x)",)),
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RuntimeError:\n\nIt starts here", [("RuntimeError", "It starts here")]),
        ('  File "t.py", line 1\n    f()\nBoom: custom', [("Boom", "custom")]),
        ('  File "t.py", line 1\n    assert x\nAssertionError', [("AssertionError", "")]),
        ("KeyError: 1\nValueError: 2", [("KeyError", "1"), ("ValueError", "2")]),
        ("KeyError: 1\n" + "-" * 70 + "\nRan 1 test in 0.1s", [("KeyError", "1")]),
        ("E       KeyError: 1", [("KeyError", "1")]),
        ("Cannot do that.\n\nfrom user code:\n", [(None, "Cannot do that.")]),
        ("x INTERNAL ASSERT FAILED at a.cpp", [(None, "x INTERNAL ASSERT FAILED at a.cpp")]),
        ("a.cpp:3: error: unused\nt.py:1: UserWarning: old", []),
    ],
)
def test_forms(text, expected):
    assert [(error.kind, error.message) for error in quoted_errors(text)] == expected


def test_prose_after_a_message_is_not_part_of_it():
    assert quoted_errors("KeyError: 1\nCan anyone help?", prose=True)[0].message == "1"


def test_clean_message():
    assert clean_message("[rank0]: no luck\n\nfrom user code:\n  File ...") == "no luck"
