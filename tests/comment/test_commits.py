from tests.comment.samples import BY_VERDICT, finding
from torch_repro.comment.render import render
from torch_repro.model.finding import Commits

PROVEN = {"sha": "a" * 40, "pull": 12, "title": "Add a check", "proof": "run", "ran_on": "2.1.0"}
PULL = "[#12](https://redirect.github.com/pytorch/pytorch/pull/12) (`Add a check`)"


def comment(verdict, **commits):
    return render(BY_VERDICT[verdict].changed(commits=Commits(**commits)))


def test_a_proven_commit_is_in_the_headline():
    text = comment("reproduced", introduced=PROVEN)
    assert f"regression from {PULL}, first in 2.1.0" in text.splitlines()[0]
    assert "compare" not in text
    assert f"fixed by {PULL}" in comment("fixed", gone=PROVEN).splitlines()[0]


def test_a_suspect_is_a_guess_below_it_and_keeps_the_compare_link():
    other = {"sha": "b" * 40, "title": "Ask @someone about #5 `now`", "reason": "it is near"}
    suspect = PROVEN | {"proof": "suspect", "reason": "it changes `f`", "other_suspects": [other]}
    text = comment("reproduced", introduced=suspect)
    assert "#12" not in text.splitlines()[0]
    assert f"which no run proves:\n\n- Perhaps {PULL}: it changes `f`.\n" in text
    assert "(`` Ask @someone about #5 `now` ``): it is near." in text
    assert "(https://github.com/pytorch/pytorch/compare/v2.0.1...v2.1.0)" in text


def test_a_release_and_a_nightly_are_compared_by_their_commits():
    ends = ("2.4.1", "2.5.0.dev20240801")
    span = {"older": ends[0], "newer": ends[1], "start": "a" * 40, "end": "b" * 40}
    made = finding("reproduced", "+{} x{}".format(*ends), ends, commits={"ranges": [span]})
    assert f"/compare/{'a' * 40}...{'b' * 40})" in render(made)


def test_what_was_not_run_is_said():
    text = comment("fixed", named_in_thread=[7], stopped="no history")
    assert (
        "not confirmed by a run: [#7](https://redirect.github.com/pytorch/pytorch/pull/7)" in text
    )
    assert "The search for the commit stopped: no history." in text
