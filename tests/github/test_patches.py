"""Fetching the diff of a pull request."""

import pytest

from tests.github.server import REPOSITORY, Fault
from torch_repro.github.patches import load_patch
from torch_repro.util.errors import BadInputError


@pytest.mark.parametrize(
    ("base", "text"),
    [("main", "own"), ("release/2.9", "own"), ("gh/kim/4/base", "all"), ("pull-11", "all")],
)
def test_a_stacked_pull_request_comes_with_those_below_it(github, waits, base, text):
    github.add_pull(11, "below")
    head = github.add_pull(12, "own", base=base)
    github.pulls[f"/repos/{REPOSITORY}/compare/main...{head}"] = {"diff": "all"}
    patch = load_patch(f"{REPOSITORY}#12")
    assert (patch.text, patch.with_stack) == (text, text == "all")


def test_a_diff_that_github_refuses_names_its_limits(github, waits):
    head = github.add_pull(12, "own", base="gh/kim/4/base")
    github.faults.append(Fault("GET", head, 406))
    with pytest.raises(BadInputError, match="over 300 files or 20,000 lines"):
        load_patch(f"{REPOSITORY}#12")
