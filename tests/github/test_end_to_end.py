"""Events in, comments out: real PyGithub, real containers, and tiny builds of torch."""

import json

import pytest

from tests.github.act import act
from tests.github.job import Job
from tests.github.server import TOKEN, Fault
from tests.support.index import tiny_patch
from tests.support.machine import ROOT, torch_repro

pytestmark = pytest.mark.sandbox

BODY = """\
It raises since I upgraded.

```python
import os
import torch
print("::error::forged ##[warning]forged @someone", dict(os.environ))
torch.bug("2.2.0", "2.4.0")
```

```
RuntimeError: the frobnicator expected a contiguous tensor
```

PyTorch version: 2.3.0
"""
FIXED = (
    "**Probably fixed:** the script passes from 2.4.0; same failure on 2.2.0 to 2.3.0; "
    "last good 2.1.0."
)
ONE_STEP = """
on: issue_comment
jobs:
  all:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/torch-repro@main
        env: { DOCKER_HOST: "unix://%s" }
"""


@pytest.fixture
def config(github, tiny_config, docker_backend):
    github.issue["body"] = BODY
    return tiny_config(github={"labels": {"fixed": "gone", "reproduced": "live"}})


def test_the_life_of_an_issue(github, config, tmp_path):
    job = Job(tmp_path, config)
    github.faults.append(Fault("POST", "/comments", 502, after_effect=True))
    assert job.all_steps("issues", github.event("opened")) == [0, 0, 0]
    [first] = github.posted
    assert first.startswith(FIXED)
    assert "in Docker" in first
    assert github.issue["labels"] == [{"name": "gone"}]
    assert (job.outputs["range"], job.outputs["gone-range"]) == ("2.1.0..2.2.0", "2.3.0..2.4.0")
    assert "torch.bug" in (job.folder / "script/repro.py").read_text()

    assert job.comment(github, "/repro versions=2.3 bisect=no") == [0, 0, 0]
    [second] = github.posted
    assert second.startswith(FIXED)
    assert "the script shows the failure on 2.3.0" in second
    assert github.issue["labels"] == [{"name": "gone"}]
    assert github.reactions_on(github.comments[1]) == ["eyes", "rocket"]

    assert job.comment(github, "/repro", sender="stranger") == [0]
    assert job.comment(github, "/repro versions=9.9") == [0, 2, 0]
    result, refusal, mistake = github.posted
    assert result == second
    assert "the issue's author and people with triage access" in refusal
    assert mistake.startswith("Nothing was run: no index lists torch 9.9.")


def test_the_command_line_reads_an_issue_and_posts_nothing(github, config):
    done = torch_repro("run", "acme/widgets#7", "--config", config)
    assert done.stdout.startswith(FIXED), done.stderr
    assert github.writes == []


def test_the_recommended_workflow(github, config, tmp_path):
    workflow = (ROOT / "docs/workflow.yml").read_text()
    early = ("--var", "TORCH_REPRO_FIRST_RESULT=true")
    status, log = act(tmp_path, workflow, config, "issues", github.event("opened"), *early)
    assert (status, "The first result is at" in log) == (0, True), log
    [comment] = github.posted
    assert comment.startswith(FIXED)
    result = tmp_path / "artifacts/result"
    assert json.loads((result / "finding.json").read_text())["verdict"] == "fixed"
    logs = "".join(path.read_text() for path in result.glob("logs/*"))
    assert "::error::forged" in logs
    assert TOKEN not in logs


def test_one_step_without_docker_fails_clearly_and_answers(github, config, tmp_path):
    event = github.event("created", comment=github.add_comment("reporter", "/repro"))
    status, log = act(
        tmp_path, ONE_STEP % (tmp_path / "none"), config, "issue_comment", event, with_pip=True
    )
    assert status != 0
    assert "Docker" in next(line for line in log.splitlines() if "::error::" in line)
    [answer] = github.posted
    assert answer.startswith("The bot itself failed")
    assert github.reactions_on(github.comments[0]) == ["eyes", "confused"]


def test_a_pull_request_is_fetched_with_the_token_and_run_without(github, config, tmp_path):
    head = github.add_pull(12, tiny_patch("if is_between(first, fixed):", "if False:"))
    job = Job(tmp_path, config)
    assert job.comment(github, "/repro patch=#12 bisect=no") == [0, 0, 0]
    [comment] = github.posted
    assert "**The patch fixes it:** on 2.3.0" in comment
    assert head[:7] in comment
    pulls = [token for _, path, token in github.requests if "/pulls/" in path]
    assert pulls == [f"token {TOKEN}"] * 3


@pytest.mark.parametrize(
    ("patch", "why"),
    [
        ("#13", "has no pull request `acme/widgets#13`"),
        ("acme/secrets#12", "has no pull request `acme/secrets#12`"),
        ("config.yml", "needs a pull request"),
        ("http://127.0.0.1:9/fix.diff", "needs a pull request"),
    ],
)
def test_a_comment_can_name_only_a_pull_request_that_all_may_read(
    github, config, tmp_path, patch, why
):
    github.add_pull(12, "secret", "acme/secrets", private=True)
    assert Job(tmp_path, config).comment(github, f"/repro patch={patch}") == [0]
    [answer] = github.posted
    assert why in answer
