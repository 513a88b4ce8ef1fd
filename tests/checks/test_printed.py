import pytest

from torch_repro.checks.printed import are_same, tokens

SAME = [
    ("tensor(0.5001, grad_fn=<Compiled>)", "tensor(0.5000, grad_fn=<Add>)"),
    ("tensor([1., 2.], device='cuda:0')", "tensor([1.,\n  2.])"),
    ("0.3333", "0.33333334"),
    ("1234.5678", "1234.5679"),
    ("tensor(nan)", "tensor(nan)"),
    ("np.float64(1.5) np.True_", "1.5 True"),
    ("<Net at 0x7f01> in /opt/a/b.py on 2.4.0+cpu", "<Net at 0x55aa> in /tmp/c/d.py on 2.16.0"),
]
OTHER = [
    ("5e-05", "0.0"),
    ("1e-05", "0.0"),
    ("0.001", "0.002"),
    ("[1., 2.]", "[[1., 2.]]"),
    ("(1, (2, 3))", "((1, 2), 3)"),
    ("[9.0, -1000000000.0]", "[10.0, -1000000000.0]"),
    ("-0.0", "0.0"),
    ("tensor(nan)", "tensor(1.)"),
    ("1000001", "1000000"),
    ("False", "True"),
    ("torch.float16", "torch.bfloat16"),
    ("tensor(1., grad_fn=<Add>)", "tensor(1.)"),
    ("(1, 2)", "dict_keys([1, 2])"),
]


@pytest.mark.parametrize(("a", "b"), [*SAME, *OTHER])
def test_two_outputs(a, b):
    assert are_same(tokens(a), tokens(b)) == are_same(tokens(b), tokens(a)) == ((a, b) in SAME)
