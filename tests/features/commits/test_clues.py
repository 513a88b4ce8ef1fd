import pytest

from torch_repro.builds.git import Change, ChangedFile
from torch_repro.features.commits.clues import Clues, odds_of
from torch_repro.features.commits.searching import suspects
from torch_repro.model.report import Report
from torch_repro.reading.named_fixes import named_fixes
from torch_repro.runner.overlays import NATIVE, is_overlaid
from torch_repro.source.messages import phrases_of


def change(number, title="Tidy up", path="torch/a.py"):
    files = (ChangedFile(path, "1" * 40, "2" * 40),)
    return Change(f"{number:040}", "0" * 40, f"{title} (#{number})", files)


CHANGES = [*map(change, range(1, 300)), change(300, "Speed up renorm")]
HUNK = "@@ -1 +1 @@ def check(x):\n+    raise ValueError(f'the norm must be positive, not {x}')"
PATCHES = {CHANGES[6].sha: {"torch/a.py": HUNK}}
PHRASES = phrases_of("ValueError: the norm must be positive, not -1")


@pytest.mark.parametrize(
    ("clues", "pull", "reason"),
    [
        (Clues(named_pulls=[9]), 9, "named in the thread"),
        (Clues(phrases=PHRASES, raising_files={"torch/a.py"}, patches=PATCHES), 7, "error's text"),
        (Clues(traceback={("torch/a.py", "check")}, patches=PATCHES), 7, "`check`"),
        (Clues(script="torch.renorm(x)"), 300, "`renorm`"),
    ],
)
def test_a_clue_makes_a_commit_the_likeliest_and_gives_its_reason(clues, pull, reason):
    odds = odds_of(CHANGES, clues)
    ((suspect, why),) = suspects(CHANGES, odds, "left")
    assert max(CHANGES, key=lambda one: odds[one.sha].weight) == suspect
    assert (suspect.pull, reason in why) == (pull, True)
    assert min(one.weight for one in odds.values()) > 0


def test_without_a_reason_only_the_last_few_are_suspects():
    odds = odds_of(CHANGES, Clues(script="x.tidy()"))
    assert suspects(CHANGES[:4], odds, "left") == []
    assert [why for _, why in suspects(CHANGES[:1], odds, "left")] == ["it is the only commit left"]


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("torch/nn/functional.py", "overlaid"),
        ("torch/_inductor/codegen/cpp_prefix.h", "overlaid"),
        ("torch/csrc/jit/tools.py", "native"),
        ("aten/src/ATen/native/native_functions.yaml", "native"),
        ("tools/autograd/derivatives.yaml", "native"),
        ("aten/src/ATen/test/basic.cpp", None),
        ("test/test_nn.py", None),
        ("torch/../setup.py", None),
        ("torch/lib/a.py", None),
    ],
)
def test_kinds_of_files(path, kind):
    assert (is_overlaid(path), bool(NATIVE.fullmatch(path))) == (
        kind == "overlaid",
        kind == "native",
    )


@pytest.mark.parametrize(
    ("reply", "numbers"),
    [
        ("Fixed by #12.", [12]),
        ("should be fixed in\r\nhttps://github.com/pytorch/pytorch/pull/12/files", [12]),
        ("This was resolved on main by PR #12", [12]),
        ("[#12](https://github.com/pytorch/pytorch/pull/12) should fix this", [12]),
        ("Fix: pytorch/pytorch#12", [12]),
        ("It isn't fixed by #12", []),
        ("> fixed by #12\n\nStill fails.", []),
        ("Fixed by https://github.com/pytorch/vision/pull/12", []),
        ("Duplicate of #12, caused by #13", []),
    ],
)
def test_replies_name_a_fix(reply, numbers):
    assert named_fixes(Report(body="", replies=[{"body": reply}]), "pytorch/pytorch") == numbers


def test_a_bare_number_in_another_repository_is_not_torchs():
    report = Report(body="", replies=[{"body": "Fixed by #12"}], source="acme/widgets#3")
    assert named_fixes(report, "pytorch/pytorch") == []
