from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.search.test_bisection import RELEASES
from tests.search.world import case_of, play, ranges, spelled
from torch_repro.features.guesses import guesses
from torch_repro.model.attempt import Frame, Raised, Thrown
from torch_repro.model.case import Guesses
from torch_repro.model.report import Report

LINES = ("2.0.0", "2.1.0", "2.2.0", "2.3.0", "2.4.0")
FRAME = Frame(file="/opt/torch/site-packages/torch/gain.py", line=2, name="scale")
PLAIN = "def scale(x):\n    return x\n"
REFUSING = (
    'def scale(x):\n    raise ValueError(f"the gain {x} must be "\n        "below one here")\n'
)
OTHER = "def scale(x):\n    return x + 1\n"


def guessed(texts, message="the gain 3 must be below one here"):
    thrown = Thrown(
        chain=(Raised(kind="ValueError", message=message, frames=(FRAME,)),), traceback=""
    )
    sources = {line: {"torch/gain.py": text} for line, text in zip(LINES, texts, strict=True)}
    return guesses.from_sources(sources, thrown, "2.2.1")


def test_the_errors_text_marks_both_boundaries():
    assert guessed([PLAIN, REFUSING, REFUSING, REFUSING, OTHER]) == Guesses("2.1.0", "2.4.0")


def test_a_few_words_that_stay_in_another_message_do_not_hide_the_change():
    refusing = REFUSING.replace("{x} ", "")
    other = refusing.replace("below one here", "a number")
    texts = [PLAIN, refusing, refusing, other, OTHER]
    assert guessed(texts, "the gain must be below one here").went == "2.3.0"


def test_without_the_text_a_function_that_changed_once_is_the_guess():
    documented = OTHER.replace("    return", '    """Adds one."""\n    return')
    assert guessed([PLAIN, OTHER, documented, PLAIN, OTHER], "") == Guesses("2.1.0", None)


def test_a_catalogue_entrys_range():
    assert guesses.from_range(LINES, ("2.1.0", "2.2.0").__contains__) == Guesses("2.1.0", "2.3.0")


@pytest.mark.parametrize(
    ("reply", "went"), [("Fixed by #1001", "2.1.0"), ("Fixed by #30000", "2.2.0"), ("Thanks", None)]
)
def test_a_pull_request_in_the_thread(reply, went):
    dates = {line: date(2020 + at, 6, 1) for at, line in enumerate(LINES)}
    report = Report(
        body="", created=date(2020, 5, 20), replies=[{"body": reply}], source="pytorch/pytorch#1000"
    )
    assert guesses.from_thread(report, dates).went == went


def searched(first_bad, guess):
    case = case_of(RELEASES, reported=RELEASES[-1]).with_hints(guesses=Guesses(came=guess))
    letters = "." * first_bad + "F" * (len(RELEASES) - first_bad)
    return play(case, spelled(letters, RELEASES))[0]


@given(st.integers(2, len(RELEASES) - 1), st.sampled_from(RELEASES))
def test_a_guess_never_changes_the_range_and_costs_two_builds_at_most(first_bad, guess):
    plain, wrong, right = (searched(first_bad, one) for one in (None, guess, RELEASES[first_bad]))
    assert ranges(plain) == ranges(wrong) == ranges(right)
    # Against the most that the search may take without one.
    assert len(wrong.runs) <= 7 + 2
    assert len(right.runs) <= 3


def test_a_guess_that_is_too_early_is_dropped_after_one_build():
    early = RELEASES[3]
    ran = {run.torch for run in searched(len(RELEASES) - 2, early).runs}
    assert early in ran
    assert RELEASES[2] not in ran
