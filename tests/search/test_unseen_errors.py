import pytest

from tests.search.world import MESSAGE, PASSING, QUOTED, attempt, case_of, play, raising
from torch_repro.model.claim import Claim, QuotedError

OTHER = QuotedError(kind="ValueError", message="the padding must be smaller than the kernel")
WRAPPED = QuotedError(
    kind="BackendCompilerFailed", message=f"backend='inductor' raised:\nRuntimeError: {MESSAGE}"
)


@pytest.mark.parametrize(
    ("further", "causes", "verdict"),
    [
        (OTHER, (), "inconclusive"),
        (OTHER, ((OTHER.kind, OTHER.message),), "fixed"),
        (WRAPPED, (), "fixed"),
        (QuotedError(kind=WRAPPED.kind, message="backend='inductor' raised:"), (), "fixed"),
        (QuotedError(kind="AssertionError", message=""), (), "fixed"),
    ],
)
def test_fixed_needs_every_quoted_error_to_have_shown(further, causes, verdict):
    def world(probe):
        failing = raising("RuntimeError", MESSAGE, *causes)
        return attempt(failing if probe.version < "2.4" else PASSING)

    case = case_of(reported="2.3.1", claim=Claim(errors=(*QUOTED.errors, further)))
    finding, _ = play(case, world)
    assert (finding.verdict, finding.gone.first_without) == (verdict, "2.4.0")
    assert any("further error" in note for note in finding.notes) == (verdict != "fixed")
