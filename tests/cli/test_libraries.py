"""`--package` from end to end, on a small library and tiny builds of torch."""

import json
import re

import pytest

from tests.support import library
from tests.support.index import make_wheel
from tests.support.library import FAILS, WORKS, report
from tests.support.machine import run_report, torch_repro
from tests.support.repository import Repository

pytestmark = pytest.mark.sandbox


@pytest.fixture
def flags(index, tiny_config):
    def with_keys(**keys):
        indexes = {**index.config, "releases": None, "nightlies": None}
        quick = {"workarounds": {"enabled": False}, "commits": {"enabled": False}}
        config = tiny_config(**{"indexes": indexes, **quick, **keys})
        return "--config", config, "--sandbox", "bubblewrap"

    return with_keys


@pytest.fixture(autouse=True)
def _needs_bubblewrap(bubblewrap_backend):
    pass


def results(finding):
    return [(run["torch"], run["libraries"]["gizmo"], run["outcome"]) for run in finding["runs"]]


def test_a_regression_is_found_in_the_librarys_releases(tmp_path, index, flags):
    library.fill(index, failing=("1.1.0", "1.2.0"))
    keys = flags(package="Gizmo", workarounds={"enabled": True})
    text = report("1.2.0").replace("gizmo.spin()", "needless = 1\ngizmo.spin()")
    process = torch_repro("minimize", "-", *keys, "--json", tmp_path / "f.json", stdin=text)
    finding = json.loads((tmp_path / "f.json").read_text())
    assert "needless" not in finding["minimized"]["script"]
    assert "same failure on gizmo 1.2.0; still passes on gizmo 1.0.0" in process.stdout
    assert finding["library"]["introduced"] == {"last_good": "1.0.0", "first_bad": "1.1.0"}
    assert (finding["verdict"], finding["introduced"]) == ("reproduced", None)
    assert results(finding)[-1] == ("2.4.0", "1.2.0", "same_failure")
    assert "- Go back to gizmo 1.0.0 (verified)" in process.stdout
    assert "the main branch of gizmo: no repository was given" in process.stdout


def test_main_and_a_patch_run_from_git_without_any_build_script(tmp_path, index, flags):
    library.fill(index, failing=())
    index.add("simple", make_wheel("grease", "1.0", {"grease.py": ""}), "2023-01-01")
    checkout, marker = tmp_path / "checkout", tmp_path / "built"
    needs = '["grease", "other @ https://other.example/other.whl"]'
    files = {
        "src/gizmo/__init__.py": f"import grease\n{FAILS}",
        "tests/gizmo/__init__.py": "",
        "pyproject.toml": f'[project]\nname = "gizmo"\ndependencies = {needs}\n',
        "setup.py": f"open({str(marker)!r}, 'w')\n",
        ".gitignore": "*.key\n",
    }
    library.commit(checkout, files)
    (checkout / "src/gizmo/__init__.py").write_text("from .new import spin\n")
    listing = "import os\nprint(sorted(os.listdir(os.path.dirname(__file__))))\n"
    (checkout / "src/gizmo/new.py").write_text(WORKS + listing)
    (checkout / "src/gizmo/secret.key").touch()
    (checkout / "src/gizmo/link").symlink_to(checkout / "setup.py")
    given = ("--package", "gizmo", "--history", checkout, "--versions", "2.3.0", "--no-bisect")
    finding, process = run_report(tmp_path, report("main"), *flags(), *given)
    assert [outcome for *_, outcome in results(finding)] == ["passes", "same_failure"]
    assert (finding["verdict"], finding["library"]["gone"]) == ("reproduced", None)
    assert finding["library_runs"][-1]["stdout"] == "['__init__.py', '_version.py', 'new.py']"
    assert "**Your changes:** they fix it." in process.stdout
    assert not marker.exists()


def test_a_checkout_with_compiled_parts_is_refused_and_the_releases_still_run(
    tmp_path, index, flags
):
    library.fill(index, failing=())
    library.add_release(index, "1.3.0", FAILS, **{"gizmo/fast.so": ""})
    library.commit(tmp_path / "checkout", {"gizmo/__init__.py": WORKS})
    given = ("--history", tmp_path / "checkout", "--versions", "2.3.0", "--no-bisect")
    finding, process = run_report(tmp_path, report("1.3.0"), *flags(package="gizmo"), *given)
    assert [outcome for *_, outcome in results(finding)] == ["same_failure", "cannot_run"]
    assert "only pure Python can run from a checkout" in process.stdout


