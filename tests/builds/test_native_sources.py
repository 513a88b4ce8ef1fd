"""Which files of C++ a change needs compiled, and when it needs a whole build."""

import pytest

from tests.support.repository import Repository
from torch_repro.builds.git import Git, GitHistory
from torch_repro.builds.native_sources import NativeSources, NeedsBuildError, for_this_device
from torch_repro.util.cancellation import Cancellation

ATEN = "aten/src/ATen"
FILES = {
    f"{ATEN}/native/Few.h": "",
    f"{ATEN}/native/Between.h": '#include "Few.h"\n#include <ATen/Shipped.h>',
    f"{ATEN}/native/A.cpp": "#include <ATen/native/Between.h>",
    f"{ATEN}/native/B.cpp": "#  include <ATen/native/Few.h>",
    f"{ATEN}/native/cuda/C.cpp": "#include <ATen/native/Few.h>",
    f"{ATEN}/other/D.cpp": '#include "Few.h"',
    f"{ATEN}/Shipped.h": "",
    f"{ATEN}/Registered.h": "",
    f"{ATEN}/templates/Register.cpp": "#include <ATen/Registered.h>",
    "c10/Many.h": "",
    **{f"c10/User{number}.cpp": "#include <c10/Many.h>" for number in range(7)},
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("history"))
    repository.commit("Start", FILES)
    return NativeSources(GitHistory(Git(repository.folder, Cancellation())), "HEAD")


def test_a_header_brings_every_file_that_includes_it(sources):
    found = sources.to_compile([f"{ATEN}/native/Few.h"])
    assert found == [f"{ATEN}/native/A.cpp", f"{ATEN}/native/B.cpp"]


@pytest.mark.parametrize(
    ("path", "why"), [("c10/Many.h", "class layouts"), (f"{ATEN}/Registered.h", "generated code")]
)
def test_a_header_that_reaches_further_needs_a_build(sources, path, why):
    with pytest.raises(NeedsBuildError, match=why):
        sources.to_compile([path])


def test_only_the_headers_that_the_wheel_lacks_are_read(sources, tmp_path):
    (tmp_path / "ATen").mkdir()
    (tmp_path / "ATen/Shipped.h").touch()
    found = sources.with_headers(sources.read([f"{ATEN}/native/A.cpp"]), tmp_path)
    assert [path.rpartition("/")[2] for path in found] == ["A.cpp", "Between.h", "Few.h"]


@pytest.mark.parametrize(
    ("other", "on_gpu", "why"),
    [
        (f"{ATEN}/native/cuda/A.cu", False, None),
        (f"{ATEN}/native/mps/A.mm", False, None),
        (f"{ATEN}/native/cuda/A.cu", True, "for a GPU"),
        (f"{ATEN}/native/native_functions.yaml", False, "generated"),
        ("caffe2/CMakeLists.txt", False, "no C\\+\\+ of ATen"),
    ],
)
def test_what_stands_beside_a_file_for_the_cpu(other, on_gpu, why):
    own = f"{ATEN}/native/A.cpp"
    if why is None:
        assert for_this_device([own, other], on_gpu=on_gpu) == [own]
    with pytest.raises(NeedsBuildError, match=why):
        for_this_device([own, other] if why else [other], on_gpu=on_gpu)
