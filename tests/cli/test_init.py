"""`torch-repro init`, in repositories as libraries lay them out."""

import json
import re
import subprocess
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.github.tools import program
from tests.support.machine import ROOT
from torch_repro.app.config import load_config
from torch_repro.cli.app import app
from torch_repro.util.errors import BadInputError

PROJECT = {"pyproject.toml": '[project]\nname = "Wid_gets"\n'}
WORKFLOW, CONFIG = Path(".github/workflows/torch-repro.yml"), Path(".github/torch-repro.yml")


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(".git").mkdir()

    def init(files, *flags, folder="."):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            app(["init", *flags], standalone_mode=False)

    return init


@pytest.mark.parametrize(
    "files",
    [
        PROJECT,
        {"pyproject.toml": '\ufeff[tool.poetry]\r\nname = "wid-gets"\r\n'},
        {"pyproject.toml": "[tool.ruff]\n", "setup.cfg": "[metadata]\nname = wid.gets\n"},
        {"setup.py": "raise SystemExit('never run')\nsetuptools.setup(name='wid-gets')\n"},
    ],
)
def test_the_package_is_read_and_the_tested_workflows_are_written(init, files, capsys):
    init(files | {"src/wid_gets/__init__.py": "", "tests/__init__.py": ""}, folder="src")
    assert (load_config().package, load_config().packages) == ("wid-gets", {})
    assert {path.name: path.read_text() for path in WORKFLOW.parent.iterdir()} == {
        "torch-repro.yml": (ROOT / "docs/workflow.yml").read_text(),
        "torch-repro-cache.yml": (ROOT / "docs/cache-workflow.yml").read_text(),
    }
    assert "replace OWNER/torch-repro with" in capsys.readouterr().out


def test_another_import_name_is_allowed_and_the_hints_are_valid(init):
    init(PROJECT | {"wg/__init__.py": "", "tests/__init__.py": ""})
    head, _, hints = CONFIG.read_text().partition("# github:")
    CONFIG.write_text(f"{head}github:{hints.replace('# ', '')}")
    assert load_config().packages == {"wg": "wid-gets"}
    assert load_config().github.require_label == "needs reproduction"


def test_torch_itself_is_no_library(init):
    init({}, "--package", "torch")
    assert load_config().package is None


def test_the_action_is_pinned_to_the_commit_that_was_installed(init, monkeypatch):
    origin = {"url": "https://github.com/acme/repro.git", "vcs_info": {"commit_id": "a" * 40}}
    installed = SimpleNamespace(read_text=lambda _: json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda _: installed)
    init(PROJECT)
    assert f"uses: acme/repro/.github/workflows/issues.yml@{'a' * 40}\n" in WORKFLOW.read_text()
    assert "OWNER" not in WORKFLOW.read_text()


def test_a_commit_is_named_even_where_its_repository_is_not_on_github(init, monkeypatch, capsys):
    origin = {"url": "file:///srv/repro", "vcs_info": {"commit_id": "a" * 40}}
    installed = SimpleNamespace(read_text=lambda _: json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda _: installed)
    init(PROJECT)
    assert f"issues.yml@{'a' * 40}\n" in WORKFLOW.read_text()
    assert "with the Action's repository.\n" in capsys.readouterr().out


@pytest.mark.parametrize(("files", "flag"), [(PROJECT, "--only-nightly"), ({}, "--nightly")])
def test_the_nightly_workflow_alone(init, files, flag):
    init(files, flag)
    assert [path.name for path in Path(".github").rglob("*.yml")] == ["torch-repro-nightly.yml"]


def test_what_a_person_changed_is_kept(init, capsys):
    init(PROJECT)
    init({str(CONFIG): "jobs: 1\n"})
    assert "Add the line `package: wid-gets`" in capsys.readouterr().out
    with pytest.raises(BadInputError, match="--force replaces it"):
        init({str(WORKFLOW): "name: mine\n"}, "--sweep")
    assert (WORKFLOW.read_text(), len([*WORKFLOW.parent.iterdir()])) == ("name: mine\n", 2)
    init({}, "--force")
    assert ("jobs:" in WORKFLOW.read_text(), CONFIG.read_text()) == (True, "jobs: 1\n")


