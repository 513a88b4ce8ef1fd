"""Complaints about speed, played against made-up histories with noisy clocks."""

import math
import random
from dataclasses import replace
from itertools import combinations

import pytest

from tests.search.world import RELEASES, attempt, case_of, play, ranges
from torch_repro.checks.statistics import LOOKS, estimate
from torch_repro.comment.render import render
from torch_repro.model.attempt import Measured, Observation
from torch_repro.model.claim import Claim, QuietSymptom
from torch_repro.search.inquiry import Inquiry
from torch_repro.sweep.recheck import next_probes

SLOWER = Claim(quiet=QuietSymptom.SPEED, regression=True)


def timed(factors, noise=0.05, seed=0):
    """`factors` gives the time of a version, and holds for all later ones."""
    draw = random.Random(seed)

    def world(probe):
        factor = [1, *(value for since, value in factors.items() if since <= probe.version)][-1]
        value = factor * draw.lognormvariate(0, noise)
        measured = Measured(work_seconds=value, peak_megabytes=value * 100)
        return attempt(Observation(exit_code=0, measured=measured))

    return world


def reported_on(version, worked_on="2.1.0", claim=SLOWER, **options):
    case = case_of(reported=version, claim=claim, **options)
    reporter = case.reading.reporter.model_copy(update={"worked_on": worked_on})
    return replace(case, reading=case.reading.model_copy(update={"reporter": reporter}))


HISTORIES = {
    "slower ever since": ({"2.3.0": 3}, "reproduced", (("2.2.0", "2.3.0"), None)),
    "for a while": ({"2.3.0": 3, "2.5.1": 1}, "fixed", (("2.2.0", "2.3.0"), ("2.5.0", "2.5.1"))),
    "never slower": ({}, "not_reproduced", (None, None)),
    "too little to count": ({"2.3.0": 1.1}, "not_reproduced", (None, None)),
    "faster": ({"2.3.0": 0.3}, "not_reproduced", (None, None)),
    "slower only after the report": ({"2.6.0": 3}, "not_reproduced", (None, None)),
}  # fmt: skip


@pytest.mark.parametrize("name", HISTORIES)
def test_history(name):
    factors, verdict, ends = HISTORIES[name]
    finding, _ = play(reported_on("2.4.0"), timed(factors), most_steps=999)
    assert (finding.verdict, ranges(finding)) == (verdict, ends)


def test_the_builds_take_turns_one_attempt_at_a_time():
    case = reported_on(None, versions=("2.1.0", "2.4.0"), bisect=False)
    _, history = play(case, timed({"2.3.0": 3}))
    turns = "".join("b" if probe.against == "2.1.0" else "a" for probe in history if probe.against)
    assert turns == "baabbaabbaab"


def test_the_comment_has_the_ratio_its_interval_and_a_table():
    case = reported_on(None, versions=("2.1.0", "2.4.0"), bisect=False)
    comment = render(play(case, timed({"2.3.0": 3}, noise=0))[0])
    assert "3.00 times the time of 2.1.0 (95% interval 3.00 to 3.00)" in comment
    assert "| 2.1.0 | 1 s | 6 | baseline |\n| 2.4.0 | 3 s | 6 | 3.00 (3.00 to 3.00) |" in comment


def test_no_change_says_what_could_have_been_seen():
    comment = render(play(reported_on("2.4.0"), timed({}))[0])
    assert "no change found" in comment
    assert "1.3 times would have been seen" in comment


def test_the_smallest_change_can_be_set():
    case = replace(reported_on("2.4.0"), smallest_change=4)
    assert play(case, timed({"2.3.0": 3}))[0].verdict == "not_reproduced"


def test_with_nothing_to_compare_against_it_shows_its_timings_and_asks():
    finding, _ = play(
        reported_on("2.4.0", None, Claim(quiet=QuietSymptom.SPEED)), timed({}, noise=0)
    )
    assert (finding.verdict, finding.question) == ("inconclusive", "better_version")
    assert "| 2.4.0 | 1 s | 1 |" in render(finding)


@pytest.mark.parametrize(
    ("factors", "verdict"), [({"2.3.0": 3}, "reproduced"), ({}, "inconclusive")]
)
def test_a_guessed_baseline_can_confirm_but_not_clear(factors, verdict):
    assert play(reported_on("2.4.0", None), timed(factors), 999)[0].verdict == verdict


@pytest.mark.parametrize(("factor", "verdict"), [(2, "reproduced"), (1.4, "not_reproduced")])
def test_a_peak_of_memory_must_also_grow_by_enough_megabytes(factor, verdict):
    case = reported_on("2.4.0", claim=Claim(quiet=QuietSymptom.MEMORY))
    assert play(case, timed({"2.3.0": factor}, noise=0), 999)[0].verdict == verdict


def test_a_complaint_about_a_gpu_is_not_judged_on_a_cpu():
    case = reported_on("2.4.0")
    reporter = case.reading.reporter.model_copy(update={"device": "cuda"})
    case = replace(case, reading=case.reading.model_copy(update={"reporter": reporter}))
    finding, history = play(case, timed({"2.3.0": 3}))
    assert (finding.verdict, finding.question) == ("inconclusive", "cpu")
    assert {probe.version for probe in history} == {"2.4.0", RELEASES[-1]}


def answers(factor, noise, tries=200):
    draw = random.Random(1)
    for _ in range(tries):
        base, other = (
            [f * draw.lognormvariate(0, noise) for _ in range(LOOKS[-1])] for f in (1, factor)
        )
        found = (estimate(base[:count], other[:count], 1.3).answer for count in LOOKS)
        yield next(answer for answer in found if answer != "sample_more")


def test_noise_alone_is_no_regression_and_half_as_long_again_is_found():
    assert list(answers(1, noise=0.3)).count("larger") <= 1
    assert list(answers(1.5, noise=0.17)).count("larger") >= 195


def test_the_interval_misses_the_truth_in_at_most_five_percent_of_all_orders():
    orders = list(combinations(range(1, 13), 6))
    found = (estimate(base, sorted(set(range(1, 13)) - set(base)), 1.3) for base in orders)
    missed = sum(not one.low <= 1 <= one.high for one in found)
    assert 0.04 < missed / math.comb(12, 6) <= 0.05


def test_a_recheck_times_the_new_build_in_turns_with_the_baseline():
    world, case = timed({"2.3.0": 3, "2.7.0": 1}), reported_on("2.4.0", bisect=False)
    _, history = play(case, world)
    later = replace(case, builds={**case.builds, "2.7.0": None})
    while probes := next_probes(Inquiry(later), history, ["2.7.0"]):
        history |= {probe: world(probe) for probe in probes}
    assert Inquiry(later).finding(history).verdict == "fixed"
    assert {probe.version for probe in history if probe.against == "2.7.0"} == {"2.1.0"}
