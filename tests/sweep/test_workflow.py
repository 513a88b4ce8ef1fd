"""The commands of the scheduled workflow, in turn, with folders standing in for its artifacts."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.github.server import REPOSITORY, TOKEN
from tests.support.machine import ROOT
from tests.sweep.backlogs import body

WORKFLOW = yaml.safe_load((ROOT / ".github/workflows/sweep.yml").read_text())


def test_the_jobs_that_run_reports_are_given_nothing():
    job = WORKFLOW["jobs"]["shard"]
    assert job.get("permissions", WORKFLOW["permissions"]) == {}
    assert [
        word
        for word in ("secrets", "github.token", "checkout", "actions/cache")
        if word in str(job)
    ] == []
    assert job["cache-mode"] == "none"


@pytest.mark.sandbox
def test_from_plan_to_publish(tmp_path, github, tiny_settings, docker_backend):
    github.issue["body"] = body("torch.bug('2.0.0')")
    (tmp_path / "torch-repro-venv").symlink_to(sys.prefix)
    env = {name: value for name, value in os.environ.items() if name != "GITHUB_TOKEN"} | {
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_PATH": str(tmp_path / "path"),
        "GITHUB_OUTPUT": str(tmp_path / "outputs"),
        "GITHUB_REPOSITORY": REPOSITORY,
    }
    subprocess.run(["bash", ROOT / "bot/action.sh", "expose"], env=env, check=True)
    env["PATH"] = f"{(tmp_path / 'path').read_text().strip()}:{env['PATH']}"

    def run(job, folder, **variables):
        (folder / ".github").mkdir(parents=True, exist_ok=True)
        config = yaml.safe_dump(tiny_settings | {"floor": "2.3"})
        (folder / ".github/torch-repro.yml").write_text(config)
        # The steps for a library have a condition.
        steps = (step for step in WORKFLOW["jobs"][job]["steps"] if "if" not in step)
        for step in (step for step in steps if "run" in step):
            given = {"GITHUB_TOKEN": TOKEN} if "GITHUB_TOKEN" in step.get("env", {}) else {}
            command = ["bash", "-eo", "pipefail", "-c", step["run"]]
            log = subprocess.check_output(command, cwd=folder, env=env | given | variables)
            assert log.startswith(b"::stop-commands::")

    run("plan", tmp_path / "plan")
    assert (tmp_path / "outputs").read_text() == "package=\nany=true\n"
    publish = shutil.copytree(tmp_path / "plan", tmp_path / "publish")
    for index in (1, 2):
        shard = shutil.copytree(tmp_path / "plan", tmp_path / f"shard-{index}")
        run("shard", shard, SHARD=f"{index}/2")
        (publish / "shards" / shard.name).mkdir(parents=True)
        shutil.copy(shard / "sweep/sweep.sqlite", publish / "shards" / shard.name)
    run("publish", publish)
    assert [comment.partition(" ")[0] for comment in github.posted] == ["**Reproduced:**"]
