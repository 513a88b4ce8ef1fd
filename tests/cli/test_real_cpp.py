"""C++ on real wheels. The sources are our own, and replace a few of torch's functions."""

import pytest

from tests.support.index import diff_of
from tests.support.machine import run_report
from tests.support.repository import Repository

pytestmark = pytest.mark.torch

FOLDER = "aten/src/ATen/native"
HEAD = """
#include <ATen/core/Tensor.h>
#include <ATen/ops/{0}_native.h>
namespace at::native {{
"""
# Like many in torch/csrc, it is not declared as exported, and the wheel exports it all the same.
FUNCTION = (
    HEAD.format("outer")
    + """Tensor ger(const Tensor& left, const Tensor& right) {
  int times = 1;
#ifdef USE_SOMETHING_ELSE
  times = 5;
#endif
  return left.outer(right).mul(times);
}}
"""
)
KERNEL = """
#include <ATen/TensorIterator.h>
#include <ATen/native/UnaryOps.h>
namespace at::native {
static void negate(TensorIteratorBase& all) {
  for (int at = 0; at < all.numel(); at++)
    static_cast<float*>(all.data_ptr(0))[at] = -1 * static_cast<float*>(all.data_ptr(1))[at];
}
REGISTER_DISPATCH(neg_stub, &negate);
}
"""
FILES = {f"{FOLDER}/Ger.cpp": FUNCTION, f"{FOLDER}/cpu/NegKernel.cpp": KERNEL}
DOUBLED = """import os, torch
x = torch.ones(1)
has_file = os.path.exists(f"{torch.__path__[0]}/twice.py")
assert (torch.ger(x, x).item(), x.neg().item(), has_file) == (2, -2, True)
"""


def changed(name, old, new):
    path = f"{FOLDER}/{name}"
    return diff_of(path, FILES[path], FILES[path].replace(old, new))


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("history"))
    repository.commit("Start", FILES)
    repository.git("tag", "v2.16.0")
    return repository.folder


@pytest.fixture
def tried(tmp_path, history, bubblewrap_backend):
    def tried(patch, script=DOUBLED, sandbox="bubblewrap"):
        (tmp_path / "fix.diff").write_text(patch)
        flags = "--versions", "2.16.0", "--no-bisect", "--history", history, "--sandbox", sandbox
        finding, process = run_report(
            tmp_path, script, *flags, "--patch", tmp_path / "fix.diff", name="a.py"
        )
        return finding["patch"], process.stdout

    return tried


def test_a_function_a_kernel_and_python_together(tried, docker_backend):
    patch = changed("Ger.cpp", "times = 1", "times = 2") + changed("cpu/NegKernel.cpp", "-1", "-2")
    patch += diff_of("torch/twice.py", "", "twice = 2\n") + diff_of(
        f"{FOLDER}/cuda/A.cu", "a\n", "b\n"
    )
    found, comment = tried(patch, sandbox="docker")
    assert found["result"] == "fixes", comment
    assert f"left out `{FOLDER}/cuda/A.cu`" in comment


@pytest.mark.parametrize(
    ("old", "new", "result", "reason"),
    [
        ("times = 1", "times = one", "does_not_compile", "Ger.cpp:6:15: error: "),
        ("times = 5", "times = 2", "needs_build", "an `#if` leaves a changed line"),
    ],
)
def test_code_that_is_not_in_force_is_never_said_to_have_no_effect(tried, old, new, result, reason):
    found, _ = tried(changed("Ger.cpp", old, new))
    assert (found["result"], reason in found["reason"]) == (result, True), found


def test_a_file_that_is_not_the_wheels_fails_its_control(tried):
    script = "import torch\nprint(torch.ones(1, dtype=torch.int32).neg())\ntorch.ones(2).view(3)\n"
    found, _ = tried(changed("cpu/NegKernel.cpp", "-1", "-2"), script)
    assert (found["result"], "even the unchanged C++" in found["reason"]) == ("needs_build", True)


def test_a_commit_of_cpp_is_proved_by_its_own_diff(tmp_path, bubblewrap_backend):
    refusal = """TORCH_CHECK(false, R"("flip_cpu" not implemented for 'UInt16')");"""
    flip = (
        HEAD.format("flip") + f"Tensor flip(const Tensor& self, IntArrayRef) {{\n{refusal}\n}}}}\n"
    )
    repository, path = Repository(tmp_path / "history"), f"{FOLDER}/Turning.cpp"
    repository.commit("Start", FILES | {path: flip})
    repository.git("tag", "v2.6.0")
    repository.commit("Change one thing (#1)", {f"{FOLDER}/Ger.cpp": FUNCTION + "\n"})
    repository.commit("Change another (#2)", {path: flip.replace(refusal, "return self.clone();")})
    repository.commit("Change a third (#3)", {f"{FOLDER}/Ger.cpp": FUNCTION})
    repository.git("tag", "v2.16.0")
    script = "import torch\ntorch.ones(2, dtype=torch.uint16).flip(0)\n"
    flags = "--versions", "2.6.0,2.16.0", "--no-bisect", "--find-commit", "--sandbox", "bubblewrap"
    finding, process = run_report(
        tmp_path, script, *flags, "--history", repository.folder, name="a.py"
    )
    found = finding["commits"]["gone"]
    assert (found["pull"], found["proof"]) == (2, "run"), process.stderr
    assert "compiling Ger.cpp" not in process.stderr
