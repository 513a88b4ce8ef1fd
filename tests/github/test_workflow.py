"""action.yml and the recommended workflow, as files."""

import re
import shutil
import subprocess

import pytest
import yaml

from tests.github.tools import program
from tests.support.machine import ROOT

WORKFLOW = ROOT / "docs/workflow.yml"
RECOMMENDED = sorted(ROOT.glob("docs/*workflow.yml"))
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


@pytest.fixture
def repository(tmp_path):
    """A repository with the Action, the recommended workflow and the project's own."""
    workflows = tmp_path / ".github/workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    for path in (*RECOMMENDED, *ROOT.glob(".github/workflows/*.yml")):
        shutil.copy(path, workflows)
    return tmp_path


def check(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint(repository):
    # It checks the inputs and outputs only of a local action.
    for path in RECOMMENDED:
        local = path.read_text().replace("OWNER/torch-repro@main", "./")
        (repository / ".github/workflows" / path.name).write_text(local)
    # `concurrency.queue` is newer than actionlint 1.7.12.
    check(program("actionlint"), "-ignore", 'unexpected key "queue"', cwd=repository)


def test_zizmor(repository):
    config = ROOT / "tests/github/zizmor.yml"
    check(program("zizmor"), "--offline", "--config", config, ".", cwd=repository)


def test_shellcheck():
    check(program("shellcheck"), "bot/action.sh", cwd=ROOT)


@pytest.mark.parametrize("name", ["run", "first-run"])
def test_a_job_that_runs_reports_is_given_nothing(name):
    workflow = yaml.safe_load(WORKFLOW.read_text())
    job = workflow["jobs"][name]
    assert job.get("permissions", workflow["permissions"]) == {}
    assert not re.search(r"secrets\.|github\.token|checkout|cache/save", str(job))
    [step] = [step for step in ACTION["runs"]["steps"] if step.get("id") == "run"]
    assert "token" not in str(step).lower()


def test_no_schedule_can_get_the_answers_to_issues_turned_off():
    assert "schedule" not in yaml.safe_load(WORKFLOW.read_text())[True]


def test_every_input_and_output_is_documented():
    page = (ROOT / "docs/action.md").read_text()
    names = [*ACTION["inputs"], *ACTION["outputs"]]
    assert [name for name in names if f"| `{name}` |" not in page] == []


def test_the_action_installs_the_versions_that_are_tested():
    def pins(name):
        return set(re.findall(r"^\S+==\S+", (ROOT / name).read_text(), re.MULTILINE))

    assert set() < pins("requirements-action.lock") <= pins("requirements.lock")


def test_the_readme_links_the_tested_workflow():
    assert "(docs/workflow.yml)" in (ROOT / "README.md").read_text()
