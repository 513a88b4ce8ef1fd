"""Tells a real error in compiled code from rounding, and a difference from one of another size."""

import re
from dataclasses import dataclass, replace

from torch_repro.checks import printed
from torch_repro.checks.behaviour import observe
from torch_repro.checks.differences import difference
from torch_repro.checks.doubts import doubt_about_pass
from torch_repro.checks.failures import Signature
from torch_repro.checks.model import JudgeInput, Judgement, Weight
from torch_repro.checks.named import PrintsAlarm
from torch_repro.checks.wrong_output import DiffersBy, inexact_lines
from torch_repro.model.attempt import Errors, ResultErrors
from torch_repro.model.finding import Question
from torch_repro.source.compile_calls import compile_calls

# Up to this many times the program's own rounding is rounding, and from the second a real error.
WITHIN, CLEAR = 2.5, 6
# Compiled float64 code may still hold constants and approximations of float32's precision.
FLOAT32_LEFT = 4e-7
# Float64 rounds 2**29 times finer than float32. This leaves a wide margin.
ROUNDING_LEFT = 1e-5
# Past this, the float64 run has computed something else, as with a view of bits.
SAME_PROGRAM = 30
# Random numbers that are drawn in another order make errors as large as the values.
OTHER_DRAWS = 0.1
# A difference this many times smaller than the reported one is another matter.
OTHER_SIZE = 100
# Where a report gives no size, one below this may be only the other device's rounding.
SMALL = 1e-3

