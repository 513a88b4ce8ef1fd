"""`torch-repro test` from end to end: real pytest and build tools, and tiny builds of torch."""

import json

import pytest

import torch_repro as api
from tests.support.index import TINY_TORCH, make_wheel, torch_wheel
from tests.support.machine import torch_repro
from tests.support.repository import Repository
from torch_repro.model.config import Indexes

pytestmark = pytest.mark.sandbox

VERSIONS = ("2.1.0", "2.2.0", "2.3.0", "2.4.0")
TORCH = """
def stale(x):
    if is_between("2.3.0"): raise RuntimeError("This is now removed. Use `torch.fresh` instead.")
def fresh(x): pass
"""
SETTINGS = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "gizmo"
version = "1"
dependencies = ["torch<2.2", "grease"]
[project.optional-dependencies]
test = ["pytest", "unheard-of-package-0", "winonly; sys_platform == 'win32'"]
"""
TESTS = """
import ctypes, multiprocessing, os, random, subprocess, sys, time
from pathlib import Path
import gizmo, grease, pytest, torch

def test_fine(data):
    Path("written").write_text(data)
    subprocess.run([sys.executable, "-c", "import gizmo"], cwd="/", check=True)
    with multiprocessing.get_context("spawn").Pool(1) as pool: assert pool.apply(abs, (-1,)) == 1
    assert grease.version == "2.0" and not Path("secret.key").exists()

@pytest.mark.parametrize("first", ["2.2.0", "2.2", "2.4.0"], ids=["a::b", "c d]", "late"])
def test_bug(first): torch.bug(first if first[3:] else "2.2.0")

def test_crash():
    if torch.is_between("2.3.0"): ctypes.string_at(0)

def test_hang():
    while torch.is_between("2.4.0"): time.sleep(1)

def test_stale(): gizmo.spin()
def test_never(): assert 0
def test_by_seed(): assert random.random() < (0.5 if torch.is_between("2.2.0") else 0.9)
def test_skipped():
    if torch.is_between("2.4.0"): pytest.skip()
"""
IN_ORDER = """
import torch
state = []
def test_first(): state.append(torch.is_between("2.2.0"))
def test_second(): assert not any(state)
"""
PROJECT = {
    "pyproject.toml": SETTINGS,
    ".gitignore": "*.key",
    "src/gizmo/__init__.py": "import torch\ndef spin():\n    torch.stale(1)\n",
    "tests/conftest.py": "import pytest\n@pytest.fixture\ndef data(): return open('a.txt').read()",
    "a.txt": "1",
    "tests/test_all.py": TESTS,
    "tests/test_import.py": "import torch\ntorch.is_between('2.3.0') and torch.x\ndef test_a(): 0",
    "tests/test_order.py": IN_ORDER,
}


@pytest.fixture
def config(index, tiny_config):
    for name in ("setuptools", "packaging"):
        del index.pages[f"/simple/{name}/"]
    index.other_projects = Indexes().pypi
    for month, version in enumerate(VERSIONS, start=1):
        index.add("simple", torch_wheel(version, source=TINY_TORCH + TORCH), f"2025-{month:02}-01")
    for version, day in (("1.0", "2024-01-01"), ("2.0", "2025-02-15")):
        index.add("simple", make_wheel("grease", version, {"grease.py": f"{version=}"}), day)
    index.pages["/simple/unheard-of-package-0/"] = []
    return tiny_config(indexes=index.config | {"nightlies": None}, limits={"seconds": 6})


def run(folder, config, *flags, good="2.1", bad="2.4", sandbox="bubblewrap"):
    result = folder.parent / "result.json"
    given = "--config", config, "--sandbox", sandbox, "--json", result
    done = torch_repro("test", folder, "--good", good, "--bad", bad, *given, *flags)
    return done, json.loads(result.read_text()) if result.exists() else None


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_each_cause_gets_its_own_range(tmp_path, config, bubblewrap_backend):
    repository = Repository(tmp_path / "gizmo")
    repository.commit("Start", PROJECT | {"secret.key": "hidden"})
    done, result = run(repository.folder, config)
    assert done.returncode == 3, done.stderr

    def names(tests):
        return [test.partition("::")[2] for test in tests]

    found = {(*names(one["tests"]),): one for one in result["breakages"]}
    firsts = {tests: one["finding"]["introduced"]["first_bad"] for tests, one in found.items()}
    assert firsts == {
        ("test_bug[a::b]", "test_bug[c d]]"): "2.2.0",
        ("test_second",): "2.2.0",
        ("test_a",): "2.3.0",
        ("test_crash",): "2.3.0",
        ("test_stale",): "2.3.0",
        ("test_bug[late]",): "2.4.0",
        ("test_hang",): "2.4.0",
    }, done.stdout
    assert list(firsts.values()) == sorted(firsts.values())
    apart = [names(result[key]) for key in ("failing_on_good", "unsteady", "not_run_on_bad")]
    assert apart == [["test_never"], ["test_by_seed"], ["test_skipped"]]
    assert (result["passing"], result["unsearched"]) == (2, [])
    assert "unheard-of-package-0" in result["notes"][0]

    stale, bug = found["test_stale",], found["test_bug[late]",]
    assert (stale["finding"]["cause"], stale["draft"]) == ("deliberate", None)
    assert "`torch.stale` in `src/gizmo/__init__.py` (verified on 2.4.0)" in done.stdout
    assert bug["draft"]["title"].startswith("Regression in 2.4.0: RuntimeError: the frobnicator")
    assert "def test_bug(first)" in bug["draft"]["body"]
    assert "import gizmo" not in bug["draft"]["body"]
    assert stale["finding"]["own_lines"] == ["src/gizmo/__init__.py:3: torch.stale(1)"]
    assert "### Versions\n\nPyTorch version: 2.4.0" in bug["draft"]["body"]
    assert repository.git("status", "--porcelain") == ""


def test_an_extension_is_built_in_the_sandbox_for_each_build(tmp_path, config, sandbox_name):
    marker = tmp_path / "built"
    setup = f"""
