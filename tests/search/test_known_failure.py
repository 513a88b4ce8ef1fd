import pytest

from tests.search.world import LETTERS, attempt, case_of, play, spelled
from torch_repro.search.inquiry import Inquiry
from torch_repro.search.known_failure import TOO_RARE, Variant


def settled(world, letters):
    """The standing of a build whose attempts go as the letters say."""
    case = case_of(reported="2.6.0")
    failure = Inquiry(case).failure(play(case, world)[1])
    remaining = iter(letters)
    variant = Variant(lambda *_: attempt(LETTERS[next(remaining)]))
    return failure.try_on(variant)


@pytest.mark.parametrize(
    ("letters", "outcome", "made"),
    [
        ("F", "same_failure", 1),
        ("r", "same_failure", 1),
        ("o", "other_failure", 1),
        ("x", "cannot_run", 1),
        ("...", "passes", 3),
        (".F", "same_failure", 2),
        ("..F", "same_failure", 3),
    ],
)
def test_it_is_judged_by_what_the_search_confirmed(letters, outcome, made):
    judged_run = settled(spelled("F" * 12), letters)
    assert (judged_run.outcome, judged_run.made) == (outcome, made)


def test_passes_do_not_clear_a_rare_failure():
    def rarely(probe):
        return attempt(LETTERS["F" if probe.repeat == 0 and probe.version > "2.5.1" else "."])

    judged_run = settled(rarely, "." * 20)
    assert (judged_run.outcome, judged_run.judgement.summary) == ("inconclusive", TOO_RARE)
