import pytest

from tests.reading.reports import SCRIPT, fence, reading
from torch_repro.reading.stored import StoredClaim

CODE = fence(SCRIPT)
BREAK_LOG = """Graph break in user code at t.py:4
Reason: Unsupported: call_method odd
User code traceback:
  File "t.py", line 4, in f
    return odd(x)"""


@pytest.mark.parametrize(
    ("title", "after", "expected"),
    [
        ("Adding", "Segmentation fault (core dumped)", {"crash_signal": "SIGSEGV"}),
        ("Adding hangs", "", {"hangs": True}),
        ("Adding is slow", "It does not hang.", {"unobservable": "speed"}),
        ("Memory leak in add", "", {"unobservable": "growth of memory"}),
        ("Adding recompiles", "", {"unobservable": "recompilation"}),
        ("Adding does not trigger recompilation", "", {"wrong_result": True}),
        ("Adding", "", {"unobservable": "behaviour"}),
        ("Adding fails", "", {"unobservable": "behaviour"}),
        ("Adding raises", "", {}),
        ("Adding sometimes raises", "", {"intermittent": True}),
        ("Adding does not raise", "", {"unobservable": "lack of an error"}),
        ("Adding gives wrong results", "", {"wrong_result": True}),
        ("Wrong result after a graph break", "", {"wrong_result": True}),
        ("Adding falls back to eager", "", {"graph_break": True}),
        ("Needless warning", fence("t.py:1: UserWarning: too old", ""), {"warnings": ("too old",)}),
        ("Adding raises", fence("t.py:1: UserWarning: too old", ""), {}),
        (
            "Adding",
            f"It prints\n{fence('tensor([3.])', '')}Expected:\n{fence('tensor([2.])', '')}",
            {
                "wrong_result": True,
                "outputs": ("tensor([3.])",),
                "expected_outputs": ("tensor([2.])",),
            },
        ),
        (
            "Adding",
            fence(BREAK_LOG, ""),
            {
                "graph_break": True,
                "graph_break_reasons": ("call_method odd",),
                "graph_break_lines": ("return odd(x)",),
            },
        ),
    ],
)
def test_claim(title, after, expected):
    claim = reading(CODE + after, title).claim
    assert StoredClaim.of(claim).hashed() == expected
    assert StoredClaim.of(claim).claim() == claim


@pytest.mark.parametrize(
    ("title", "body", "kind"),
    [
        ("KeyError: no such buffer", CODE, "KeyError"),
        ("", CODE + "I get `KeyError: no such buffer` every time.", "KeyError"),
        ("", fence(SCRIPT + "# KeyError: no such buffer"), "KeyError"),
        ("", "Is it expected?\n### Error logs\n" + fence("KeyError: no such buffer"), "KeyError"),
    ],
)
def test_error_is_found_wherever_it_is_quoted(title, body, kind):
    errors = reading(body, title).claim.errors
    assert [(error.kind, error.message) for error in errors] == [(kind, "no such buffer")]


def test_error_without_its_class():
    body = CODE + "It fails with\n" + fence("there is no such buffer", "")
    assert reading(body).claim.errors[0].message == "there is no such buffer"


def test_error_that_is_wished_for_is_not_the_claim():
    assert reading(CODE + "It should raise\n" + fence("KeyError: 1", "")).claim.errors == ()


def test_graph_break_that_is_only_the_setting():
    claim = reading(CODE + "After the graph break:\n" + fence("KeyError: 1", "")).claim
    assert not claim.graph_break


@pytest.mark.parametrize(
    ("title", "code", "said"),
    [
        ("Adding crashes", SCRIPT, True),
        ("Adding", SCRIPT + "f(None)  # fails", True),
        ("Adding", SCRIPT, False),
        ("Adding runs without error", SCRIPT, False),
        ("Adding should raise", SCRIPT, False),
        ("Adding fails", SCRIPT + "f(missing)", False),
        ("Graph break on add", SCRIPT, False),
        ("Graph break on add", SCRIPT + "torch.compile(f, fullgraph=True)(1)", True),
    ],
)
def test_said_to_fail(title, code, said):
    body = f"### Describe the bug\n{fence(code)}\n### Error logs\n_No response_"
    assert reading(body, title).candidates[0].role.said_to_fail is said
