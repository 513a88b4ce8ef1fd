"""Runs a workflow on this machine with `act`, with nothing fetched from GitHub."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.github.server import TOKEN
from tests.github.tools import program
from tests.support.machine import ROOT


def offline(workflow, repository, artifacts):
    """The workflow with this checkout as the Action, and `cp` in place of GitHub's own actions."""
    workflow["on"] = workflow.pop(True)  # YAML reads a bare `on` as true.
    workflow.pop("concurrency", None)  # act has no queue.
    for job in workflow["jobs"].values():
        if "uses" in job:
            job["uses"] = _called(job["uses"], repository, artifacts)
            continue
        job.pop("cache-mode", None)
        steps = (_local(step, repository, artifacts) for step in job["steps"])
        job["steps"] = [{"run": f"ln -s '{ROOT}' action"}, *steps]
    return workflow


def _called(name, repository, artifacts):
    """act finds a reusable workflow without GitHub only in the caller's own repository."""
    path = name.removeprefix("OWNER/torch-repro/").partition("@")[0]
    called = offline(yaml.safe_load((ROOT / path).read_text()), repository, artifacts)
    (repository / path).parent.mkdir(exist_ok=True)
    (repository / path).write_text(yaml.safe_dump(called))
    return f"./{path}"


def _local(step, repository, artifacts):
    action, inputs = step.get("uses", "").partition("@")[0], step.get("with", {})
    if not action:
        return step
    if action in ("OWNER/torch-repro", "$/."):
        return {**step, "uses": "./action"}
    path, artifact = inputs.get("path"), artifacts / inputs.get("name", "")
    command = {
        # With a token left in it, as a checkout has unless it is told otherwise.
        "actions/checkout": f"git clone -c 'http.extraheader={TOKEN}' '{repository}' '{path}'"
        if path
        else f"cp -r '{repository}/.github' .",
        "actions/upload-artifact": f"mkdir '{artifact}' && if [ -d '{path}' ]; "
        f"then cp -rT '{path}' '{artifact}'; else cp '{path}' '{artifact}'; fi",
        "actions/download-artifact": f"cp -rT '{artifact}' '{path}'",
        "actions/cache/restore": "true",
        "actions/cache/save": "true",
    }[action]
    return {**{key: step[key] for key in step.keys() - {"uses", "with"}}, "run": command}


def python_without_pip(folder):
    """A folder whose `python3` lacks `ensurepip`, as Ubuntu's does without python3-venv."""
    python = folder / "bin/python3"
    python.parent.mkdir(exist_ok=True)
    python.write_text(f'#!/bin/bash\n[[ $* != *ensurepip* ]] && exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    return python.parent


def act(folder, workflow, config, name, event, *flags, with_pip=False):
    """Gives act's exit status and log. Artifacts appear in `folder / "artifacts"`."""
    repository, artifacts = folder / "repository", folder / "artifacts"
    (repository / ".github").mkdir(parents=True, exist_ok=True)
    shutil.copy(config, repository / ".github/torch-repro.yml")
    shutil.rmtree(artifacts, ignore_errors=True)
    artifacts.mkdir()
    (folder / "workflow.yml").write_text(
        yaml.safe_dump(offline(yaml.safe_load(workflow), repository, artifacts))
    )
    (folder / "event.json").write_text(json.dumps(event))

    environment = {key: value for key, value in os.environ.items() if not key.startswith("GITHUB_")}
    # The Action takes the first `python3`, and without pip it installs with uv, which is quicker.
    python = Path(sys.executable).parent
    if not with_pip:
        python = f"{python_without_pip(folder)}:{sys.base_prefix}/bin"
    environment |= {"ACT_DISABLE_VERSION_CHECK": "1", "PATH": f"{python}:{os.environ['PATH']}"}
    command = [
        *(program("act"), name, "--action-offline-mode", "--no-cache-server", *flags),
        *("--platform", "ubuntu-24.04=-self-hosted", "--action-cache-path", folder / "jobs"),
        *("--workflows", folder / "workflow.yml", "--eventpath", folder / "event.json"),
        *("--secret", f"GITHUB_TOKEN={TOKEN}"),
        *("--env", f"GITHUB_API_URL={os.environ['GITHUB_API_URL']}"),
    ]
    done = subprocess.run(command, cwd=repository, env=environment, capture_output=True, text=True)
    # act remarks at every step that the folder is no git repository.
    lines = (done.stdout + done.stderr).splitlines()
    return done.returncode, "\n".join(line for line in lines if " git re" not in line)
