"""The Action in a library's repository."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.github.act import act
from tests.github.job import Job
from tests.github.server import REPOSITORY, TOKEN
from tests.support import library
from tests.support.machine import ROOT, torch_repro
from tests.sweep.libraries import FIXED_ON_MAIN, MAIN
from tests.sweep.test_workflow import WORKFLOW as SWEEP_WORKFLOW
from torch_repro.github import runner as handover
from torch_repro.github.publish import announce
from torch_repro.github.runner import own_history
from torch_repro.model.config import Config
from torch_repro.model.report import Report
from torch_repro.reading.read import read


@pytest.fixture
def job(github, waits, tmp_path):
    github.issue["body"] = library.report("1.1.0")
    (tmp_path / "config.yml").write_text("package: gizmo")
    return Job(tmp_path, tmp_path / "config.yml")


def command(job, github, text):
    job.on("issue_comment", github.event("created", comment=github.add_comment("reporter", text)))
    assert job.step("plan").exit_code == 0


def test_another_version_of_the_library_is_a_reason_to_run_again(github, job):
    for before, runs in (
        (library.report("1.0.0"), "true"),
        (library.report("1.1.0", "Hi"), "false"),
    ):
        job.on("issues", github.event("edited", changes={"body": {"from": before}}))
        job.step("plan")
        assert job.outputs["run"] == runs


def test_commands_speak_of_the_library(github, job):
    command(job, github, "/repro help")
    command(job, github, "/repro good=old")
    assert "these versions of gizmo" in github.posted[0]
    assert "`good` needs a version of gizmo" in github.posted[1]
    command(job, github, "/repro good=v1.0 bad=main torch=2.4")
    options = json.loads((job.folder / "request.json").read_text())["options"]
    assert (options["good"], options["bad"], options["versions"]) == ("1.0", "nightly", ["2.4"])


def test_the_outputs_speak_of_the_library(github, job):
    command(job, github, "/repro")
    handover.save(job.folder / "finding.json", FIXED_ON_MAIN)
    assert job.step("publish").exit_code == 0
    assert [job.outputs[name] for name in ("package", "subject", "range", "gone-range")] == [
        "gizmo", "kornia", "0.6.12..0.7.4", f"0.7.4..{MAIN}",
    ]  # fmt: skip


def test_the_news_speak_of_the_library(github, thread):
    announce(FIXED_ON_MAIN, None, thread, [], Config())
    assert github.posted[0].startswith(
        "**Probably fixed:** the script passes since kornia main (`1a2b3c4`). "
        "The reported failure last showed on kornia 0.7.4."
    )


def test_in_one_job_the_checkout_serves(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    with own_history(tmp_path) as history:
        assert history is None
    library.commit(tmp_path, {"gizmo/__init__.py": library.WORKS})
    with own_history(tmp_path) as history:
        assert history == tmp_path


def test_both_workflows_hand_over_the_same_commits_and_no_token(tmp_path, monkeypatch):
    checkout = tmp_path / "torch-repro-history"
    library.commit(checkout, {"gizmo/__init__.py": library.WORKS})
    for arguments in (("tag", "v1.0.0"), ("config", "http.extraheader", TOKEN)):
        subprocess.run(["git", "-C", checkout, *arguments], check=True)
    (tmp_path / "torch-repro").mkdir()
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.com")
    monkeypatch.setenv("GITHUB_REPOSITORY", REPOSITORY)
    for workflow in (
        yaml.safe_load((ROOT / ".github/workflows/issues.yml").read_text()),
        SWEEP_WORKFLOW,
    ):
        (step,) = (one for one in workflow["jobs"]["plan"]["steps"] if "bundle create" in str(one))
        subprocess.run(step["run"], shell=True, cwd=tmp_path, check=True)
    for folder in (tmp_path / "torch-repro", tmp_path):
        with own_history(folder) as history:
            assert subprocess.check_output(["git", "-C", history, "tag"]) == b"v1.0.0\n"
            settings = (history / "config").read_text()
            assert (TOKEN in settings, f"github.com/{REPOSITORY}" in settings) == (False, True)


@pytest.mark.sandbox
def test_the_workflow_runs_the_repositorys_main(
    github, index, tiny_config, docker_backend, tmp_path
):
    library.fill(index, failing=("1.1.0", "1.2.0"))
    library.commit(tmp_path / "repository", {"gizmo/__init__.py": library.WORKS})
    github.issue["body"] = library.report("1.1.0")
    config = tiny_config(indexes=index.config, package="gizmo")
    # As users of an earlier release have copied it.
    workflow = (ROOT / "tests/formats/fc3efdd/workflow.yml").read_text()
    status, log = act(tmp_path, workflow, config, "issues", github.event("opened"))
    assert status == 0, log
    assert github.posted[0].startswith("**Probably fixed:** the script passes from gizmo main")
    handed = (path for path in (tmp_path / "artifacts").rglob("*") if path.is_file())
    assert [path for path in handed if TOKEN.encode() in path.read_bytes()] == []


@pytest.mark.sandbox
def test_a_regression_on_main_is_found_fixed_and_each_command_runs_as_pasted(
    github, waits, index, tiny_config, bubblewrap_backend, tmp_path, monkeypatch
):
    library.fill(index, failing=())
    checkout = tmp_path / "checkout"
    monkeypatch.setenv("GITHUB_WORKSPACE", str(checkout))
    config = tiny_config(indexes=index.config, package="gizmo", workarounds={"enabled": False})
    library.commit(
        checkout,
        {"gizmo/__init__.py": library.FAILS, ".github/torch-repro.yml": config.read_text()},
    )
    monkeypatch.chdir(checkout)
    github.issue["body"] = library.report("1.2.0")
    job = Job(tmp_path, Path(".github/torch-repro.yml"))

    def answer():
        command(job, github, "/repro")
        steps = job.step("run", "--sandbox", "bubblewrap"), job.step("publish")
        assert [step.exit_code for step in steps] == [0, 0], steps[0].output
        [pasted] = re.findall(r"^torch-repro (.*)", github.posted[0], re.MULTILINE)
        again = torch_repro(*shlex.split(pasted))
        assert again.stdout[:15] == github.posted[0][:15], again.stderr
        return github.posted[0]

    assert answer().startswith("**Reproduced:**")
    library.commit(checkout, {"gizmo/__init__.py": library.WORKS})
    assert answer().startswith("**Probably fixed:** the script passes from gizmo main")


def test_a_version_that_worked_needs_no_name():
    text = library.report("1.6.0") + "\nWorked in 1.5.2."
    reading = read(Report(body=text), gpu=False, extra_packages={"gizmo": "gizmo"})
    assert reading.reporter.worked_with == {"gizmo": "1.5.2"}
