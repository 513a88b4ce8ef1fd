from datetime import date

import pytest

from tests.support.repository import Repository
from torch_repro.features.projects.checkout import read_checkout
from torch_repro.features.projects.requirements import (
    as_declared,
    bounds_of_its_day,
    for_running,
    settings_of,
)
from torch_repro.util.cancellation import Cancellation

PROJECT = '[project]\nname = "gizmo"\ndependencies = ["torch>=2,<2.3", "einops"]\n'


def needed(files, named=()):
    settings = settings_of(files.get("pyproject.toml"))
    built = as_declared(settings)
    found = for_running(settings, built, files, files.get, "3.11", named)
    return found.others(built), found.refused


@pytest.mark.parametrize(
    ("more", "wanted"),
    [
        ("", []),
        ('[project.optional-dependencies]\ntests = ["a"]\ndev = ["b"]\ndocs = ["c"]', ["a"]),
        ('[project.optional-dependencies]\ndev = ["gizmo[fast]"]\nfast = ["a>1"]', ["a>1"]),
        (
            '[dependency-groups]\ntest = [{include-group = "b"}]\nb = ["torchvision==1"]',
            ["torchvision"],
        ),
        (
            "[dependency-groups]\ntest = [\"a; os_name == 'nt'\", \"b; os_name == 'posix'\"]",
            ["b"],
        ),
        ('[tool.poetry.group.test.dependencies]\na = "^1"', ["a"]),
    ],
)
def test_extras_and_groups(more, wanted):
    assert needed({"pyproject.toml": PROJECT + more}) == (["einops", *wanted, "pytest"], [])


@pytest.mark.parametrize(
    "path",
    [
        "requirements-test.txt",
        "requirements/_tests.txt",
        "tests/requirements.txt",
        "dev_requirements.txt",
    ],
)
def test_requirements_files(path):
    files = {"pyproject.toml": PROJECT, path: "a  # why\r\n", "docs/requirements.txt": "b"}
    assert needed(files)[0] == ["einops", "a", "pytest"]


def test_a_file_can_name_only_packages_of_the_index():
    lines = [
        "--extra-index-url http://127.0.0.1:9", "-f /tmp", "-r ../../etc/passwd", "-r test.txt",
        "-e git+http://127.0.0.1:9/b", "c @ file:///tmp/c.whl", "-e .", "a==1 \\\n --hash=sha256:0",
    ]  # fmt: skip
    wanted, refused = needed({"requirements/test.txt": "\n".join(lines)})
    assert (wanted, refused) == (["a==1", "pytest"], ["-e git+http://127.0.0.1:9/b", "c"])


def test_what_is_named_replaces_what_is_found():
    files = {"requirements-test.txt": "a", "ci/audio.txt": "b"}
    assert needed(files, ["./ci/audio.txt"])[0] == ["b", "pytest"]


@pytest.mark.parametrize("in_git", [True, False])
def test_a_checkout_holds_no_secret_and_nothing_from_outside(tmp_path, in_git):
    folder = tmp_path / "top/project"
    for name in ("a.py", ".env", "venv/pyvenv.cfg", "venv/b.py", "../outside.py"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "inside.py").symlink_to("a.py")
    (folder / "leak.py").symlink_to("../outside.py")
    (folder / "up").symlink_to("..")
    if in_git:
        Repository(folder.parent).commit("Start", {".gitignore": ".env\nvenv"})
    assert list(read_checkout(folder, Cancellation()).files) == ["a.py", "inside.py"]


def test_an_older_project_gets_a_setuptools_with_pkg_resources():
    old, new = date(2023, 12, 1), date(2026, 6, 1)
    assert bounds_of_its_day(old, {"setuptools": "84.0.0"}) == ["setuptools<82"]
    assert bounds_of_its_day(old, {"setuptools": "80.9.0"}) == []
    assert bounds_of_its_day(new, {"setuptools": "84.0.0"}) == []