@pytest.mark.parametrize(
    ("files", "flags", "cause"),
    [
        ({}, (), "Name it with --package"),
        ({"pyproject.toml": "[project"}, (), "cannot read .*pyproject.toml"),
        ({"pyproject.toml": '[project]\nname = "a\\nb: c"'}, (), "is not the name of a package"),
        (PROJECT, ("--action", "acme/repro"), "OWNER/REPO@REF"),
    ],
)
def test_bad_input_writes_nothing(init, files, flags, cause):
    with pytest.raises(BadInputError, match=cause):
        init(files, *flags)
    assert not Path(".github").exists()


def test_for_enterprise_server(init):
    init(PROJECT, "--sweep", "--nightly", "--enterprise-server", "--action", "acme/repro@v1")
    workflows = [yaml.safe_load(path.read_text()) for path in WORKFLOW.parent.iterdir()]
    jobs = [job for workflow in workflows for job in workflow["jobs"].values()]
    steps = [step for job in jobs for step in job["steps"] if "-artifact@" in step.get("uses", "")]
    assert {step["uses"].partition("@")[2][:7] for step in steps} == {"a8a3f3a", "9bc31d5"}
    assert {name for step in steps for name in step["with"]} == {
        "retention-days",
        "name", "path", "include-hidden-files",
    }  # fmt: skip
    assert all("self-hosted" in job["runs-on"] for job in jobs)
    # Version 3 is too old only for github.com.
    subprocess.run([program("actionlint"), "-ignore", "is too old"], check=True)


def test_force_keeps_the_pins_and_the_spelling_of_the_files(init):
    init(PROJECT, "--full", "--action", "me/fork@v1")
    pinned = WORKFLOW.read_text().replace("me/fork@v1", f"me/fork@{'a' * 40} # v1.2")
    pinned = re.sub("checkout@.*", f"checkout@{'b' * 40}", pinned)
    WORKFLOW.unlink()
    CONFIG.rename(CONFIG.with_suffix(".yaml"))
    init({WORKFLOW.with_suffix(".yaml"): pinned + "# mine\n"}, "--force", "--sweep")
    assert (WORKFLOW.exists(), CONFIG.exists()) == (False, False)
    assert WORKFLOW.with_suffix(".yaml").read_text() == pinned
    assert f"me/fork@{'a' * 40} # v1.2" in WORKFLOW.with_stem("torch-repro-sweep").read_text()
    init({}, "--force", "--action", "me/fork@v2")
    assert "a" * 40 not in WORKFLOW.with_suffix(".yaml").read_text()


def test_force_keeps_the_version_that_a_short_workflow_calls(init):
    init(PROJECT, "--action", "me/fork@v1")
    pinned = WORKFLOW.read_text().replace("@v1", f"@{'a' * 40} # v1.2")
    WORKFLOW.with_stem("torch-repro-cache").unlink()
    init({WORKFLOW: pinned + "# mine\n"}, "--force", "--nightly")
    assert WORKFLOW.read_text() == pinned
    called = f"uses: me/fork/.github/workflows/nightly.yml@{'a' * 40} # v1.2\n"
    assert called in WORKFLOW.with_stem("torch-repro-nightly").read_text()


def test_a_copied_workflow_becomes_short_only_with_a_new_version(init, capsys):
    released = (ROOT / "tests/formats/fc3efdd/workflow.yml").read_text()
    init(PROJECT | {WORKFLOW: released.replace("OWNER/torch-repro@main", "me/fork@v0")}, "--force")
    assert "- uses: me/fork@v0\n" in WORKFLOW.read_text()
    assert "name a new version with --action" in capsys.readouterr().out
    init({}, "--force", "--action", "me/fork@v2")
    assert [*yaml.safe_load(WORKFLOW.read_text())["jobs"]] == ["issues"]


def test_only_results_are_kept_for_longer_than_a_day(init):
    init(PROJECT, "--sweep", "--nightly", "--full")
    jobs = (
        job
        for path in WORKFLOW.parent.iterdir()
        for job in yaml.safe_load(path.read_text())["jobs"].values()
    )
    uploads = [
        one["with"] for job in jobs for one in job["steps"] if "upload-" in one.get("uses", "")
    ]
    assert {one["name"].split("-$")[0] for one in uploads if one.get("retention-days") != 1} == {
        "result",
        "report",
    }
