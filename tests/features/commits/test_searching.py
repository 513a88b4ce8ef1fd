import pytest
from hypothesis import given
from hypothesis import strategies as st

from torch_repro.builds.git import Change
from torch_repro.features.commits.searching import Candidate, Search, Trial, beside_passing

SIDES = {"o": "old", "n": "new", "?": "neither"}


def sha(point):
    return f"{point:040}"


def searched(worlds, weights=None, reverts=None, confirms=True):
    """Each build has one letter for each point. Commit `n` leads from point `n - 1` to `n`."""
    size, asked = len(next(iter(worlds.values()))) - 1, []

    def ask(trial):
        asked.append(trial)
        return SIDES[worlds[trial.build][int(trial.commit)]]

    def candidate(at):
        undone = (reverts or {}).get(at)
        change = Change(
            sha(at), sha(at - 1), f"This reverts commit {sha(undone)}" if undone else ""
        )
        return Candidate(change, weights[at - 1] if weights else 1)

    candidates = [candidate(at) for at in range(1, size + 1)]
    search = Search(candidates, list(worlds), ask, lambda *_: confirms)
    flip = search.run()
    return flip and (int(flip.change.sha), flip.build), search, asked


@pytest.mark.parametrize(
    ("worlds", "found"),
    [
        ({"B": "on"}, (1, "B")),
        ({"B": "ooooonnn"}, (5, "B")),
        ({"B": "o??????oonnnn"}, (9, "B")),
        ({"B": "oon??????nnnn"}, (2, "B")),
        ({"B": "??????nnn", "A": "ooonn????"}, (3, "A")),
        # The binaries decide, and each answers only near its own end.
        ({"B": "????nnnn", "A": "oooo????"}, None),
        ({"B": "nnnnnnnn"}, None),
        ({"B": "ooo?nnnn"}, None),
        ({"B": "????????", "A": "????????"}, None),
    ],
)
def test_only_a_flip_on_one_build_is_proof(worlds, found):
    assert searched(worlds)[0] == found


def test_a_flip_that_does_not_repeat_is_no_proof():
    found, search, _ = searched({"B": "oonn"}, confirms=False)
    assert (found, [int(one.change.sha) for one in search.remaining()]) == (None, [2])


def test_a_reverted_commit_gives_way_to_its_reland():
    weights = [1, 100, 1, 1, 1, 1, 1]
    assert searched({"B": "oonnoonn"}, weights, reverts={4: 2})[0] == (6, "B")


def test_a_good_clue_saves_runs_and_a_bad_one_costs_few():
    world, weights = {"B": "o" * 700 + "n" * 301}, [1] * 1000
    runs = {}
    for favourite in (699, 100):
        found, _, asked = searched(world, [*weights[:favourite], 3000, *weights[favourite + 1 :]])
        assert found == (700, "B")
        runs[favourite] = len(asked)
    assert (runs[699], runs[100] <= 12) == (2, True)


def by_diffs(ways, bad="new"):
    """Commit 3 is the cause. Only the given ways to try a commit give any answer."""

    def ask(trial):
        if not trial.only:
            return trial.build
        way = "whole" if not trial.since else "applied" if trial.build == "old" else "reversed"
        if way not in ways:
            return "neither"
        if trial.only != ("3.py",):
            return trial.build
        return "new" if trial.commit == sha(3) else "old"

    changes = (Change(sha(at), sha(at - 1), "") for at in range(1, 8))
    candidates = [Candidate(one, at, (f"{at}.py",)) for at, one in enumerate(changes, start=1)]
    ends = Trial("old", ""), Trial("new", "")
    flip = Search(candidates, [], ask, lambda *_: True, ends, bad).run()
    return flip and (int(flip.change.sha), flip.build)


@pytest.mark.parametrize(
    ("ways", "bad", "found"),
    [
        (["applied", "reversed"], "new", (3, "new")),
        (["applied", "reversed"], "old", (3, "old")),
        (["applied"], "new", (3, "old")),
        (["whole"], "new", (3, "old")),
        ([], "new", None),
    ],
)
def test_a_commit_is_proved_by_its_own_diff_on_the_side_that_fails(ways, bad, found):
    assert by_diffs(ways, bad) == found


def test_diffs_that_narrow_nothing_are_given_up_after_a_while():
    asked = []
    candidates = [Candidate(Change(sha(at), sha(at - 1), ""), 1, ("a.py",)) for at in range(1, 81)]
    ends = Trial("A", sha(0)), Trial("B", sha(80))

    def ask(trial):
        asked.append(trial)
        return "neither"

    search = Search(candidates, [], ask, lambda *_: True, ends, clock=lambda: 10 * len(asked))
    assert (search.run(), len(asked) < 20, len(search.remaining())) == (None, True, 80)


def test_the_edge_of_the_passing_side_is_a_suspect():
    _, search, _ = searched({"B": "ooo??nnn"})
    assert [int(change.sha) for change, _ in beside_passing(search, came=False)] == [5]
    assert [int(change.sha) for change, _ in beside_passing(search, came=True)] == [3]


@given(
    st.integers(2, 40).flatmap(lambda n: st.tuples(*[st.text("on?", min_size=n, max_size=n)] * 2))
)
def test_whatever_the_answers_it_ends_and_proves_nothing_false(letters):
    worlds = dict(zip("BA", letters, strict=True))
    found, _, asked = searched(worlds)
    assert len(asked) == len(set(asked))
    assert found is None or worlds[found[1]][found[0] - 1 : found[0] + 1] == "on"
