import pytest

from tests.search.world import PASSING, attempt, case_of, play, raising, repro_of
from torch_repro.model.attempt import Measured, Observation, Recompiled
from torch_repro.model.claim import Claim, QuietSymptom
from torch_repro.model.reading import Repro

SIZE = "0/0: tensor 'x' size mismatch at index 0. expected 2, actual 3"
NAME = "0/0: name == 'a'  # return x * len(name)"


def recompiling(times=0, reason=NAME, function="f in line 3", **seen):
    found = (Recompiled(function=function, times=times, reasons=(reason,)),) if times else ()
    measured = Measured(compiled_functions=1, recompiled=found)
    return Observation(exit_code=0, compiled=True, measured=measured, **seen)


def outcomes(old, new, claim=None, script="f = torch.compile(g)\nf(1)\nf(2)\n"):
    def world(probe):
        return attempt(
            PASSING if probe.mode == "eager" else old if probe.version == "2.3.0" else new
        )

    claim = claim or Claim(quiet=QuietSymptom.RECOMPILATION)
    case = case_of(["2.3.0", "2.6.0"], "2.3.0", claim, [Repro(script=script)])
    finding, _ = play(case, world)
    return finding.verdict


VERDICTS = {
    "still": (recompiling(3), recompiling(3), "reproduced"),
    "gone": (recompiling(3), recompiling(), "fixed"),
    "a lower limit is no fix": (recompiling(63), recompiling(7), "reproduced"),
    "only the one for a dynamic size is left": (recompiling(7), recompiling(1, SIZE), "fixed"),
    "one is left for another reason": (recompiling(7), recompiling(1), "changed"),
    "that one alone is no bug": (recompiling(1, SIZE), recompiling(1, SIZE), "inconclusive"),
    "none at all": (recompiling(), recompiling(), "not_reproduced"),
    "a change of backend": (recompiling(2, "BACKEND_MATCH"), recompiling(), "not_reproduced"),
    "only on a later build": (recompiling(), recompiling(3), "not_reproduced"),
    "nothing compiled": (Observation(exit_code=0, measured=Measured()),) * 2 + ("inconclusive",),
    "the limit is hit": (raising("RecompileError", "Recompiling f"), recompiling(), "fixed"),
    "another error": (raising("KeyError", "'x'"), recompiling(), "inconclusive"),
}  # fmt: skip


@pytest.mark.parametrize("name", VERDICTS)
def test_verdict(name):
    old, new, verdict = VERDICTS[name]
    assert outcomes(old, new) == verdict


@pytest.mark.parametrize(("guard", "verdict"), [("y == 2.5", "fixed"), (NAME, "inconclusive")])
def test_a_single_recompile_needs_the_quoted_guard(guard, verdict):
    claim = Claim(quiet=QuietSymptom.RECOMPILATION, recompile_reasons=("6/0: L['y'] == 1.5",))
    assert outcomes(recompiling(1, guard), recompiling(), claim) == verdict


def test_a_single_call_cannot_clear_the_report():
    script = "f = torch.compile(g)\nf(1)\n"
    assert outcomes(recompiling(), recompiling(), script=script) == "inconclusive"


def test_too_many_graphs():
    split = Measured(compiled_functions=3)
    old = Observation(exit_code=0, compiled=True, measured=split, graph_breaks=("Tensor.item",))
    assert outcomes(old, recompiling(), Claim(quiet=QuietSymptom.GRAPHS)) == "fixed"


@pytest.mark.parametrize(("calls", "outcome"), [("1\n", "passes"), ("2\n", "other_failure")])
def test_a_build_that_no_longer_recompiles_must_also_print_what_eager_prints(calls, outcome):
    def world(probe):
        if probe.mode == "eager":
            return attempt(recompiling(prints=((3, "1\n"),), stdout="1\n"))
        times = 3 if probe.version == "2.3.0" else 0
        return attempt(recompiling(times, prints=((3, calls),), stdout=calls))

    repro = repro_of(script="f = torch.compile(g)\nf(1)\nprint(f(2))\n", compiles=True)
    case = case_of(["2.3.0", "2.6.0"], "2.3.0", Claim(quiet=QuietSymptom.RECOMPILATION), [repro])
    finding, _ = play(case, world)
    assert [run.outcome for run in finding.runs] == ["same_failure", outcome]
