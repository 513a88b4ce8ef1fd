"""A command in a project from end to end, with tiny builds of torch and of other packages."""

import json

import pytest

import torch_repro as api
from tests.cli.test_suites import written
from tests.support.index import make_wheel, torch_wheel
from tests.support.machine import run_report, torch_repro
from torch_repro.model.config import Indexes

pytestmark = pytest.mark.sandbox

TRAIN = """
import random, sys, time
import grease, helper, torch
print("took", time.time(), sys.argv[1:], open("data/rows.csv").read(), random.random())
open("data/rows.csv", "a").close() if "--write" in sys.argv else open("model.pt", "w").close()
print("loss", helper.loss())
grease.apply()
"""
PROJECT = {
    "train.py": TRAIN,
    "helper.py": "import torch\ndef loss(): return 7 + torch.is_between('2.3.0')\n",
    "data/rows.csv": "1,2",
    "requirements.txt": "torch\ngrease<1.2\n",
    "go.sh": "python train.py --epochs 1\n",
    "test_it.py": "import grease\ndef test_it(): grease.apply()\ndef test_fine(): pass\n",
    "old.txt": "torch==2.1.0\ngrease==1.0\nbolt==1.0\nnut==1.0\nunheard-of-package-0==1\n",
    "torch.txt": "torch==2.4.0\ngrease==1.1\nbolt==2.0\nnut==2.0\n",
    "new.txt": "torch==2.2.0\ngrease==1.4\nbolt==2.0\nnut==2.0\n",
}


@pytest.fixture
def config(index, tiny_config, bubblewrap_backend):
    for name in ("setuptools", "packaging"):
        del index.pages[f"/simple/{name}/"]
    index.other_projects = Indexes().pypi
    for minor in range(1, 5):
        index.add("simple", torch_wheel(f"2.{minor}.0"), f"2025-{minor:02}-01")
    for minor in range(5):
        body = "raise TypeError('too dry to apply')" if minor > 2 else "pass"
        wheel = make_wheel("grease", f"1.{minor}", {"grease.py": f"def apply(): {body}"})
        index.add("simple", wheel, "2024-01-01")
    for version in ("1.0", "2.0"):
        index.add("simple", make_wheel("bolt", version, {}, [f"nut=={version}"]), "2024-01-01")
        index.add("simple", make_wheel("nut", version, {}), "2024-01-01")
    index.pages["/simple/unheard-of-package-0/"] = []
    return tiny_config(
        indexes=index.config | {"nightlies": None},
        sandbox="bubblewrap",
        packages={"grease": "grease"},
    )


@pytest.fixture
def folder(tmp_path):
    return written(tmp_path / "project", PROJECT)


def run(folder, config, good, bad, *rest, verb="run"):
    flags = "--good", good, "--bad", bad, "--config", config, "--json", folder.parent / "out.json"
    done = torch_repro(verb, ".", *flags, *rest, cwd=folder)
    assert done.returncode in (0, 3), done.stderr
    return json.loads((folder.parent / "out.json").read_text()), done.stdout


def culprits(finding):
    return [(one["package"], one["before"], one["after"]) for one in finding["culprits"]]


@pytest.mark.parametrize("command", ["python train.py --epochs 1", "python -m train", "sh go.sh"])
def test_between_two_builds(folder, config, command):
    finding, said = run(folder, config, "2.1", "2.4", "--", *command.split())
    assert culprits(finding) == [("torch", "2.2.0", "2.3.0")]
    assert "- loss 7\n+ loss 8" in said
    assert "pin `torch==2.2.0`" in said
    assert not (folder / "model.pt").exists()


def test_the_package_that_broke_it_is_named_and_bisected(folder, config):
    finding, said = run(folder, config, "old.txt", "new.txt", "--", "python", "train.py")
    assert culprits(finding) == [("grease", "1.2", "1.3")]
    assert said.startswith("**The change comes with grease 1.3**")
    assert "`train.py:7: grease.apply()`" in said
    assert (
        "Not installed from old.txt, as no wheel fits: unheard-of-package-0==1." in finding["notes"]
    )


def test_where_torch_is_the_culprit_its_search_goes_on(folder, config):
    sides = (str(folder / name) for name in ("old.txt", "torch.txt"))
    finding = api.run_command(
        folder, ["python", "train.py"], *sides, config=api.load_config(config)
    )
    assert culprits(finding.model_dump()) == [("torch", "2.2.0", "2.3.0")]
    assert finding.introduced.first_bad == "2.3.0"


def test_data_is_read_only_and_a_good_side_that_fails_comes_first(folder, config, sandbox_name):
    (folder / "data/rows.csv").chmod(0o666)
    flags = "--data", "data", "--sandbox", sandbox_name, "--", "python", "train.py", "--write"
    finding, said = run(folder, config, "2.1", "old.txt", *flags)
    assert said.startswith("**The good side fails too:**")
    assert "Read-only" in finding["project"]["good_failure"]
    assert not finding["culprits"]


def test_a_suite_takes_environments_too(folder, config):
    result, said = run(folder, config, "old.txt", "new.txt", verb="test")
    [breakage] = result["breakages"]
    assert culprits(breakage["finding"]) == [("grease", "1.2", "1.3")]
    assert "broke between old.txt and new.txt" in said
    assert breakage["draft"] is None


def test_a_reports_lists_choose_versions_and_add_no_package(tmp_path, config, index):
    text = "# It fails\n\nBefore:\n```\ntorch==2.1.0\ngrease==1.0\nbolt==1.0\n```\n"
    text += "After:\n```\ntorch==2.2.0\ngrease==1.4\nbolt==2.0\n```\n\n"
    text += "```python\nimport grease\ngrease.apply()\n```\n\n```\nTypeError: too dry to apply\n```"
    finding, done = run_report(tmp_path, text, "--config", config)
    assert culprits(finding) == [("grease", "1.2", "1.3")]
    assert "pin `grease==1.2`" in done.stdout
    assert not [path for path in index.requests if "bolt" in path]


def test_a_script_that_misses_its_neighbour_is_shown_the_form(folder, config):
    done = torch_repro("run", folder / "train.py", "--config", config, "--versions", "2.1")
    assert "run . --good OLD --bad NEW -- python train.py" in done.stdout
    assert "ask a maintainer" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (".", "needs a command"),
        (". -- python train.py", "needs a good side and a bad one"),
        ("train.py -- --epochs 1", "need a folder"),
        (". --good 2.1 --bad 2.2 -- python trian.py", "has no file trian.py"),
        (". --good gone.txt --bad 2.2 -- python train.py", "gone.txt"),
        (". --good 2.1 --bad 2.2 --data gone -- python train.py", "gone is not there"),
    ],
)
def test_a_mistake_is_named_before_any_run(folder, arguments, why):
    done = torch_repro("run", *arguments.split(), cwd=folder)
    assert (done.returncode, why in done.stderr) == (2, True), done.stderr
