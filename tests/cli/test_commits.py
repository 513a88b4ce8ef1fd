"""From a boundary to a commit, on tiny builds that were made from a real git history."""

import json
from types import SimpleNamespace

import pytest

from tests.support import library
from tests.support.index import TAG, TINY_TORCH, Index, make_wheel
from tests.support.machine import run_report, torch_repro
from tests.support.repository import Repository
from torch_repro.builds.store import Store

pytestmark = pytest.mark.sandbox

NIGHTLIES = ("2.3.0.dev20240101", "2.3.0.dev20240102")
FAIL = "raise ValueError('the gain must be below one')"
KERNEL = 'TORCH_CHECK(n > 0, "an empty batch cannot be folded");'


def module(**bodies):
    return "".join(f"def {name}():\n    {body}\n\n\n" for name, body in bodies.items())


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """`_C.py` is in no commit, and stands for the binaries."""
    git, index, shas = Repository(tmp_path_factory.mktemp("history")), Index(), {}

    def build(version, folder, native):
        commit = git.git("rev-parse", "HEAD")
        about = f"__version__ = '{version}'\ngit_version = '{commit}'\n"
        files = git.files(commit, "torch") | {"torch/version.py": about, "torch/_C.py": native}
        index.add(folder, make_wheel("torch", f"{version}+cpu", files, tag=TAG))

    def commit(number, title, files):
        shas[number] = git.commit(f"{title} (#{number})", files)

    start = TINY_TORCH + "from . import _C, ops\n"
    # With later binaries, this line fails as the module is imported.
    old_ops = "from . import _C\nalias = _C.retired\n"
    commit(1, "Start", {"torch/__init__.py": start, "torch/ops.py": old_ops + module(scale="pass")})
    commit(2, "Add shift", {"torch/shift.py": module(shift="raise KeyError('lost offset')")})
    commit(12, "Wait", {"torch/pause.py": "import time\n" + module(run="time.sleep(0.06)")})
    build("2.1.0", "whl/cpu", module(retired="pass", fold="pass"))
    commit(3, "Add a helper", {"torch/extra/__init__.py": ""})
    commit(4, "Check the gain", {"torch/ops.py": old_ops + module(scale=FAIL)})
    commit(5, "Refuse empty batches", {"aten/src/Fold.cpp": KERNEL})
    commit(6, "Retire a function", {"torch/ops.py": module(scale=FAIL), "c10/Old.cpp": ""})
    commit(
        7,
        "Keep the offset",
        {"torch/shift.py": None, "torch/shift/__init__.py": module(shift="pass")},
    )
    commit(11, "Wait longer", {"torch/pause.py": "import time\n" + module(run="time.sleep(0.2)")})
    commit(8, "Document it", {"docs/a.md": ""})
    native = module(fold="raise RuntimeError('an empty batch cannot be folded')")
    build("2.2.0", "whl/cpu", native)
    git.git("switch", "-c", "release/2.2")
    commit(9, "Break the helper (#20)", {"torch/extra/__init__.py": "raise OSError('no helper')"})
    build("2.2.1", "whl/cpu", native)
    git.git("switch", "main")
    for version, change in zip(NIGHTLIES, (FAIL, "pass"), strict=True):
        commit(10, "Allow any gain", {"torch/ops.py": module(scale=change)})
        main = git.commit("Tidy up", {"torch/tidy.py": f"# {version}"})
        git.git("switch", "-C", "nightly")
        git.commit(f"2024-01-01 nightly release ({main})")
        build(version, "whl/nightly/cpu", native)
        git.git("branch", f"kept-{version}")
        git.git("switch", "main")
    yield SimpleNamespace(git=git, index=index, shas=shas)
    index.close()


@pytest.fixture
def find(world, tiny_config, tmp_path, bubblewrap_backend):
    def run(
        code,
        *versions,
        history=None,
        replies=(),
        sandbox="bubblewrap",
        title="A crash: this fails",
        **settings,
    ):
        body = f"{title}\n\n```python\nimport torch\n{code}\n```"
        issue = {"title": title, "body": body, "comments": [{"body": one} for one in replies]}
        config = tiny_config(indexes=world.index.config, workarounds={"enabled": False}, **settings)
        finding, process = run_report(
            tmp_path, json.dumps(issue), "--sandbox", sandbox, "--no-bisect", "--find-commit",
            "--config", config, "--versions", ",".join(versions or ("2.1.0", "2.2.0")),
            "--history", history or world.git.folder, name="issue.json",
        )  # fmt: skip
        return finding["commits"], process.stdout

    return run


