"""action.yml and the workflows, as files."""

import re
import shutil
import subprocess

import pytest
import yaml

from tests.github.tools import program
from tests.support.machine import ROOT
from torch_repro.github.workflows import PLACES, Form, workflow_text

WORKFLOW = ROOT / "docs/workflow.yml"
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


@pytest.fixture
def repository(tmp_path):
    """A repository with the Action, the project's workflows, and both forms of a user's."""
    workflows = shutil.copytree(ROOT / ".github/workflows", tmp_path / ".github/workflows")
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    for name in PLACES:
        (workflows / f"short-{name}.yml").write_text(workflow_text(name, Form()))
        (workflows / f"full-{name}.yml").write_text(workflow_text(name, Form(is_full=True)))
    return tmp_path


def reusable(name):
    return yaml.safe_load((ROOT / f".github/workflows/{name}.yml").read_text())


def check(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint(repository):
    # It checks the inputs and outputs only of a local action or workflow, and does not know `$/`.
    for path in repository.glob(".github/workflows/*.yml"):
        local = re.sub(
            r"OWNER/torch-repro/?(\S*)@VERSION|\$/\.$", r"./\1", path.read_text(), flags=re.M
        )
        path.write_text(local)
    # `queue` and `cache-mode` are newer than actionlint 1.7.12.
    check(program("actionlint"), "-ignore", 'unexpected key "(queue|cache-mode)"', cwd=repository)


def test_zizmor(repository):
    config = ROOT / "tests/github/zizmor.yml"
    check(program("zizmor"), "--offline", "--config", config, ".", cwd=repository)


def test_shellcheck():
    check(program("shellcheck"), "bot/action.sh", cwd=ROOT)


@pytest.mark.parametrize(
    ("file", "name"),
    [("issues", "run"), ("issues", "first-run"), ("nightly", "test"), ("sweep", "shard")],
)
def test_a_job_that_runs_code_is_given_nothing(file, name):
    job = reusable(file)["jobs"][name]
    assert job["permissions"] == {}
    assert job["cache-mode"] in ("read", "none")
    assert not re.search(r"secrets\.|github\.token|checkout|cache/save", str(job))
    assert [step["with"]["token"] for step in job["steps"] if step.get("uses") == "$/."] == [""]
    [step] = [step for step in ACTION["runs"]["steps"] if step.get("id") == "run"]
    assert "token" not in str(step).lower()


@pytest.mark.parametrize("name", PLACES)
def test_a_short_caller_grants_what_its_jobs_need_and_they_use_their_own_commit(name):
    text, jobs = workflow_text(name, Form()), reusable(name)["jobs"].values()
    [caller] = yaml.safe_load(text)["jobs"].values()
    assert len(text.splitlines()) <= 14
    assert {*caller} == {"uses", "permissions"}
    # Of two levels of one scope, "write" sorts last.
    needed = sorted(scope for job in jobs for scope in job["permissions"].items())
    assert caller["permissions"] == dict(needed)
    used = {step["uses"] for job in jobs for step in job["steps"] if "uses" in step}
    assert {one for one in used if not one.startswith("actions/")} == {"$/."}


def test_no_schedule_can_get_the_answers_to_issues_turned_off():
    assert "schedule" not in yaml.safe_load(WORKFLOW.read_text())[True]


def test_every_input_and_output_is_documented():
    page = (ROOT / "docs/action.md").read_text()
    names = [*ACTION["inputs"], *ACTION["outputs"]]
    names += [key for name in PLACES for key in reusable(name)[True]["workflow_call"]["inputs"]]
    assert [name for name in names if f"| `{name}` |" not in page] == []


def test_the_action_installs_the_versions_that_are_tested():
    def pins(name):
        return set(re.findall(r"^\S+==\S+", (ROOT / name).read_text(), re.MULTILINE))

    assert set() < pins("requirements-action.lock") <= pins("requirements.lock")


def test_the_readme_links_the_tested_workflow():
    assert "(docs/workflow.yml)" in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("form", [Form(is_full=True), Form(enterprise_server=True)])
@pytest.mark.parametrize("name", PLACES)
def test_every_action_is_pinned_to_a_commit(name, form):
    versions = re.findall(r"uses: actions/\S+@(\S+)", workflow_text(name, form))
    assert {len(version) for version in versions} == {40}


def test_two_calls_of_the_nightly_in_one_run_share_no_artifact():
    steps = [step for job in reusable("nightly")["jobs"].values() for step in job["steps"]]
    names = [step["with"]["name"] for step in steps if "-artifact@" in step.get("uses", "")]
    assert [name.endswith(".outputs.call }}") for name in names] == [True] * 4


def test_the_store_is_not_saved_anew_each_day():
    workflow = reusable("cache")
    assert workflow[True]["workflow_call"]["inputs"]["builds"]["default"] == "stable"
    assert "run_id" not in workflow["jobs"]["cache"]["steps"][-1]["with"]["key"]


@pytest.mark.parametrize("name", ["issues", "sweep", "nightly"])
def test_a_caller_shows_how_to_try_it_without_posting(name):
    [job] = yaml.safe_load(workflow_text(name, Form()).replace("# with:", "with:"))["jobs"].values()
    assert job["with"]["dry-run"] is True
