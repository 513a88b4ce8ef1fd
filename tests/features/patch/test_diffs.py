"""Diffs as git and other tools write them."""

import pytest

from tests.support.index import diff_of
from tests.support.repository import Repository
from torch_repro.builds.tools import ToolError
from torch_repro.features.patch.added_tests import added_tests
from torch_repro.features.patch.diffs import Diff
from torch_repro.runner.overlays import TORCH_PACKAGES
from torch_repro.util.cancellation import Cancellation

LONG = "".join(f"name_{number} = {number}\n" for number in range(20))
INSTALLED = {"torch/a.py": "x = 1\ny = 2\n", "torch/gone.py": "z = 3\n", "torch/old.py": LONG}
CHANGED = {
    "torch/a.py": "x = 1\ny = 'é'\n",
    "torch/gone.py": None,
    "torch/old.py": None,
    "torch/moved/new.py": LONG,
    "torch/with space.py": "w = 0\n",
}
ASIDE = {"test/test_a.py": "new\n", "docs/a.md": "new\n", "test/cpp/a.cpp": "new\n"}


def applied(text, packages=TORCH_PACKAGES, installed=INSTALLED):
    def read(path):
        return installed[path].encode() if path in installed else None

    def named(name):
        return [path for path in installed if path.endswith(f"/{name}")]

    files = Diff(text, packages, Cancellation()).applied(read, named)
    return {path: content and content.decode() for path, content in files.items()}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("repository"))
    repository.commit("Start", INSTALLED | dict.fromkeys(ASIDE, "old\n"))
    repository.commit("Begin the fix", {"torch/a.py": "x = 1\ny = 5\n"})
    repository.commit("Fix it", CHANGED | ASIDE)
    return repository


@pytest.mark.parametrize(
    "command",
    [
        "diff HEAD~2",
        "diff --no-prefix HEAD~2",
        "diff -U1 HEAD~2",
        "diff -U0 HEAD~2",
        "diff --color HEAD~2",
        "format-patch --stdout -2",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "  \n"])
def test_every_form_of_one_change_gives_the_same_files(repository, command, line_end):
    assert applied(repository.git(*command.split()).replace("\n", line_end)) == CHANGED


@pytest.mark.parametrize(
    ("path", "packages", "needs_build"),
    [
        ("aten/src/ATen/native/Sum.cpp", TORCH_PACKAGES, True),
        ("torch/csrc/dynamo/guards.cpp", TORCH_PACKAGES, True),
        ("tools/autograd/derivatives.yaml", TORCH_PACKAGES, True),
        ("torchgen/gen.py", TORCH_PACKAGES, True),
        ("test/cpp/api/sum.cpp", TORCH_PACKAGES, False),
        ("torch/_inductor/codegen/cpp_prefix.h", TORCH_PACKAGES, False),
        ("csrc/dynamo/guards.cpp", TORCH_PACKAGES, True),
        ("home/me/pytorch/aten/Sum.cpp", TORCH_PACKAGES, True),
        ("csrc/spin.cu", ("gizmo",), True),
        ("tests/spin.cu", ("gizmo",), False),
    ],
)
def test_compiled_code_is_told_from_the_rest(path, packages, needs_build):
    text = diff_of("torch/a.py", "a\n", "b\n") + diff_of(path, "a\n", "b\n")
    assert Diff(text, packages, Cancellation()).compiled_files == [path] * needs_build


def test_a_librarys_files_are_found_under_src_and_its_tests_are_not():
    text = "".join(diff_of(f"{top}/gizmo/a.py", "a\n", f"{top}\n") for top in ("src", "tests"))
    assert applied(text, ("gizmo",), {"gizmo/a.py": "a\n"}) == {"gizmo/a.py": "src\n"}


def test_a_hunk_that_does_not_fit_names_its_file():
    with pytest.raises(ToolError, match=r"does not fit torch/a\.py"):
        applied(diff_of("torch/a.py", "other\n", "new\n"))


@pytest.mark.parametrize("path", ["torch/../../{0}/out.py", "{0}/out.py", "torch/.git/config"])
def test_no_path_leads_outside(tmp_path, path):
    with pytest.raises(ToolError, match="changes no file"):
        applied(diff_of(path.format(tmp_path), "", "x = 1\n"))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("through", ["", "torch/link.py/out.py"])
def test_a_symbolic_link_is_refused(tmp_path, through):
    link = "diff --git a/torch/link.py b/torch/link.py\nnew file mode 120000\n"
    link += diff_of("torch/link.py", "", str(tmp_path)) + "\n\\ No newline at end of file\n"
    with pytest.raises(ToolError, match="symbolic link"):
        applied(link + diff_of(through, "", "x = 1\n" * bool(through)))
    assert not any(tmp_path.iterdir())


def test_only_the_added_tests_are_taken():
    before = "import torch\n\nclass TestSum(TestCase):\n    def test_old(self):\n        pass\n"
    added = "\n    @skipIfRocm\n    def test_new(self):\n        self.assertTrue(torch.ones(1))\n"
    tests = added_tests(diff_of("test/test_sum.py", before, before + added))
    assert tests == {
        "test_new": "@skipIfRocm\ndef test_new(self):\n    self.assertTrue(torch.ones(1))"
    }


HUNK = "@@ -1,2 +1,2 @@\n x = 1\n-y = 2\n+y = 3\n"
SITE = "lib/python3.11/site-packages"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"a/.venv/{SITE}/torch/nn/a.py", f"b/.venv/{SITE}/torch/nn/a.py"),
        (f"/usr/{SITE}/torch/nn/a.py", f"/usr/{SITE}/torch/nn/a.py"),
        (f"/usr/{SITE}/torch/nn/a.py\t2026-01-01", "mine.py\t2026-01-02"),
        ("/home/me/torch/torch/nn/a.py", "/home/me/torch/torch/nn/a.py"),
        ("before/torch/nn/a.py", "after/torch/nn/a.py"),
        ("a/nn/a.py", "b/nn/a.py"),
        ("a.py.orig", "a.py"),
        ("./a.py", "./a_fixed.py"),
    ],
)
def test_a_diff_from_any_folder_finds_the_one_file_that_it_fits(old, new):
    installed = {"torch/nn/a.py": "x = 1\ny = 2\n", "torch/fx/a.py": "other\n"}
    found = applied(f"--- {old}\n+++ {new}\n{HUNK}", installed=installed)
    assert found == {"torch/nn/a.py": "x = 1\ny = 3\n"}


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (f"--- a.py\n+++ a.py\n{HUNK}", "fits both torch/fx/a.py and torch/nn/a.py"),
        (f"--- a/test/a.py\n+++ b/test/a.py\n{HUNK}", "changes no file"),
        ("--- torch/nn/a.py\n+++ torch/nn/a.py\n@@ -1,0 +2 @@\n+z = 0\n", "without context"),
    ],
)
def test_a_diff_whose_place_is_unsure_is_not_applied(text, why):
    installed = dict.fromkeys(("torch/nn/a.py", "torch/fx/a.py"), "x = 1\ny = 2\n")
    with pytest.raises(ToolError, match=why):
        applied(text, installed=installed)


def test_lines_without_context_land_at_their_number(tmp_path):
    repository = Repository(tmp_path)
    repository.commit("Start", INSTALLED)
    repository.commit("Add", changed := {"torch/a.py": "x = 1\nz = 0\ny = 2\n"})
    assert applied(repository.git("diff", "-U0", "HEAD~")) == changed