def test_extras_and_bounds_hold_and_a_replaced_version_is_named(tmp_path, index, flags):
    library.fill(index, failing=())
    needs = ['grease; extra == "fast"', "numpy>=1.1"]
    library.add_release(index, "1.2.1", f"import grease, numpy\nnumpy.newer\n{WORKS}", needs)
    library.add_release(index, "2.0.0", FAILS, day="2023-06-02")
    index.add("simple", make_wheel("grease", "1.0", {"grease.py": ""}), "2023-01-01")
    index.add(
        "simple", make_wheel("numpy", "1.1", {"numpy/__init__.py": "newer = 1"}), "2023-05-01"
    )
    keys = flags(packages={"gizmo": "gizmo[fast]<2"})
    finding, process = run_report(
        tmp_path, report("2.0.0"), *keys, "--versions", "2.3.0", "--no-bisect"
    )
    assert (finding["verdict"], results(finding)) == (
        "inconclusive",
        [("2.3.0", "1.2.1", "passes")],
    )
    assert (
        "gizmo 2.0.0 could not be installed with torch 2.3.0, so 1.2.1 was used" in process.stdout
    )


def test_a_failure_inside_a_library_is_tried_on_its_latest_release(tmp_path, index, flags):
    library.fill(index, failing=("1.0.0",))
    text = report("").replace("- Gizmo version: ", "```\n[pip3] gizmo==1.0.0\n```")
    finding, process = run_report(
        tmp_path, text, *flags(packages={"gizmo": "gizmo"}), "--no-bisect"
    )
    assert {version for _, version, _ in results(finding)} == {"1.0.0"}
    assert process.stdout.startswith(
        "**Probably fixed in gizmo 1.2.0:** with that release the script passes on torch 2.4.0"
    )


@pytest.mark.parametrize(
    ("package", "reason"),
    [("gizmoo", "the index lists no release of gizmoo"), ("gizmo", "gizmo 1.1.5 has no wheel")],
)
def test_what_cannot_be_installed_is_named(tmp_path, index, flags, package, reason):
    library.fill(index, failing=())
    index.pages["/simple/gizmo/"].append('<a href="gizmo-1.1.5.tar.gz">gizmo-1.1.5.tar.gz</a>')
    given = ("--package", package, "--versions", "2.3.0", "--no-bisect")
    finding, _ = run_report(tmp_path, report("1.1.5"), *flags(), *given)
    assert (finding["verdict"], finding["obstacle"]["subject"]) == ("cannot_run", reason)
    assert not [path for path in index.requests if path.endswith(".tar.gz")]


