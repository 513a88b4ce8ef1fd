"""Rounding or a real error, from made-up measurements."""

import pytest

from tests.search.world import attempt, case_of, claim_of, play, raising, ranges, repro_of
from torch_repro.checks.rounding import is_real
from torch_repro.comment.render import render
from torch_repro.features.numerics.stage import ExplainValues
from torch_repro.features.stage import Result, Setup, run_stage
from torch_repro.features.triage.labels import suggested_labels
from torch_repro.model.attempt import Errors, Float64Run, Observation, ResultErrors
from torch_repro.model.claim import QuotedError
from torch_repro.model.config import Config, LabelSuggestions
from torch_repro.model.report import Report
from torch_repro.search.inquiry import Inquiry
from torch_repro.util.progress import Messages


def row(eager, compiled, compiled_float64, rounding, kind="fraction", dtype="float32", **more):
    errors = Errors(
        eager=eager, compiled=compiled, compiled_float64=compiled_float64, rounding=rounding
    )
    more = {"worst": compiled / (rounding or 1), "worst_in_float64": compiled_float64 / 4e-7} | more
    return ResultErrors(
        name="output 1", dtype=dtype, kind=kind, typical=errors, largest=errors, **more
    )


ROUNDED, FAULTY = row(1e-7, 2e-7, 0, 3e-7), row(1e-7, 3e-4, 3e-4, 3e-7)
ROWS = {
    "closer than eager mode": (False, row(6e-3, 3e-3, 0, 1e-2, dtype="bfloat16")),
    "eager mode was lucky": (False, row(2e-3, 3, 6e-8, 90)),
    "small, and it stays in float64": (True, FAULTY),
    "below the rounding, and it stays in float64": (
        True,
        row(6e-3, 4e-3, 3e-3, 1e-2, dtype="bfloat16"),
    ),
    "in one dtype's kernel": (True, row(1e-7, 3e-4, 0, 3e-7)),
    "a little over the rounding": (None, row(1e-5, 1e-4, 0, 3e-5)),
    "one small element is far off": (True, row(1e-7, 2e-7, 0, 3e-7, worst=1e6)),
    "one small element is off in float64 too": (True, row(1e-7, 2e-7, 0, 3e-7, worst_in_float64=9)),
    "one element is a little off": (None, row(1e-7, 2e-7, 0, 3e-7, worst=20)),
    "float64 computes something else": (None, row(1.4, 1.4, 0, 1e-7)),
    "other random numbers": (None, row(1e-7, 1.4, 1.4, 3e-7, is_random=True)),
    "indices near a tie": (False, row(0.1, 0.12, 0, 0.2, "whole")),
    "indices at an exact tie": (None, row(0, 0.5, 0.5, 0.5, "whole")),
    "indices far from a tie": (True, row(0, 0.01, 0, 0, "whole")),
    "only eager mode overflows": (False, row(0.3, 0, 0, 0, "infinite")),
    "only compiled code gives NaN": (True, row(0, 0.3, 0, 0, "infinite")),
    "another dtype": (True, row(0, 0, 0, 0, "shape")),
}


@pytest.mark.parametrize(("expected", "errors"), ROWS.values(), ids=ROWS)
def test_one_result(expected, errors):
    assert is_real(errors) is expected


SCRIPT = "import torch\nf = torch.compile(g)\nprint(f(x))\n"


def printing(value):
    return Observation(exit_code=0, compiled=True, stdout=f"{value}\n", prints=((3, f"{value}\n"),))


def compiled_gives(value_on, rows_on, cured=1.0, unmeasured=None, is_random=False, **repro):
    def world(probe):
        if probe.mode == "float64":
            run = Float64Run(
                rows=rows_on(probe.version), unmeasured=unmeasured, is_random=is_random
            )
            return attempt(printing(cured).but(float64=run))
        return attempt(printing(1.0 if probe.mode == "eager" else value_on(probe.version)))

    repros = [repro_of(SCRIPT, compiles=True, **repro)]
    case = case_of(reported="2.3.1", claim=claim_of(wrong_result=True), repros=repros)
    finding, history = play(case, world)
    result = Result(Report(body=""), finding, history, Inquiry(case).failure(history))
    return run_stage(ExplainValues(Setup(Config(), Messages())), result), history


def test_rounding_keeps_its_range_and_is_no_regression():
    finding, history = compiled_gives(
        lambda on: 1.25 if on >= "2.3" else 1.0, lambda on: [ROUNDED] * (on >= "2.3")
    )
    assert (finding.verdict, finding.cause, ranges(finding)[0]) == (
        "reproduced",
        "rounding",
        ("2.2.0", "2.3.0"),
    )
    assert suggested_labels(finding, LabelSuggestions()) == ()
    assert "regression" not in render(finding)
    assert "| output 1 (float32) | 1e-07 | 2e-07 | 0 | 3e-07 |" in render(finding)
    assert len([probe for probe in history if probe.mode == "float64"]) == 1


def test_a_real_error_under_the_usual_tolerance_is_found_and_is_fixed_where_rounding_is_left():
    finding, _ = compiled_gives(
        lambda on: 1.0003 if on < "2.5" else 1.0000001,
        lambda on: [FAULTY if on < "2.5" else ROUNDED],
    )
    assert (finding.verdict, finding.cause, finding.numerics.result) == ("fixed", None, "real")
    assert ranges(finding)[1] == ("2.4.0", "2.5.0")


def test_large_rounding_does_not_keep_a_real_error_open():
    finding, _ = compiled_gives(
        lambda on: 9.0 if on < "2.5" else 5.0, lambda on: [FAULTY if on < "2.5" else ROUNDED]
    )
    assert finding.verdict == "fixed"


def test_other_random_numbers_are_explained_and_are_no_failure():
    finding, _ = compiled_gives(lambda _: 1.25, lambda _: [], is_random=True)
    assert (finding.verdict, finding.cause) == ("inconclusive", None)
    assert "fallback_random" in render(finding)


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"unmeasured": "an operator lacks float64"}, "lacks float64"),
        ({"cured": 7.0}, "still fails"),
    ],
)
def test_where_the_runs_cannot_tell_neither_is_claimed(more, reason):
    finding, _ = compiled_gives(lambda _: 1.25, lambda _: [ROUNDED], **more)
    assert (finding.verdict, finding.cause, finding.numerics.result) == (
        "reproduced",
        None,
        "unknown",
    )
    assert reason in render(finding)


def test_rounding_on_the_cpu_does_not_reproduce_a_report_from_cuda():
    finding, _ = compiled_gives(lambda _: 1.25, lambda _: [ROUNDED], moved_to_cpu=True)
    assert (finding.verdict, finding.question in ("cpu", "which_side")) == ("inconclusive", True)


@pytest.mark.parametrize(("seen", "verdict"), [("0.0002", "inconclusive"), ("90.5", "reproduced")])
def test_a_difference_confirms_a_report_only_if_its_size_fits(seen, verdict):
    message = "Tensor-likes are not close!\nGreatest absolute difference: {} at index (1,)"
    claim = claim_of(errors=[QuotedError(kind="AssertionError", message=message.format(371.2))])
    repro = repro_of("import torch\nx = f()\ntorch.testing.assert_close(x, y)\n")
    failing = raising("AssertionError", message.format(seen))
    assert (
        play(case_of(claim=claim, repros=[repro]), lambda _: attempt(failing))[0].verdict == verdict
    )