SIZE = re.compile(
    r"(?:greatest|max(?:imum)?|abs(?:olute)?)[ _.]*(?:abs(?:olute)?[ _.]*)?(?:diff\w*|err\w*)"
    r"[^\d\n,;(]{0,20}?(?:tensor\()?(nan|inf|\d+\.?\d*(?:e[-+]?\d+)?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RealError(Signature):
    # Nothing that the script prints or checks shows it.
    is_hidden: bool = False


@dataclass(frozen=True)
class OnlyRounding(Signature):
    pass


def rests_on_values(judgement: Judgement) -> bool:
    is_own_check = judgement.error and judgement.error.is_own_check
    has_failed = judgement.outcome in ("same_failure", "other_failure")
    return has_failed and bool(judgement.symptom == "wrong_output" or is_own_check)


def weighed(given: JudgeInput, judgement: Judgement) -> Judgement:
    """The judgement, once the size of any difference in values has had its say."""
    real, is_failure = given.confirmed.of_kind(RealError), rests_on_values(judgement)
    is_same = judgement.outcome == "same_failure"
    if not (_compiles(given) and (is_failure or _may_hide_an_error(given, judgement))):
        return _unless_smaller(given, judgement, None) if is_failure and is_same else judgement
    if given.float64 is None:
        if not is_failure and any(one.is_hidden for one in real):
            judgement = replace(judgement, outcome="inconclusive", summary="it was not measured")
        return replace(judgement, wants_float64=is_same or given.at_home or bool(given.confirmed))
    weight = weight_of(given)
    judgement = replace(judgement, weight=weight)
    gaps = {
        DiffersBy(line, gap * (weight.result == "real"))
        for line, gap in inexact_lines(given).items()
    }
    if weight.result == "real" and (is_same or not is_failure):
        signatures = {*judgement.signatures, *gaps, RealError(is_hidden=not (is_same or gaps))}
        found = judgement if is_same else _found(judgement, weight)
        return replace(found, signatures=frozenset(signatures))
    is_clean = weight.result == "rounding" or not (weight.rows or weight.reason or is_failure)
    if real and is_clean and (is_same or judgement.outcome != "other_failure"):
        passes = Judgement("passes", "compiled code differs from eager mode by rounding at most")
        return replace(doubt_about_pass(given) or passes, eager_runs=judgement.eager_runs)
    if weight.result == "rounding" and (
        is_same or (gaps and not is_failure and given.claim.wrong_result)
    ):
        found = judgement if is_same else _found(judgement, weight)
        judgement = replace(
            found, signatures=frozenset({*judgement.signatures, *gaps, OnlyRounding()})
        )
    return (
        _unless_smaller(given, judgement, weight)
        if judgement.outcome == "same_failure"
        else judgement
    )


def _compiles(given: JudgeInput) -> bool:
    repro = given.repro
    is_on = "TORCHDYNAMO_DISABLE" not in repro.env
    return is_on and any(map(compile_calls, (repro.script, *repro.files.values())))


def _may_hide_an_error(given: JudgeInput, judgement: Judgement) -> bool:
    """It ran through, and an error may be too small for its output or its tolerance to show."""
    if (
        not given.seen.ran_through
        or len(given.eager) < judgement.eager_runs
        or given.behaviour.errors
    ):
        return False
    if given.confirmed:
        return any(one.is_hidden for one in given.confirmed.of_kind(RealError))
    claim = given.claim
    is_about_values = claim.wrong_result and not (claim.is_loud or given.repro.role.differs)
    return judgement.outcome != "same_failure" and bool(
        is_about_values or (claim.may_mean_values and inexact_lines(given))
    )


def _found(judgement: Judgement, weight: Weight) -> Judgement:
    row = weight.rows[0]
    amount = f"by {relative(row).compiled:.2g} of its size" if row.kind == "fraction" else ""
    summary = f"{row.name} of the compiled code differs from float64 {amount}".strip()
    return replace(
        judgement, outcome="same_failure", summary=summary, symptom="wrong_output", question=None
    )


def weight_of(given: JudgeInput) -> Weight:
    seen = given.float64 and given.float64.observation
    if not (seen and seen.float64):
        return Weight("unknown", reason="the run in float64 did not get to its end")
    rows = sorted(
        seen.float64.rows,
        key=lambda row: (is_real(row) is not True, is_real(row) is False, -relative(row).compiled),
    )
    found = [is_real(row) for row in rows]
    if True in found:
        return Weight("real", tuple(rows))
    reason = seen.float64.unmeasured
    if None in found:
        reason = reason or "the error neither stands clear of the rounding nor lies within it"
    if rows and not reason and not _is_cured(given):
        reason = "the script still fails when it is given eager mode's values"
    return Weight("rounding" if rows and not reason else "unknown", tuple(rows), reason)


def is_real(row: ResultErrors) -> bool | None:
    """None where the errors do not tell."""
    typical, largest = row.typical, row.largest
    if row.kind == "shape":
        return True
    if row.is_random and typical.compiled > OTHER_DRAWS * row.size:
        return None
    if row.kind != "fraction":
        # Among equal values any index is right, in float64 too.
        if typical.compiled_float64:
            return typical.compiled_float64 > CLEAR * typical.rounding or None
        if typical.compiled <= max(WITHIN * typical.rounding, typical.eager / 2):
            return False
        return typical.compiled > CLEAR * max(typical.rounding, typical.eager) or None
    if typical.eager > SAME_PROGRAM * typical.rounding and typical.eager > OTHER_DRAWS * row.size:
        return None
    floor = FLOAT32_LEFT * row.size
    if typical.compiled_float64 > max(floor, ROUNDING_LEFT * typical.rounding):
        return True
    if row.dtype not in ("float64", "complex128") and typical.compiled <= floor:
        return False
    times = max(
        one.compiled / (max(one.rounding, one.eager) or 1e-300) for one in (typical, largest)
    )
    return False if times <= WITHIN else times > CLEAR or None


def relative(row: ResultErrors) -> Errors:
    return Errors(**{name: min(value / (row.size or 1), 1e99) for name, value in row.typical})


def _is_cured(given: JudgeInput) -> bool:
    """With eager mode's values in place of the compiled ones, nothing of the failure is left."""
    assert given.float64
    assert given.float64.observation
    cured, eager = observe(given.float64.observation, given.repro.script), given.eager_behaviour
    has_alarm = any(one.text in cured.seen.stdout for one in given.confirmed.of_kind(PrintsAlarm))
    has_error = any(one.is_own_check for one in cured.errors) or cured.uncaught
    return not (has_error or has_alarm or (eager and difference(eager, cured)))


def _unless_smaller(given: JudgeInput, judgement: Judgement, weight: Weight | None) -> Judgement:
    claim, is_rounding = given.claim, bool(weight and weight.result == "rounding")
    reported = _size_in(
        "\n".join((*(one.message for one in claim.errors), *claim.outputs, *claim.passages))
    )
    seen = _size_in(f"{judgement.error.chain[0] if judgement.error else ''}\n{given.seen.stdout}")
    if seen is None and weight and is_rounding:
        seen = max(row.largest.compiled + row.largest.eager for row in weight.rows)
    quotes_nan = any("nan" in printed.values(one) for one in claim.outputs)
    if seen is None:
        return judgement
    if reported is not None and seen < reported / OTHER_SIZE:
        summary = f"the values differ by {seen:.2g}, and the report speaks of {reported:.2g}"
    elif is_rounding and quotes_nan and "nan" not in printed.values(given.seen.stdout):
        summary = "the values differ only by rounding, and the report shows NaN"
    elif reported is None and given.other_device and (is_rounding or seen < SMALL):
        summary = f"the values differ by {seen:.2g} here, which may be only this device's rounding"
    else:
        return judgement
    question: Question = "cpu" if given.other_device else "conditions"
    return Judgement(
        "inconclusive", summary, eager_runs=judgement.eager_runs, question=question, weight=weight
    )


def _size_in(text: str) -> float | None:
    sizes = (float(one.lower().replace("nan", "inf")) for one in SIZE.findall(text))
    return max(sizes, default=None)