@pytest.mark.parametrize(
    ("keys", "given", "cause"),
    [
        ({}, ("--package", "https://a.example/a.whl"), "is not the name of a distribution"),
        ({"packages": {"a": "a @ https://a.example/a.whl"}}, (), "has no URL"),
        ({"package": "gizmo"}, ("--good", "7.7"), "the index lists no gizmo 7.7"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(index, flags, keys, given, cause):
    library.fill(index, failing=())
    process = torch_repro("run", "-", *flags(**keys), *given, stdin=report("1.0.0"))
    assert process.returncode == 2
    assert cause in process.stderr


def test_a_sweep_rechecks_on_a_new_release_of_the_library(tmp_path, index, flags):
    library.fill(index, failing=library.VERSIONS)
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports/stuck.md").write_text(report("1.2.0"))

    def sweep(*more):
        out = ("--out", tmp_path / "out", "--json", tmp_path / "all.json", "--no-bisect")
        process = torch_repro(
            "sweep", tmp_path / "reports", *out, *flags(), "--package", "gizmo", *more
        )
        assert process.returncode == 0, process.stderr
        (stored,) = json.loads((tmp_path / "all.json").read_text())
        return stored, process.stderr

    assert sweep()[0]["verdict"] == "reproduced"
    assert "running" not in sweep()[1]
    library.commit(tmp_path / "checkout", {"gizmo/__init__.py": FAILS})
    for patch, outcomes in ((WORKS, ["passes"]), (FAILS, [])):
        (tmp_path / "checkout/gizmo/__init__.py").write_text(patch)
        finding, _ = sweep("--history", tmp_path / "checkout")
        assert [run["outcome"] for run in finding["library_runs"]] == outcomes
    library.add_release(index, "1.3.0", WORKS)
    finding, _ = sweep()
    assert finding["verdict"] == "fixed"
    assert finding["library"]["gone"]["first_without"] == "1.3.0"


@pytest.fixture
def on_checkout(tmp_path, index, flags):
    """A repository, and what runs the report of a failure in 1.2.0 with it."""
    library.fill(index, failing=("1.1.0", "1.2.0"))
    repository = Repository(tmp_path / "checkout")
    given = ("--package", "gizmo", "--history", repository.folder, "--versions", "2.3.0")

    def run():
        finding, process = run_report(tmp_path, report("1.2.0"), *flags(), *given, "--no-bisect")
        assert str(tmp_path) not in process.stdout
        return finding["verdict"], process.stdout

    return repository, run


@pytest.mark.parametrize("is_tagged", [True, False])
def test_an_old_branch_fixes_nothing(on_checkout, is_tagged):
    repository, run = on_checkout
    old = repository.commit("works", {"gizmo/__init__.py": WORKS})
    repository.commit("breaks", {"gizmo/__init__.py": FAILS})
    if is_tagged:
        repository.git("tag", "v1.2.0")
    repository.git("switch", "-c", "old", old)
    commit = repository.commit("a new commit on it", {"README": ""})
    verdict, comment = run()
    assert (verdict, "gizmo main" in comment) == ("reproduced", False)
    assert re.search(rf"\| gizmo branch old \(`?{commit[:7]}`?\) \|.*passes", comment)
    assert "\n\n**The checkout,**" in comment
    repository.git("switch", "-c", "fix", "main")
    repository.commit("mends", {"gizmo/__init__.py": WORKS})
    verdict, comment = run()
    assert (verdict, "gizmo main" in comment, "gizmo branch fix" in comment) == (
        "fixed",
        False,
        True,
    )


def test_main_follows_a_release_that_was_made_on_a_branch(on_checkout):
    repository, run = on_checkout
    repository.commit("breaks", {"gizmo/__init__.py": FAILS})
    repository.git("switch", "-c", "release")
    repository.commit("release")
    repository.git("tag", "v1.2.0")
    repository.git("switch", "main")
    repository.commit("mends", {"gizmo/__init__.py": WORKS})
    verdict, comment = run()
    assert (verdict, "passes from gizmo main" in comment) == ("fixed", True)


@pytest.mark.parametrize("broken", ["def spin(:\n", "import absent.part\n", "def spin(): 1 / 0\n"])
def test_a_broken_working_tree_changes_only_its_row(on_checkout, tmp_path, broken):
    repository, run = on_checkout
    repository.commit("mends", {"gizmo/__init__.py": WORKS, ".gitattributes": "* filter=own"})
    for key in ("core.fsmonitor", "filter.own.clean", "filter.own.smudge"):
        repository.git("config", key, f"touch {tmp_path / 'ran'}")
    (repository.folder / "gizmo/__init__.py").write_text(broken)
    verdict, comment = run()
    assert (verdict, "| gizmo working tree |" in comment) == ("fixed", True)
    assert not (tmp_path / "ran").exists()


def test_a_checkout_that_is_not_imported_gives_no_result(on_checkout):
    repository, run = on_checkout
    repository.commit("only what a build starts from", {"src/gizmo/__about__.py": ""})
    assert "does not find the checkout" in run()[1]


def test_a_checkout_gets_the_version_file_that_a_build_writes(tmp_path, index, flags):
    library.fill(index, failing=())
    reads = "import pathlib\npathlib.Path(__file__).with_name('version.info').read_text()\n"
    library.add_release(index, "1.3.0", FAILS, **{"gizmo/version.info": "1.3.0"})
    library.commit(tmp_path / "checkout", {"src/gizmo/__init__.py": reads + WORKS})
    given = ("--history", tmp_path / "checkout", "--versions", "2.3.0", "--no-bisect")
    assert (
        run_report(tmp_path, report("1.3.0"), *flags(package="gizmo"), *given)[0]["verdict"]
        == "fixed"
    )


def test_a_shell_has_the_library(index, flags, tmp_path):
    library.fill(index, failing=("1.1.0",))
    (tmp_path / "a.md").write_text(report("1.1.0"))
    process = torch_repro(
        "shell", tmp_path / "a.md", "--package", "gizmo", *flags(), stdin="python repro.py\n"
    )
    assert "the wheel is stuck" in process.stdout
