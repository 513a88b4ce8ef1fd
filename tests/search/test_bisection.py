import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.search.world import case_of, play, ranges, spelled
from torch_repro.search.bisection import narrow
from torch_repro.search.planning import next_step

# The number of releases in each line from 2.0 to 2.16.
PATCHES = (2, 3, 3, 2, 2, 2, 1, 2, 1, 2, 1, 1, 2, 1, 2, 1, 1)
RELEASES = [f"2.{line}.{patch}" for line, count in enumerate(PATCHES) for patch in range(count)]
NIGHTLIES = [f"2.17.0.dev2026{month}{day:02}" for month in (10, 11) for day in range(1, 31)]


def search(count, ends_at, cheap=()):
    items = [str(at) for at in range(count + 1)]
    answers, tiers = {"0": True}, dict.fromkeys(items, 0)
    while item := (boundary := narrow(items, answers, tiers, cheap)).next_item:
        answers[item] = int(item) < ends_at
        following = narrow(items, answers, tiers, cheap).next_item
        assert following is None or following in boundary.then
    return boundary, list(answers)[1:]


@given(st.integers(1, 70), st.data())
def test_cheap_items_change_neither_the_answer_nor_the_most_installs(count, data):
    ends_at = data.draw(st.integers(1, count))
    cheap = data.draw(st.sets(st.integers(1, count).map(str)))
    boundary, asked = search(count, ends_at, cheap)
    assert (boundary.last_yes, boundary.first_no) == (str(ends_at - 1), str(ends_at))
    assert len({*asked} - cheap) <= count.bit_length()


def test_a_cheap_item_near_the_middle_is_asked_for_first():
    assert search(12, 3, {"1", "8"})[1][0] == "8"


@pytest.mark.parametrize("builds", [RELEASES, RELEASES + NIGHTLIES], ids=["releases", "nightlies"])
@pytest.mark.parametrize("stored", [False, True], ids=["empty", "stored"])
def test_one_boundary_takes_few_builds(builds, stored):
    case = case_of(builds, reported=builds[-1])
    case = case.with_hints(stored=frozenset(builds[::3] if stored else ()))
    for first_bad in range(PATCHES[0], len(builds), 1 if builds == RELEASES else 9):
        letters = "." * first_bad + "F" * (len(builds) - first_bad)
        finding, _ = play(case, spelled(letters, builds))
        assert ranges(finding)[0] == (builds[first_bad - 1], builds[first_bad])
        assert len(finding.runs) <= math.ceil(math.log2(len(builds))) + 2


def test_without_a_bisection_another_failure_on_the_newest_is_a_change():
    letters = "F" * 10 + "o" * (len(RELEASES) - 10)
    case = case_of(RELEASES, reported="2.1.0", bisect=False)
    finding, _ = play(case, spelled(letters, RELEASES))
    assert (finding.verdict, ranges(finding)[1]) == ("changed", ("2.1.0", "2.16.0"))


def test_a_fix_is_expected_soon_after_the_failing_build():
    case = case_of(RELEASES, reported=RELEASES[0])
    _, history = play(case, spelled("F" + "." * (len(RELEASES) - 1), RELEASES))
    ends = {
        probe: made
        for probe, made in history.items()
        if probe.version in RELEASES[:: len(RELEASES) - 1]
    }
    step = next_step(case, ends)
    near, middle, far = (
        RELEASES.index(one.version) for one in (step.likely[0], *step.probes, step.likely[1])
    )
    assert near < middle < far
