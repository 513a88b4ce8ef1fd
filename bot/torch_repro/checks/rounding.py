"""Tells a real error in compiled code from rounding, by the errors against float64."""

from dataclasses import dataclass
from typing import Literal

from torch_repro.model.attempt import Float64Run, ResultErrors

# Up to this many times the program's own rounding is rounding, and from the second a real error.
WITHIN, CLEAR = 2.5, 6
# The same for the worst single element, which chance takes further.
WORST_WITHIN, WORST_CLEAR = 8, 50
# Errors this small, beside the size of the result, are float32's own.
FLOAT32_LEFT = 4e-7
# Past this, the float64 run has computed something else, as with a view of bits.
SAME_PROGRAM = 30
# Random numbers that are drawn in another order make errors as large as the values.
OTHER_DRAWS = 0.1


@dataclass(frozen=True)
class Explanation:
    """Why compiled code gives other values than eager mode."""

    result: Literal["rounding", "random", "real", "unknown"]
    # Those that decide it come first.
    rows: tuple[ResultErrors, ...] = ()
    reason: str | None = None

    @property
    def is_harmless(self) -> bool:
        return self.result in ("rounding", "random")


def explanation_of(run: Float64Run | None, *, is_cured: bool) -> Explanation:
    """`is_cured`: given eager mode's values, the script does just what it does in eager mode."""
    if run is None:
        return Explanation("unknown", reason="the run in float64 did not get to its end")
    order = {True: 0, None: 1, False: 2}
    rows = (*sorted(run.rows, key=lambda row: (order[is_real(row)], -(row.worst or 0))),)
    found, reason = [is_real(row) for row in rows], run.unmeasured
    if True in found:
        return Explanation("real", rows)
    if None in found:
        reason = reason or "the error neither stands clear of the rounding nor lies within it"
    if reason or not is_cured:
        reason = reason or ("the script still fails with eager mode's values" if rows else None)
        return Explanation("unknown", rows, reason)
    return Explanation("random" if run.is_random else "rounding" if rows else "unknown", rows)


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
    if row.worst is None:
        return None
    if row.worst_in_float64 > 1 or row.worst > WORST_CLEAR:
        return True
    times = max(
        one.compiled / (max(one.rounding, one.eager) or 1e-300) for one in (typical, largest)
    )
    if row.dtype not in ("float64", "complex128") and typical.compiled <= FLOAT32_LEFT * row.size:
        times = 0
    return False if times <= WITHIN and row.worst <= WORST_WITHIN else times > CLEAR or None