def test_a_regression_between_releases(find, world, tiny_home, sandbox_name):
    commits, comment = find("torch.ops.scale()", sandbox=sandbox_name)
    found = commits["introduced"]
    assert (found["sha"], found["proof"], found["paths"]) == (
        world.shas[4],
        "run",
        ["torch/ops.py"],
    )
    assert "regression from [#4](https://redirect.github.com/" in comment.splitlines()[0]
    assert f"--history {world.git.folder.name}" in comment
    store = Store(tiny_home)
    assert store.damaged() == {}
    assert not [layer for layer in store.layers() if layer.name.startswith("commits-over")]


def test_a_fix_is_proven_from_a_clone_and_outranks_the_thread(find, world):
    code = "from torch.shift import shift\nshift()"
    commits, comment = find(code, history=world.git.url, replies=["Fixed by #3"])
    assert (commits["gone"]["pull"], commits["gone"]["proof"]) == (7, "run")
    assert "#3" not in comment


@pytest.mark.parametrize(
    ("code", "versions", "direction", "number", "pull"),
    [
        (
            "import torch.extra  # This raises.\ntorch.ones(1)",
            ("2.2.0", "2.2.1"),
            "introduced",
            9,
            20,
        ),
        ("torch.ops.scale()", NIGHTLIES, "gone", 10, 10),
    ],
    ids=["patches", "nightlies"],
)
def test_other_kinds_of_range(find, world, code, versions, direction, number, pull):
    found = find(code, *versions)[0][direction]
    assert (found["sha"], found["pull"], found["proof"]) == (world.shas[number], pull, "run")


def test_a_slowdown_is_traced_to_its_commit(find):
    found = find("from torch.pause import run\nrun()", title="It became slower")[0]["introduced"]
    assert (found["pull"], found["proof"]) == (11, "run")


@pytest.mark.parametrize("as_url", [False, True], ids=["folder", "clone"])
def test_a_librarys_commits_are_bisected_whole(
    tmp_path, index, tiny_config, bubblewrap_backend, as_url
):
    library.fill(index, failing=("1.1.0", "1.2.0"))
    git, path = Repository(tmp_path / "gizmo"), "src/gizmo/__init__.py"
    git.git("remote", "add", "origin", "https://github.com/acme/gizmo")
    git.commit("Start", {path: library.WORKS})
    git.git("tag", "v1.0.0")
    for number in range(1, 7):
        source = library.FAILS if number >= 4 else library.WORKS
        git.commit(f"Change it (#{number})", {path: f"{source}# {number}\n"})
    git.git("tag", "1.1.0")
    config = tiny_config(indexes=index.config, workarounds={"enabled": False})
    finding, process = run_report(
        tmp_path, library.report("1.1.0"), "--package", "gizmo", "--find-commit",
        "--config", config,
        "--sandbox", "bubblewrap", "--history", git.url if as_url else git.folder,
    )  # fmt: skip
    found = finding["commits"]["introduced"]
    assert (found["pull"], found["proof"], found["ran_on"]) == (4, "run", "2.3.0")
    name = "`#4`" if as_url else "[#4](https://redirect.github.com/acme/gizmo/pull/4)"
    assert f"regression from {name}" in process.stdout.splitlines()[0]


def test_a_change_in_the_binaries_is_only_a_suspect(find):
    commits, comment = find("torch._C.fold()")
    found = commits["introduced"]
    assert (found["pull"], found["proof"]) == (5, "suspect")
    assert found["reason"] == "it changes a line with the error's text"
    assert "#5" not in comment.splitlines()[0]
    assert "compare/v2.1.0...v2.2.0" in comment


def test_without_a_history_the_comment_says_why(find, tmp_path):
    code, gone = "from torch.shift import shift\nshift()", (tmp_path / "gone.git").as_uri()
    commits, comment = find(code, history=gone, replies=["Fixed by #7"])
    assert (commits["gone"], commits["named_in_thread"]) == (None, [7])
    assert "the git history could not be had" in comment
    assert "Named in the thread" in comment


def test_the_search_keeps_to_its_own_time(find):
    commits, comment = find("torch.ops.scale()", commits={"minutes": 1e-6})
    assert commits["stopped"] == "its share of the time budget ran out"
    assert "last good 2.1.0, first bad 2.2.0" in comment


def test_a_wrong_history_is_refused_before_any_run(tmp_path):
    process = torch_repro("run", "-", "--history", tmp_path / "missing", stdin="")
    assert (process.returncode, "--history" in process.stderr) == (2, True)
