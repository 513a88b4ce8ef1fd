import pytest

from tests.search.world import attempt, case_of, claim_of, play, ranges, repro_of
from torch_repro.checks.printed import SINGLE_PRECISION, compare, tolerance_for
from torch_repro.model.attempt import Observation

SCRIPT = "import torch\nprint(compiled(x))\nprint(other)\n"
FIXED = ("2.3.1", "2.4.0")


def printing(*texts):
    prints = tuple((line, f"{text}\n") for line, text in enumerate(texts, start=2))
    return Observation(exit_code=0, prints=prints, stdout="".join(text for _, text in prints))


def inquire(before, after, eager=None, **claim):
    def world(probe):
        if probe.mode == "eager":
            return attempt(eager(probe))
        return attempt(before if probe.version < "2.4" else after)

    repros = [repro_of(script=SCRIPT, compiles=eager is not None)]
    case = case_of(reported="2.3.1", claim=claim_of(wrong_result=True, **claim), repros=repros)
    finding, _ = play(case, world)
    return finding.verdict, ranges(finding)[1]


def test_compiled_values_that_differ_from_eager():
    right = printing("tensor([1.0000])")
    assert inquire(printing("tensor([2.0000])"), right, lambda _: right) == ("fixed", FIXED)


def test_a_value_that_eager_does_not_repeat_is_noise():
    def eager(probe):
        return printing("1.0", f"0.{probe.repeat + 1}")

    assert inquire(printing("1.0", "9.0"), printing("1.0", "8.0"), eager)[0] == "inconclusive"


def test_a_failing_eager_run_judges_nothing():
    broken = Observation(exit_code=1)
    assert inquire(printing("2.0"), printing("1.0"), lambda _: broken)[0] == "inconclusive"


def test_a_quote_that_eager_prints_too_is_the_controls_output():
    right = printing("1.0")
    assert inquire(right, right, lambda _: right, outputs=("1.0",))[0] == "inconclusive"


def test_an_unlabelled_quote_is_the_wrong_output_if_only_the_compiled_run_prints_it():
    wrong, right = printing("list 1"), printing("deque 1")

    def verdict(quote):
        return inquire(wrong, right, lambda _: right, unlabelled_outputs=(quote,))

    assert verdict("list 1") == ("fixed", FIXED)
    assert verdict("deque 1")[0] == verdict("tuple 1")[0] == "inconclusive"


def test_other_output_is_not_called_a_fix():
    verdict = inquire(printing("sum 5"), printing("sum 7"), outputs=("sum 5",))
    assert verdict == ("changed", FIXED)


def test_the_expected_output_is():
    claim = {"outputs": ("sum 5",), "expected_outputs": ("sum 7",)}
    assert inquire(printing("sum 5"), printing("sum 7"), **claim) == ("fixed", FIXED)


def test_an_expected_value_that_is_always_printed_proves_nothing():
    claim = {"outputs": ("got 5\nwant 7",), "expected_outputs": ("want 7",)}
    verdict, _ = inquire(printing("got 5", "want 7"), printing("got 6", "want 7"), **claim)
    assert verdict == "changed"


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ("tensor(0.5001, grad_fn=<Compiled>)", "tensor(0.5000, grad_fn=<Add>)", "agree"),
        ("1.2e-07", "0.0", "agree"),
        ("tensor(nan)", "tensor(nan)", "agree"),
        ("tensor(nan)", "tensor(1.)", "differ"),
        ("100001", "100000", "differ"),
        ("False", "True", "differ"),
        ("None", "tensor(1.2)", "differ"),
        ("torch.float16", "torch.bfloat16", "differ"),
        ("(1, 2)", "dict_keys([1, 2])", "unclear"),
    ],
)
def test_printed_values(a, b, result):
    assert compare(a, b, SINGLE_PRECISION) == result


def test_tolerance_follows_the_dtype():
    assert compare("1.01", "1.0", tolerance_for("x.to(torch.bfloat16)")) == "agree"
    assert compare("1.01", "1.0", tolerance_for("x.float()")) == "differ"


@pytest.mark.parametrize(
    ("reference", "later", "verdict"),
    [
        ("Result(value=0.8125, p=0.0)", "tensor(0.8125)", "fixed"),
        ("Result(value=0.8125, p=0.0)", "tensor(0.7000)", "changed"),
        ("1.0", "tensor(1.)", "changed"),
    ],
)
def test_a_wrong_value_is_fixed_once_it_equals_the_scripts_reference(reference, later, verdict):
    before, after = (printing(text, reference) for text in ("tensor(nan)", later))
    assert inquire(before, after, outputs=("tensor(nan)",))[0] == verdict
