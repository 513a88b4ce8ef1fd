"""What counts as the same failure, from made-up runs."""

import pytest

from tests.search.world import (
    MESSAGE,
    PASSING,
    SCRIPT_TEXT,
    attempt,
    case_of,
    claim_of,
    play,
    raising,
    repro_of,
    spelled,
    thrown,
)
from torch_repro.features.minimize.reducing import StoppedError
from torch_repro.features.minimize.targets import choose_target
from torch_repro.model.attempt import Frame, Observation
from torch_repro.model.claim import Claim, QuotedError
from torch_repro.search.inquiry import Inquiry

FAILING = raising("RuntimeError", MESSAGE)


def target_of(world, **case):
    case = case_of(reported="2.3.1", **case)
    history = play(case, world)[1]
    return choose_target(Inquiry(case).failure(history))


def fixed(bad, good=PASSING, eager=None):
    eager = eager or PASSING
    return lambda probe: attempt(
        eager if probe.mode == "eager" else bad if probe.version < "2.4" else good
    )


def meets(demand, seen, script=SCRIPT_TEXT, eager=()):
    eager = iter(eager)
    return demand.test(script, lambda mode: next(eager) if mode == "eager" else seen)


def test_the_builds_are_the_quoted_one_and_the_nearest_passing_on_each_side():
    target = target_of(spelled(".. ..F F FF r ..."))
    assert target.bad.build == "2.3.1"
    assert [good.build for good in target.good] == ["2.1.1", "2.5.0"]


@pytest.mark.parametrize(
    ("world", "claim", "reason"),
    [
        (lambda _: PASSING, {}, "no build showed"),
        (lambda probe: PASSING if probe.repeat % 2 else FAILING, {"intermittent": True}, "flaky"),
        (lambda _: Observation(limit="time"), {"hangs": True}, "a hang"),
    ],
)
def test_refusals(world, claim, reason):
    claim = claim_of(errors=(QuotedError(kind="RuntimeError", message=MESSAGE),), **claim)
    with pytest.raises(StoppedError, match=reason):
        target_of(lambda probe: attempt(world(probe)), claim=claim)


@pytest.mark.parametrize(
    ("seen", "same"),
    [
        (raising("RuntimeError", MESSAGE, line=1), True),
        (raising("ValueError", MESSAGE), False),
        # The inquiry takes both of these for the reported failure.
        (raising("RuntimeError", MESSAGE.replace("self", "other")), False),
        (raising("RuntimeError", "strided inputs are not handled yet"), False),
        (Observation(exit_code=0, caught=(FAILING.uncaught,)), False),
        (FAILING.model_copy(update={"limit": "memory"}), False),
        (PASSING, False),
    ],
)
def test_an_exception_keeps_its_class_and_words(seen, same):
    assert meets(target_of(fixed(FAILING)).bad, seen) is same


def test_an_exception_keeps_its_place_in_torch():
    def raised_at(line):
        link = FAILING.uncaught.chain[0]
        frames = (*link.frames, Frame(file="/opt/torch/torch/a.py", line=line, name="f"))
        chain = (link.model_copy(update={"frames": frames}),)
        uncaught = FAILING.uncaught.model_copy(update={"chain": chain})
        return Observation(exit_code=1, uncaught=uncaught)

    bad = target_of(fixed(raised_at(10))).bad
    assert [meets(bad, raised_at(line)) for line in (10, 11)] == [True, False]


def test_the_scripts_own_check_is_kept_as_it_is_and_needs_a_control():
    repro = repro_of(script="x = f()\nassert  x==1\n", said_to_fail=True, compiles=True)
    failing = raising("AssertionError", "", line=2)
    target = target_of(lambda _: attempt(failing), claim=Claim(), repros=[repro])
    assert meets(target.bad, failing, "x = g()\nassert x == 1\n")
    assert not meets(target.bad, failing, "x = f()\nassert 0\n")
    assert target.needs_control
    assert not meets(target.eager, PASSING, eager=[failing])


@pytest.mark.parametrize("compiles", [True, False])
def test_a_compiled_script_must_stay_valid_with_compilation_off(compiles):
    target = target_of(fixed(FAILING), repros=[repro_of(script=SCRIPT_TEXT, compiles=compiles)])
    assert bool(target.eager and meets(target.eager, FAILING, eager=[PASSING])) is compiles


def test_a_good_build_may_not_gain_an_error_that_the_script_swallows():
    def catching(message):
        return Observation(exit_code=0, caught=(thrown(("RuntimeError", message)),))

    (good,) = target_of(fixed(catching(MESSAGE))).good
    assert meets(good, PASSING)
    assert not meets(good, catching("another thing"))
    assert not meets(good, Observation(exit_code=1))


def test_a_crash_keeps_its_signal():
    bad = target_of(fixed(Observation(signal="SIGSEGV")), claim=Claim(crash_signal="SIGSEGV")).bad
    assert meets(bad, Observation(signal="SIGSEGV"))
    assert not meets(bad, Observation(signal="SIGABRT"))


def test_a_graph_break_keeps_its_reason():
    def breaking(*reasons):
        return Observation(exit_code=0, graph_breaks=reasons)

    reason, other = "call_function frobnicate is not traceable", "builtin print"
    claim = claim_of(graph_break=True, graph_break_reasons=(reason,))
    target = target_of(fixed(breaking(other, reason)), claim=claim)
    assert meets(target.bad, breaking(reason))
    assert not meets(target.bad, breaking(other))
    assert not meets(target.good[0], breaking(reason))


def test_a_warning_keeps_its_words():
    def warning(text, line):
        return Observation(exit_code=0, stderr=f"repro.py:{line}: UserWarning: {text}\n  f({line})")

    text = "frobnicate is deprecated and will be removed"
    bad = target_of(fixed(warning(text, 3)), claim=Claim(warnings=(text,))).bad
    assert meets(bad, warning(text, 1))
    assert not meets(bad, warning("something else is slow", 3))


def printing(text, line):
    return Observation(
        exit_code=0, compiled=True, prints=((line, f"{text}\n"),), stdout=f"{text}\n"
    )


def test_a_mismatch_keeps_its_statement_and_kind_wherever_it_moves():
    right = printing("1.5", 4)
    script = SCRIPT_TEXT.replace("torch.frobnicate(x)", "x = torch.compile(f)(x)")
    repros = [repro_of(script=script, compiles=True)]
    world = fixed(printing("2.5", 4), right, eager=right)
    target = target_of(world, claim=Claim(wrong_result=True), repros=repros)

    def holds(demand, compiled, *eager, script="print(x)\n"):
        return meets(demand, printing(compiled, 1), script, [printing(one, 1) for one in eager])

    assert holds(target.bad, "7.0", "3.0", "3.0")
    assert not holds(target.bad, "3.0", "3.0")
    assert not holds(target.bad, "7.0", "3.0", "4.0")
    assert not holds(target.bad, "nan")
    assert not holds(target.bad, "7.0", script="print(y)\n")
    assert holds(target.good[0], "3.0", "3.0")
    assert not holds(target.good[0], "7.0", "3.0", "3.0")


def test_quoted_output_is_kept_to_the_digit_on_both_builds():
    claim = claim_of(wrong_result=True, outputs=("sum 5",), expected_outputs=("sum 7",))
    target = target_of(fixed(printing("sum 5", 4), printing("sum 7", 4)), claim=claim)
    for demand, kept in ((target.bad, "sum 5"), (target.good[0], "sum 7")):
        assert meets(demand, printing(kept, 1), "print(x)\n")
        assert not meets(demand, printing("sum 6", 1), "print(x)\n")
