import random

import pytest

from torch_repro.features.culprits.smallest import smallest_set, without_followers

NAMES = [f"p{at:02}" for at in range(30)]


@pytest.mark.parametrize("culprit", NAMES)
def test_one_of_thirty_takes_ten_mixes_besides_the_two_sides(culprit):
    tried = []
    found = smallest_set(NAMES, lambda names: tried.append(names) or (culprit in names and names))
    assert (found, len(tried) <= 10) == ([culprit], True)


@pytest.mark.parametrize("seed", range(50))
def test_it_steps_round_mixes_that_cannot_be_installed(seed):
    *culprits, a, b = random.Random(seed).sample(NAMES, 3 + seed % 3)

    def restore(names):
        return names if {*culprits} <= {*names} and (a in names) == (b in names) else None

    assert {*culprits} <= {*smallest_set(NAMES, restore)} <= {*culprits, a, b}


def test_a_package_that_only_drags_the_culprit_along_is_cleared():
    def restore(names):
        moved = sorted({*names, *["p20"] * ("p03" in names)})
        return moved if "p20" in moved else None

    assert smallest_set(NAMES, restore) == ["p20"]


def test_a_package_that_the_culprit_drags_along_is_cleared():
    def restore(names):
        return sorted({*names, "p03"}) if "p20" in names else None

    assert without_followers(smallest_set(NAMES, restore), restore) == ["p20"]


def test_packages_that_matter_only_together_are_no_followers():
    def restore(names):
        return names if {"p03", "p20"} <= {*names} else None

    assert without_followers(["p03", "p20"], restore) == ["p03", "p20"]