import contextlib, torch
from setuptools import Extension, setup
with contextlib.suppress(OSError): open({str(marker)!r}, "w")
fast = Extension("gizmo.fast", ["a.c"], define_macros=[("MINOR", torch.__version__[2])])
setup(name="gizmo", packages=["gizmo"], ext_modules=[fast])
"""
    source = """
#include <Python.h>
#if MINOR > 2
#error "the header has moved"
#endif
static struct PyModuleDef fast = {PyModuleDef_HEAD_INIT, "fast"};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&fast); }
"""
    files = {"setup.py": setup, "a.c": source, "gizmo/__init__.py": ""}
    files |= {"test_a.py": "import gizmo.fast, grease\ndef test_a(): pass\ndef test_b(): pass"}
    files |= {"requirements-test.txt": "-r more.txt  # and pytest", "more.txt": "grease"}
    done, result = run(written(tmp_path / "gizmo", files), config, sandbox=sandbox_name)
    [breakage] = result["breakages"]
    assert breakage["tests"] == ["test_a.py::test_a", "test_a.py::test_b"]
    assert breakage["finding"]["introduced"] == {"last_good": "2.2.0", "first_bad": "2.3.0"}
    assert "the header has moved" in done.stdout
    assert not marker.exists()


BARE = {"test_a.py": "import torch\ndef test_a(): torch.bug('2.5.0')\ndef test_b(): assert 0"}


def test_a_release_candidate_is_told_from_the_one_that_it_replaces(
    tmp_path, index, config, bubblewrap_backend
):
    folder, seen = written(tmp_path / "bare", BARE), []
    done, _ = run(folder, config, good="stable", bad="rc")
    assert (done.returncode, "no index lists a release candidate" in done.stderr) == (2, True)
    for source in (TINY_TORCH, TINY_TORCH + "def bug(first): pass"):
        index.pages.pop("/whl/test/cpu/torch/", None)
        for version in ("2.4.0+cpu", "2.5.0+cpu"):
            index.add("whl/test/cpu", torch_wheel(version, source=source), "2025-05-01")
        done, result = run(folder, config, "--", "-k", "test_a", good="stable", bad="rc")
        seen.append((done.returncode, result["good"], result["bad"]))
    assert [one[:2] for one in seen] == [(3, "2.4.0"), (0, "2.4.0")]
    assert len({one[2] for one in seen if one[2].startswith("2.5.0rc+")}) == 2
    assert done.stdout.startswith("**Nothing in bare broke")


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (("--", "--no-such-flag"), "unrecognized arguments: --no-such-flag"),
        (("--", "test_a.py::test_b"), "no test passes on 2.1.0: AssertionError: assert 0"),
        (("--with", "tset.txt"), "no extra, group or file 'tset.txt'"),
        (("--good", "2.4"), "must be older than the bad one"),
    ],
)
def test_a_suite_that_says_nothing_is_never_called_green(
    tmp_path, config, bubblewrap_backend, flags, why
):
    done, _ = run(written(tmp_path / "bare", BARE), config, *flags)
    assert (done.returncode, why in done.stderr, done.stdout) == (2, True, ""), done.stderr


def test_from_python(tmp_path, config, bubblewrap_backend):
    options, settings = api.Options(good="2.1", bad="2.2"), api.load_config(config)
    result = api.run_tests(written(tmp_path / "bare", BARE), options, settings)
    assert (result.is_broken, result.failing_on_good) == (False, ("test_a.py::test_b",))
    assert api.SuiteResult.model_validate_json(result.model_dump_json()) == result
    assert "already (1):\n  - `test_a.py::test_b`: `AssertionError: assert 0`" in api.render(result)


ODD = """
import os, pytest, torch
NEW = torch.is_between("2.2.0")
def test_fine(): pass
@pytest.mark.parametrize("op", [object(), 1], ids=lambda op: f"{op}-{os.urandom(4).hex()}")
def test_address(op): op == 1 or torch.bug("2.2.0")
@pytest.mark.skipif(not NEW, reason="too old")
def test_new(): raise KeyError("new path")
def test_tolerated(): assert not NEW
def test_secret(): open(".env").read()
"""
TOLERATING = """
import pytest
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and "tolerated" in item.name:
        report.outcome, report.wasxfail = "skipped", "known"
