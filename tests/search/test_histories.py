import math
from collections import Counter
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.search.world import (
    LETTERS,
    NIGHTLIES,
    PASSING,
    RELEASES,
    SCRIPT_TEXT,
    attempt,
    case_of,
    play,
    ranges,
    repro_of,
    spelled,
)
from torch_repro.comment.render import render
from torch_repro.model.claim import Claim
from torch_repro.model.finding import Obstacle
from torch_repro.model.reading import Repro
from torch_repro.search.first_builds import home_builds
from torch_repro.search.planning import next_step

# Reported on 2.3.1. Lines:  2.0 2.1 2.2 2.3 2.4 2.5 2.6
HISTORIES = {
    "always there": ("FF FFF F FF F FF F", "reproduced", None, None),
    "regression": (".. ... F FF F FF F", "reproduced", ("2.1.2", "2.2.0"), None),
    "regression in a patch": (".. .FF F FF F FF F", "reproduced", ("2.1.0", "2.1.1"), None),
    "fixed": ("FF FFF F FF . .. .", "fixed", None, ("2.3.1", "2.4.0")),
    "came and went": (".. ... . FF F F. .", "fixed", ("2.2.0", "2.3.0"), ("2.5.0", "2.5.1")),
    "reworded, not fixed": ("FF FFF F FF r rr r", "changed", None, None),
    "reworded, then fixed": ("FF FFF F FF r rr .", "fixed", None, ("2.5.1", "2.6.0")),
    "broken builds widen": (".. xxx x FF x xx .", "fixed", ("2.0.1", "2.3.0"), ("2.3.1", "2.6.0")),
    "too old for the API": ("aa aaa F FF F FF F", "reproduced", None, None),
    "fails otherwise now": ("FF FFF F FF F oo o", "changed", None, ("2.4.0", "2.5.0")),
    "fixed, then API removed": ("FF FFF F FF o .. a", "changed", None, ("2.3.1", "2.5.0")),
    "newest cannot run": (".. ... . FF F FF x", "reproduced", ("2.2.0", "2.3.0"), None),
    "newest times out": ("FF FFF F FF . .. t", "changed", None, ("2.3.1", "2.4.0")),
    "only on another line": (".. ... F .. . .. .", "fixed", ("2.1.2", "2.2.0"), ("2.2.0", "2.3.0")),
    "never there": (".. ... . .. . .. .", "not_reproduced", None, None),
    "only other failures": ("oo ooo o oo o oo o", "inconclusive", None, None),
    "their build cannot run": (".. ... . xx . .. .", "inconclusive", None, None),
    "nothing runs": ("xx xxx x xx x xx x", "cannot_run", None, None),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_named_history(name):
    letters, verdict, introduced, gone = HISTORIES[name]
    finding, _ = play(case_of(reported="2.3.1"), spelled(letters))
    assert (finding.verdict, *ranges(finding)) == (verdict, introduced, gone)


def test_a_script_that_hits_a_limit_on_both_ends_is_not_tried_between():
    finding, history = play(case_of(reported="2.3.1"), spelled("tt ttt t tt t tt t"))
    assert finding.verdict == "cannot_run"
    assert {probe.version for probe in history} == {"2.3.1", "2.6.0"}


def test_nightlies_are_bisected_last():
    versions = RELEASES + NIGHTLIES
    world = spelled(".. ... . FF F FF F FFFFF...", versions)
    finding, _ = play(case_of(versions, "2.3.1"), world)
    assert ranges(finding) == (("2.2.0", "2.3.0"), (NIGHTLIES[4], NIGHTLIES[5]))


EARLY = [f"2.5.0.dev2024010{day}" for day in range(1, 5)]
LATE = [f"2.6.0.dev2024020{day}" for day in range(1, 5)]
# The index keeps 60 nightlies, so those from before the branch cut of 2.5 may be there or gone.
ACROSS_THE_CUT = ["2.3.0", "2.4.0", *EARLY, "2.5.0", "2.5.1", *LATE]
AFTER_THE_CUT = [one for one in ACROSS_THE_CUT if one not in EARLY]
BRANCHED = {
    "reverted only in the release": (".. ..FF .. FFFF", (EARLY[1], EARLY[2])),
    "reverted in the release, older than all nightlies": (".. FFFF .. FFFF", ("2.4.0", EARLY[0])),
    "reverted in the release, last nightly broken": (".. .FFx .. FFFF", (EARLY[0], EARLY[1])),
    "came in right after the cut": (".. .... .. FFFF", (EARLY[3], LATE[0])),
    "came in on main after the cut": (".. .... .. ..FF", (LATE[1], LATE[2])),
    "fix picked, then fixed on main": (".. .FFF F. FF..", (EARLY[0], EARLY[1])),
    "fixed only in a patch release": (".. F. FFFF", ("2.4.0", "2.5.0")),
    "fixed only on the release branch": (".F .. FFFF", ("2.3.0", "2.4.0")),
    "always there but for one branch": ("FF .. FFFF", None),
    "bug picked into a patch release": (".. .F FFFF", ("2.5.0", "2.5.1")),
    "no release has it": (".. .. FFFF", ("2.5.1", LATE[0])),
}


@pytest.mark.parametrize("name", BRANCHED)
def test_a_release_is_no_ancestor_of_the_next_lines_nightlies(name):
    letters, introduced = BRANCHED[name]
    versions = ACROSS_THE_CUT if letters.count(" ") == 3 else AFTER_THE_CUT
    reported = LATE[letters[-4:].rindex("F")]
    finding, _ = play(case_of(versions, reported), spelled(letters, versions))
    assert ranges(finding)[0] == introduced
    assert "last good 2.5.1" not in render(finding)


@settings(max_examples=80)
@given(st.text("FFF...roaxt", min_size=20, max_size=20), st.integers(1, 30))
def test_no_claim_without_runs_on_both_sides(letters, budget):
    versions = RELEASES + NIGHTLIES
    finding, history = play(case_of(versions, "2.3.1"), spelled(letters, versions), budget)
    ran = {probe.version: letters[versions.index(probe.version)] for probe in history}
    introduced, gone = ranges(finding)
    if introduced:
        assert ran[introduced[0]] + ran[introduced[1]] in {".F", ".r"}
        assert versions.index(introduced[0]) < versions.index(introduced[1])
    if gone:
        assert ran[gone[0]] in "Fr"
        assert ran[gone[1]] in ".oat"
        assert versions.index(gone[0]) < versions.index(gone[1])
    if finding.verdict == "fixed":
        assert [ran[one] for one in versions if ran.get(one, "x") not in "xt"][-1] == "."
        assert "F" in ran.values()


@pytest.mark.parametrize("first_bad", range(1, 17))
def test_a_monotone_history_takes_a_logarithmic_number_of_builds(first_bad):
    versions = [f"2.{minor}.0" for minor in range(17)]
    world = spelled("." * first_bad + "F" * (17 - first_bad), versions)
    finding, _ = play(case_of(versions), world)
    assert finding.introduced.first_bad == versions[first_bad]
    assert len(finding.runs) <= math.ceil(math.log2(17)) + 2


def test_both_ends_and_the_newest_pass_are_repeated():
    finding, _ = play(case_of(reported="2.3.1"), spelled("FF FFF F FF . .. ."))
    assert {run.torch: run.attempts for run in finding.runs if run.attempts > 1} == {
        "2.3.1": 2,
        "2.4.0": 3,
        "2.6.0": 3,
    }


def flaky_until(fixed, every):
    made = Counter()

    def world(probe):
        position = RELEASES.index(probe.version)
        # Only the reporter's build fails at the first attempt.
        lucky = (made[probe.version] + (probe.version != "2.3.1")) % every
        made[probe.version] += 1
        return attempt(LETTERS["F"] if position < fixed and not lucky else PASSING)

    return world


def test_a_flaky_failure_is_repeated_until_the_range_holds():
    finding, _ = play(case_of(reported="2.3.1"), flaky_until(RELEASES.index("2.5.0"), every=2))
    assert (finding.verdict, *ranges(finding)) == ("fixed", None, ("2.4.0", "2.5.0"))
    assert finding.notes[0].startswith("Flaky")


def test_a_rare_failure_gets_no_range_and_is_not_called_fixed():
    finding, _ = play(case_of(reported="2.3.1"), flaky_until(len(RELEASES), every=1000))
    assert (finding.verdict, *ranges(finding)) == ("inconclusive", None, None)
    assert [(run.failures, run.attempts) for run in finding.runs if run.failures] == [(1, 20)]


def test_a_failure_of_one_python_is_not_fixed_by_moving_to_another():
    def world(probe):
        python = probe.python or ("3.9" if probe.version < "2.4" else "3.11")
        return attempt(LETTERS["F"] if python == "3.9" else PASSING, python)

    finding, _ = play(case_of(reported="2.3.1"), world)
    assert (finding.verdict, finding.gone) == ("inconclusive", None)
    assert "depends on Python" in finding.notes[0]


def test_no_bisect_runs_only_the_named_builds():
    case = case_of(versions=("2.1", "2.5.0"), bisect=False)
    finding, history = play(case, spelled("FF FFF F FF . .. ."))
    assert {probe.version for probe in history} == {"2.1.2", "2.5.0"}
    assert (ranges(finding)[1], finding.latest_tried) == (("2.1.2", "2.5.0"), False)


def test_a_run_decides_between_scripts():
    repros = [Repro(script=SCRIPT_TEXT + "# control"), Repro(script=SCRIPT_TEXT)]
    finding, _ = play(
        case_of(repros=repros), lambda probe: attempt(LETTERS["F"] if probe.candidate else PASSING)
    )
    assert (finding.verdict, finding.script) == ("reproduced", SCRIPT_TEXT)
    assert [one.script for one in finding.alternatives] == [repros[0].script]


def test_a_passing_control_does_not_answer_for_a_script_that_cannot_run():
    obstacle = Obstacle(kind="package", subject="flash_attn")
    repros = [Repro(script="import flash_attn", obstacle=obstacle), Repro(script=SCRIPT_TEXT)]
    finding, _ = play(case_of(repros=repros), spelled("." * 12))
    assert (finding.verdict, finding.obstacle) == ("cannot_run", obstacle)


@pytest.mark.parametrize(
    ("said_to_fail", "letters", "verdict"),
    [
        (True, "FF FFF F FF F FF F", "reproduced"),
        (False, "FF FFF F FF F FF F", "inconclusive"),
        # An old build's error is not the reporter's.
        (True, "FF FFF . .. . .. .", "not_reproduced"),
        # A proposed API, and a removed one.
        (True, "aa aaa a aa a aa a", "inconclusive"),
        (True, ".. ... . aa a aa a", "reproduced"),
    ],
)
def test_with_nothing_quoted(said_to_fail, letters, verdict):
    repros = [repro_of(script=SCRIPT_TEXT, said_to_fail=said_to_fail)]
    finding, _ = play(case_of(reported="2.3.1", claim=Claim(), repros=repros), spelled(letters))
    assert finding.verdict == verdict


@pytest.mark.parametrize(
    ("letters", "verdict"), [("." * 12, "inconclusive"), ("F" * 8 + "....", "fixed")]
)
def test_a_pass_on_the_cpu_counts_only_after_a_failure_there(letters, verdict):
    repros = [repro_of(script=SCRIPT_TEXT, moved_to_cpu=True)]
    finding, _ = play(case_of(reported="2.3.1", repros=repros), spelled(letters))
    assert finding.verdict == verdict


@pytest.mark.parametrize(
    ("reported", "created", "home"),
    [
        ("2.1.1+cu121", None, ["2.1.1"]),
        ("2.1", None, ["2.1.2"]),
        ("2.4.0a0+git1234abc", None, ["2.3.1", "2.4.0"]),
        ("2.4.0.dev20240301+cu121", None, ["2.3.1", "2.4.0"]),
        ("2.5.0-rc10", None, ["2.4.0", "2.5.0"]),
        ("2.7.0.dev20240103+cpu", None, ["2.7.0.dev20240103"]),
        ("2.9.0", None, ["2.6.0"]),
        ("1.13.1", None, ["2.0.0"]),
        ("nightly", date(2023, 6, 1), ["2.1.1", "2.2.0"]),
        (None, None, ["2.6.0"]),
    ],
)
def test_the_reporters_builds(reported, created, home):
    assert home_builds(case_of(RELEASES + NIGHTLIES, reported, created=created)) == home


def test_the_floor_gives_way_to_a_named_build():
    versions = ["1.12.1", "1.13.1", *RELEASES]
    first = next_step(case_of(versions, good="1.13"), {})
    assert [probe.version for probe in first.probes] == ["1.13.1", "2.6.0"]
    finding, _ = play(case_of(versions), spelled("F" * 14, versions))
    assert finding.runs[0].torch == "2.0.0"


def test_a_regression_within_the_oldest_line_gets_its_range():
    finding, _ = play(case_of(), spelled("." + "F" * 11))
    assert ranges(finding) == (("2.0.0", "2.0.1"), None)
