"""The workflow that runs a library's suite on the nightly, and the one issue that it keeps."""

import json
import re

import pytest

from tests.comment.samples import BY_VERDICT
from tests.github.act import act
from tests.github.server import BOT, REPOSITORY, TOKEN
from tests.support.index import torch_wheel
from tests.support.machine import ROOT
from tests.support.repository import Repository
from torch_repro.cli.app import app
from torch_repro.model.config import Indexes
from torch_repro.model.suite import Breakage, SuiteResult

TESTS = """
import pytest, torch
def test_fine(): torch.ones(1)
def test_bug(): torch.bug("2.5.0.dev20240802")
def test_left_out(): torch.bug("2.5.0.dev20240801")
"""


@pytest.fixture
def publish(github, waits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def publish(*tests, flags=("--title", "Red"), **more):
        broken = [Breakage(tests=tests, finding=BY_VERDICT["reproduced"])] if tests else []
        more.setdefault("passing_on_bad", {"test_a", "test_b", "test_c"} - {*tests})
        result = SuiteResult(project="gizmo", good="2.4.1", bad="2.5.0", breakages=broken, **more)
        (tmp_path / "result.json").write_text(result.model_dump_json())
        app(["action", "suite", "result.json", REPOSITORY, *flags], standalone_mode=False)
        return [issue["state"] for issue in github.others if issue["user"]["login"] == BOT]

    return publish


def test_the_life_of_the_issue(github, publish):
    assert publish() == []
    assert publish("test_a") == ["open"]
    [issue] = github.others
    issue["title"] = "Renamed"
    assert publish("test_a", "test_b") == ["open"]
    assert ("2 tests of gizmo broke" in issue["body"], issue["title"]) == (True, "Renamed")
    assert (publish(), "Nothing in gizmo broke" in issue["body"]) == (["closed"], True)
    assert publish("test_a") == ["open"]

    issue["state"] = "closed"
    assert publish("test_a") == publish() == ["closed"]
    assert publish("test_c") == ["open"]
    assert publish("test_c", flags=("--title", "Other")) == ["open", "open"]
    assert github.comments == []


def test_the_issue_stays_open_until_its_own_tests_pass(github, publish):
    publish("test_a")
    assert publish(failing_on_good=["test_a"], passing_on_bad=[]) == ["open"]
    assert publish("test_b", failing_on_good=["test_a"], passing_on_bad=[]) == ["open"]
    assert publish(not_run_on_good=["test_a"], passing_on_bad=["test_b"]) == ["open"]
    assert publish(failing_on_good=["test_old"]) == ["closed"]
    assert publish(not_run_on_bad=["test_d"]) == ["open"]


def test_an_issue_that_does_not_list_its_tests_is_closed_only_if_none_fails(github, publish):
    publish("test_a")
    [issue] = github.others
    issue["body"] = re.sub(r',"tests".*}', "}", issue["body"])
    assert publish(failing_on_good=["test_old"]) == ["open"]
    assert publish() == ["closed"]


def test_a_call_for_another_build_keeps_another_issue(github, publish):
    publish("test_a", flags=("--title", "Red", "--about", "nightly"))
    assert publish(flags=("--title", "Red", "--about", "rc")) == ["open"]


def test_a_strangers_copy_is_left_alone_and_a_sweep_leaves_out_the_bots(github, publish, tmp_path):
    publish("test_a")
    copy = github.add_issue("stranger", body=github.others.pop()["body"])
    assert publish("test_b") == ["open"]
    assert "test_b" not in copy["body"]
    app(["fetch", REPOSITORY, "--out", "issues.jsonl"], standalone_mode=False)
    assert json.loads((tmp_path / "issues.jsonl").read_text())["number"] == github.issue["number"]


def test_a_dry_run_and_a_stopped_suite_write_nothing(github, publish, capsys):
    publish("test_a", flags=("--title", "Red", "--dry-run"))
    with pytest.raises(SystemExit):
        publish("test_a", unfinished=True)
    assert "stopped before its end" in capsys.readouterr().err
    assert github.writes == []


def test_a_token_whose_issue_would_not_be_found_again(github, publish, capsys):
    github.login = "my-app[bot]"
    with pytest.raises(SystemExit):
        publish("test_a")
    assert "github.bot_login: my-app" in capsys.readouterr().err


@pytest.mark.sandbox
def test_the_workflow(github, index, tiny_config, docker_backend, tmp_path):
    for name in ("setuptools", "packaging"):
        del index.pages[f"/simple/{name}/"]
    index.other_projects = Indexes().pypi
    index.add("simple", torch_wheel("2.4.1"), "2024-07-01")
    index.add("whl/cpu", torch_wheel("2.4.1+cpu"))
    for day in ("01", "02"):
        index.add("whl/nightly/cpu", torch_wheel(f"2.5.0.dev202408{day}+cpu"))
    config = tiny_config(indexes=index.config, workarounds={"enabled": False})
    files = {"tests/test_all.py": TESTS, ".github/torch-repro.yml": config.read_text()}
    Repository(tmp_path / "repository").commit("Start", files)
    workflow = (ROOT / "docs/nightly-workflow.yml").read_text()
    workflow += """    with: { pytest-arguments: "-k 'not left_out'" }\n"""

    named = ("--env", f"GITHUB_REPOSITORY={REPOSITORY}")
    status, log = act(tmp_path, workflow, config, "schedule", {}, *named)
    assert status == 0, log
    [issue] = github.others
    assert issue["title"] == "Tests fail on the torch nightly"
    assert issue["body"].startswith("**1 test of project broke between torch 2.4.1 and 2.5.0.dev")
    assert "in 2.5.0.dev20240802; last good 2.5.0.dev20240801" in issue["body"]
    handed = (path for path in (tmp_path / "artifacts").rglob("*") if path.is_file())
    assert [path for path in handed if TOKEN.encode() in path.read_bytes()] == []