"""


def test_every_test_is_accounted_for(tmp_path, config, bubblewrap_backend):
    gone = "import pytest, torch\ndef test_a(): 0\n"
    gone += "torch.is_between('2.2.0') and pytest.importorskip('qr')"
    repository = Repository(tmp_path / "odd")
    repository.commit("Start", {"test_a.py": ODD, "test_b.py": gone, "conftest.py": TOLERATING})
    done, result = run(written(repository.folder, {".env": "hunter2"}), config, bad="2.2")
    assert done.returncode == 3, done.stderr
    assert [one["tests"] for one in result["breakages"]] == [["test_a.py::test_address[#1]"]]
    assert result["breakages"][0]["finding"]["introduced"]["first_bad"] == "2.2.0"
    apart = [(one["kind"], *one["tests"], one["reason"][:22]) for one in result["set_apart"]]
    assert apart == [
        ("not_run_on_bad", "test_a.py::test_tolerated", "Expected to fail: know"),
        ("not_run_on_bad", "test_b.py::test_a", "Skipped: could not imp"),
        ("failing_only_on_bad", "test_a.py::test_new", "KeyError: 'new path'"),
        ("failing_on_good", "test_a.py::test_secret", "FileNotFoundError: [Er"),
    ]
    assert "may hold secrets: .env." in result["notes"][0]


@pytest.mark.parametrize(
    ("conftest", "said"),
    [
        ("def pytest_configure(): torch.bug('2.2.0')", "the frobnicator"),
        ("collect_ignore_glob = ['*'] * torch.is_between('2.2.0')", "It was not collected"),
    ],
)
def test_a_suite_that_does_not_start_on_the_bad_build_has_broken(
    tmp_path, config, bubblewrap_backend, conftest, said
):
    files = {"conftest.py": f"import torch\n{conftest}", "test_a.py": "def test_a(): pass"}
    done, _ = run(written(tmp_path / "bare", files), config, bad="2.2")
    assert (done.returncode, said in done.stdout, "Nothing" in done.stdout) == (3, True, False)


def test_a_rerun_has_the_config_file_of_the_whole_run(tmp_path, config, bubblewrap_backend):
    files = {"pytest.ini": "[pytest]\npython_functions = check", "part/pytest.ini": "[pytest]"}
    files["part/test_a.py"] = "import torch\ndef check(): torch.bug('2.2.0')"
    _, result = run(written(tmp_path / "bare", files), config, bad="2.2")
    assert result["breakages"][0]["finding"]["introduced"]["first_bad"] == "2.2.0"


def test_a_day_without_a_release_candidate_can_be_skipped(tmp_path, index, config):
    index.add("whl/test/cpu", torch_wheel("2.4.0+cpu"), "2025-05-01")
    done, result = run(written(tmp_path / "bare", BARE), config, "--skip-without-rc", bad="rc")
    assert (done.returncode, result, "nothing was run" in done.stderr) == (0, None, True)


def test_every_line_with_a_removed_name_is_named_and_no_draft_needs_the_project(
    tmp_path, config, bubblewrap_backend
):
    own = "import torch\nif torch.is_between('2.2.0'):\n    torch.gone\n"
    files = {"a.py": own, "b.py": "def f():\n    return torch.gone(1)  # too\n# torch.gone\n"}
    files["test_a.py"] = "def test_a():\n    import a\n"
    done, result = run(written(tmp_path / "lib", files), config, "--with", "grease", bad="2.2")
    [breakage] = result["breakages"]
    lines = ["a.py:3: torch.gone", "b.py:2: return torch.gone(1)  # too"]
    assert (breakage["finding"]["own_lines"], breakage["draft"]) == (lines, None)
    assert done.stdout.index("b.py:2") < done.stdout.index("<details>")
