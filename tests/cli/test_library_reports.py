"""Reports as a library's users write them, from end to end."""

import pytest

from tests.support import library
from tests.support.index import make_wheel
from tests.support.library import FAILS, WORKS, report
from tests.support.machine import run_report

pytestmark = pytest.mark.sandbox


@pytest.fixture
def run(tmp_path, index, tiny_config, bubblewrap_backend):
    def with_script(script="", text=None, package="gizmo"):
        indexes = {**index.config, "releases": None, "nightlies": None}
        off = {"enabled": False}
        config = tiny_config(indexes=indexes, workarounds=off, commits=off, package=package)
        text = text or report("1.3.0").replace("import gizmo\ngizmo.spin()", script)
        flags = ("--sandbox", "bubblewrap", "--versions", "2.3.0", "--no-bisect")
        return run_report(tmp_path, text, "--config", config, *flags)[0]

    library.fill(index, failing=())
    index.add("simple", make_wheel("axle-grease", "1.0", {"lube.py": "tin = 1"}), "2023-01-01")
    index.add("simple", make_wheel("stranger", "1.0", {"stranger.py": "tin = 1"}), "2023-01-01")
    needs = ["axle-grease", 'mac-only; sys_platform == "darwin"']
    library.add_release(index, "1.3.0", FAILS, needs)
    library.add_release(index, "1.4.0", WORKS, needs, day="2023-06-02")
    return with_script


def test_the_librarys_names_and_dependencies_need_no_config(run):
    finding = run("import lube\nprint(lube.tin)\nspin()")
    assert finding["script"].startswith("from gizmo import spin\n")
    assert finding["verdict"] == "fixed"


def test_a_package_that_the_library_does_not_bring_is_never_installed(run, index):
    finding = run("import gizmo, stranger\nprint(stranger.tin)\ngizmo.spin()")
    assert (finding["verdict"], finding["obstacle"]["subject"]) == ("cannot_run", "stranger")
    assert not [path for path in index.requests if "stranger" in path]


def test_an_error_that_is_only_told_of_under_a_title_about_values_is_shown_as_a_change(run):
    text = "# Incorrect wheel\n\n```python\ngizmo.spin()\n```\n\n"
    text += "It should turn. Sadly, it throws a {}.\n\ngizmo 1.3.0"
    assert [one["after"] for one in run(text=text.format("ValueError"))["changes"]] == ["1.4.0"]
    assert run(text=text.format("KeyError"))["verdict"] == "inconclusive"


def test_a_library_whose_import_name_is_not_its_own_needs_no_config(run, index):
    for version, source in (("1.0", "raise ValueError('the wheel is stuck')"), ("1.1", "pass")):
        files = {"gizmo/__init__.py": f"def spin(): {source}"}
        index.add("simple", make_wheel("gizmo-kit", version, files), "2023-01-01")
    text = report("1.0").replace("Gizmo version", "gizmo-kit version")
    finding = run(text=text, package="gizmo-kit")
    assert finding["verdict"] == "fixed"
