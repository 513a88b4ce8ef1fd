"""A misreading may cost a verdict. It may never give one, and it never hides a change."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.search.world import (
    LETTERS,
    MESSAGE,
    PASSING,
    RELEASES,
    attempt,
    case_of,
    claim_of,
    play,
    raising,
    ranges,
    repro_of,
    spelled,
    thrown,
)
from torch_repro.comment.render import render
from torch_repro.model.attempt import Attempt, Observation
from torch_repro.model.claim import Claim, QuietSymptom, QuotedError
from torch_repro.reading.stored import QUIET_WORDS

SCRIPT = "import torch\ndef main(x):\n    torch.frobnicate(x)\n    print(x)\nmain(torch.ones(3))\n"


def printing(text):
    return Observation(
        exit_code=0, stdout=f"{text}\n", prints=((4, f"{text}\n"),), reached=(1, 2, 3, 4, 5)
    )


FAILS = raising("RuntimeError", MESSAGE).but(reached=(1, 2, 3, 5))
BEHAVIOURS = {
    "fails": FAILS,
    "fails otherwise": raising("IndexError", "index 3 is out of range").but(reached=(1, 2, 3, 5)),
    "crashes": Observation(signal="SIGSEGV", reached=(1, 2, 3, 5)),
    "catches": printing("1.5").but(caught=(thrown(("ValueError", "the input has no such axis")),)),
    "prints 1.5": printing("1.5"),
    "prints 2.5": printing("2.5"),
}
QUOTES = [
    QuotedError(kind="RuntimeError", message=MESSAGE),
    QuotedError(kind="KeyError", message="none of these"),
]
TEXTS = st.lists(st.sampled_from(["1.5", "2.5", f"RuntimeError: {MESSAGE}"]), max_size=2).map(tuple)
CLAIMS = st.builds(
    claim_of,
    errors=st.lists(st.sampled_from(QUOTES), max_size=2, unique=True),
    expected_errors=st.lists(st.sampled_from(QUOTES), max_size=1),
    crash_signal=st.sampled_from([None, None, "SIGSEGV"]),
    unobservable=st.sampled_from([None, None, *QUIET_WORDS.values()]),
    **dict.fromkeys(("hangs", "wrong_result", "graph_break"), st.booleans()),
    **dict.fromkeys(("outputs", "expected_outputs"), TEXTS),
)


@settings(max_examples=120)
@given(CLAIMS, st.permutations(list(BEHAVIOURS)), st.integers(1, len(RELEASES) - 1), st.booleans())
def test_with_any_claim_a_change_is_bisected_and_shown(claim, names, place, said_to_fail):
    old, new = (BEHAVIOURS[name] for name in names[:2])
    repros = [repro_of(SCRIPT, said_to_fail=said_to_fail)]
    case = case_of(reported=RELEASES[0], claim=claim, repros=repros)
    finding, history = play(
        case, lambda probe: attempt(old if RELEASES.index(probe.version) < place else new)
    )
    before, after = RELEASES[place - 1 : place + 1]
    (change,) = finding.changes
    if (finding.runs[0].outcome, finding.verdict) == ("other_failure", "reproduced"):
        # No build passes, so there is no range whose ends would be worth more runs.
        assert change.before <= before < after <= change.after
        return
    assert (change.before, change.after) == (before, after)
    assert {before, after} <= {one.version for one in history if one.repeat or one.mode == "bare"}
    assert f"{before} \u2192 {after}" in render(finding)


@settings(max_examples=120)
@given(CLAIMS, st.sampled_from(list(BEHAVIOURS.values())), st.integers(1, len(RELEASES) - 1))
def test_with_any_claim_no_pass_counts_unless_the_failing_line_ran(claim, seen, place):
    left_out = PASSING.but(reached=(1, 2, 5), stdout="2.5\n", prints=((4, "2.5\n"),))
    case = case_of(reported=RELEASES[0], claim=claim, repros=[repro_of(SCRIPT, said_to_fail=True)])
    finding, _ = play(
        case, lambda probe: attempt(seen if RELEASES.index(probe.version) < place else left_out)
    )
    if any(run.failures for run in finding.runs if RELEASES.index(run.torch) < place):
        assert [run.torch for run in finding.runs if run.outcome == "passes"] == []


UNREAD = Claim(quiet=QuietSymptom.OTHER)


def printed_from(first, **case):
    case = case_of(reported="2.2.0", claim=UNREAD, repros=[repro_of(SCRIPT)], **case)
    return play(case, lambda probe: attempt(printing(2.5 if probe.version >= first else 1.5)))


@pytest.mark.parametrize(
    ("bad", "good", "verdict", "expected"),
    [
        ("2.3.1", "2.4.0", "fixed", (None, ("2.3.1", "2.4.0"))),
        ("2.4.0", "2.3.1", "reproduced", (("2.3.1", "2.4.0"), None)),
    ],
)
def test_the_answer_to_the_question_gives_a_verdict(bad, good, verdict, expected):
    assert "`/repro bad=2.3.1 good=2.4.0`" in render(printed_from("2.4.0")[0], on_github=True)
    finding, _ = printed_from("2.4.0", bad=bad, good=good)
    assert (finding.verdict, ranges(finding)) == (verdict, expected)
    assert "regression" not in render(finding)


def test_noise_costs_no_bisection():
    case = case_of(reported="2.2.0", claim=UNREAD, repros=[repro_of(SCRIPT)])
    finding, history = play(
        case,
        lambda probe: attempt(printing(f"id {RELEASES.index(probe.version) * 10 + probe.repeat}")),
    )
    assert (finding.changes, {probe.version for probe in history}) == ((), {"2.2.0", "2.6.0"})


def test_an_old_build_that_stops_earlier_gives_a_change_and_no_range():
    finding, _ = play(case_of(reported="2.4.0"), spelled("ooooo FFFFFFF"))
    assert ranges(finding) == (None, None)
    assert [(one.before, one.after) for one in finding.changes] == [("2.1.2", "2.2.0")]


def test_a_build_that_is_too_old_for_the_script_is_no_change():
    assert play(case_of(reported="2.4.0"), spelled("aaaaa FFFFFFF"))[0].changes == ()


def with_dependencies(fails, when_stressed=None):
    """NumPy and SymPy both move between 2.3.1 and 2.4.0. The script imports neither."""

    def world(probe):
        moved = probe.version >= "2.4.0"
        installed = {"numpy": "2.0" if moved else "1.26", "sympy": "1.13" if moved else "1.12"}
        installed |= dict(probe.dependencies)
        test = when_stressed if when_stressed and probe.mode == "stressed" else fails
        seen = LETTERS["F" if test(moved, installed) else "."]
        return Attempt(python="3.11", observation=seen, installed=installed)

    return play(case_of(reported="2.5.0"), world)[0]


def test_a_dependency_that_moved_with_torch_is_ruled_out_in_silence():
    finding = with_dependencies(lambda moved, _: moved)
    assert (ranges(finding)[0], finding.notes, finding.library_runs) == (("2.3.1", "2.4.0"), (), ())


def test_a_dependency_that_makes_the_difference_gets_the_range():
    finding = with_dependencies(lambda _, installed: installed["sympy"] == "1.13")
    assert (finding.introduced, finding.library.name) == (None, "sympy")
    assert ranges(finding.library)[0] == ("1.12", "1.13")
    assert "| 2.3.1 \u2192 2.4.0, because of sympy |" in render(finding)


def test_a_dependency_that_only_moves_the_garbage_collector_is_not_blamed():
    finding = with_dependencies(
        lambda moved, installed: moved and installed["sympy"] == "1.13", lambda moved, _: moved
    )
    assert (ranges(finding)[0], finding.library) == (("2.3.1", "2.4.0"), None)


@pytest.mark.parametrize(("stalled", "verdict"), [(0.1, "cannot_run"), (290, "reproduced")])
def test_a_script_that_still_gets_on_does_not_hang(stalled, verdict):
    seen = Observation(limit="time", seconds=300, stalled_seconds=stalled)
    assert play(case_of(claim=Claim(hangs=True)), lambda _: attempt(seen))[0].verdict == verdict


def test_what_depends_on_uninitialised_memory_decides_nothing():
    repro = repro_of(SCRIPT.replace("ones", "empty"))
    case = case_of(
        reported="2.6.0",
        claim=claim_of(wrong_result=True, outputs=("1.5",), expected_outputs=("2.5",)),
        repros=[repro],
    )

    def world(probe):
        is_zeroed = probe.version < "2.6" or (probe.mode, probe.repeat) == ("filled", 1)
        return attempt(printing(2.5 if is_zeroed else 1.5))

    finding, _ = play(case, world)
    assert (finding.verdict, finding.introduced, finding.changes) == ("inconclusive", None, ())
