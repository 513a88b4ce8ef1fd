import pytest

from tests.search.world import LETTERS, attempt, case_of, play, spelled
from torch_repro.features.commits.searching import Trial
from torch_repro.features.commits.sides import Ends, Sides
from torch_repro.search.inquiry import Inquiry


@pytest.mark.parametrize(
    ("parent", "commit", "only", "proven"),
    [
        ("...", "FF", (), True),
        ("...", "rr", (), True),
        ("...", "rr", ("a.py",), False),
        (".FF", "FF", (), False),
        ("..FF", "FF", (), False),
        ("...", "F.", (), False),
        ("...", "oo", (), False),
        ("xx", "FF", (), False),
    ],
)
def test_both_sides_must_repeat(parent, commit, only, proven):
    case = case_of(reported="2.6.0")
    failure = Inquiry(case).failure(play(case, spelled("F" * 12))[1])
    letters = {"parent": iter(parent), "commit": iter(commit)}
    sides = Sides(
        failure,
        Ends("introduced", "2.5.1", "2.6.0"),
        lambda trial, *_: attempt(LETTERS[next(letters[trial.commit])]),
    )
    assert sides.confirm(*(Trial("2.6.0", name, only) for name in letters)) == proven
