import pytest

from tests.comment.samples import finding, run
from torch_repro.features.triage.earlier_issues import signatures
from torch_repro.sweep.outputs import groups

IN_TORCH = '  File "torch/_dynamo/utils.py", line 3, in check\n    assert x\n'
ELSEWHERE = '  File "torch/fx/graph.py", line 9, in lint\n    assert x\n'
IN_SCRIPT = '  File "repro.py", line 3, in <module>\n    assert torch.equal(a, b), "no"\n'
SHAPE = "RuntimeError: shape '[2, 3]' is invalid for input of size 5"


def failing(summary, traceback=IN_TORCH):
    return signatures(
        finding("reproduced", runs=[run("x2.4.0", summary=summary, traceback=traceback)])
    )


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ((SHAPE,), (SHAPE.replace("5", "77"), ELSEWHERE), True),
        (
            (SHAPE,),
            (f"torch._dynamo.exc.BackendCompilerFailed: backend='x' raised: {SHAPE}",),
            True,
        ),
        ((SHAPE,), ("RuntimeError: view size is not compatible with the stride",), False),
        (("AssertionError",), ("AssertionError",), True),
        (("AssertionError",), ("AssertionError", ELSEWHERE), False),
        (*[("AssertionError: eager and compiled results differ", IN_SCRIPT)] * 2, False),
    ],
)
def test_what_counts_as_the_same_failure(first, second, same):
    assert groups({"a": failing(*first), "b": failing(*second)}) == ([["a", "b"]] if same else [])


def test_a_report_seen_in_two_wordings_joins_both():
    signed = {"a": {("x",)}, "b": {("y",)}, "c": {("x",), ("y",)}, "d": {("z",)}, "e": set()}
    assert groups(signed) == [["a", "b", "c"]]
