"""A file to write is checked before the work, and is never one that the command reads."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.machine import COMMAND, torch_repro
from torch_repro.cli.app import app
from torch_repro.util.errors import BadInputError

ISSUE = json.dumps({"number": 1, "body": "```python\nimport torch\ntorch.ones(1)\n```"})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run a.json --json a.json", "that file itself"),
        ("minimize a.json --json in/../a.json", "that file itself"),
        ("run a.json#1 --json a.json", "that file itself"),
        ("run a.json --json link.json", "that file itself"),
        ("run a.json --config c.yml --json c.yml", "that file itself"),
        ("extract a.json --json a.json", "that file itself"),
        ("extract a.json --json x.yml --case x.yml", "that file itself"),
        ("extract a.json --config c.yml --case c.yml", "that file itself"),
        ("sweep a.json --out o --json a.json", "that file itself"),
        ("sweep a.json --out in --json in/sweep.sqlite", "that file itself"),
        ("sweep in/findings.json --out in", "that file itself"),
        ("sweep in --out o --json in/c.json", "among the reports"),
        ("extract a.json --json c.yml", "torch-repro did not write it"),
        ("run a.json --json in/b.json", "torch-repro did not write it"),
        ("run a.json --json /proc/finding.json", "cannot write /proc/finding.json"),
        (f"run a.json --json {'x' * 300}", "name too long"),
    ],
)
def test_it_is_refused_at_once(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    files = {"a.json": ISSUE, "in/b.json": ISSUE, "in/findings.json": ISSUE, "c.yml": "jobs: 1"}
    for name, text in files.items():
        Path(name).write_text(text)
    Path("link.json").symlink_to("a.json")
    with pytest.raises(BadInputError, match=cause):
        app(arguments.split(), standalone_mode=False)
    assert {name: Path(name).read_text() for name in files} == files


def test_the_file_on_standard_input_is_an_input(tmp_path):
    path = tmp_path / "a.json"
    path.write_text(ISSUE)
    with path.open() as file:
        done = subprocess.run([*COMMAND, "extract", "-", "--json", path], stdin=file)
    assert (done.returncode, path.read_text()) == (2, ISSUE)


@pytest.mark.parametrize(
    ("arguments", "file"),
    [
        ("extract a.json --case case.yml", "case.yml"),
        ("sweep a.json --out .", "index.html"),
        ("sweep a.json --out .", "findings.csv"),
        ("sweep a/b --out .", "issues.jsonl"),
        ("merge a --out .", "failures.json"),
        ("fetch a/b --out mine.jsonl", "mine.jsonl"),
    ],
)
def test_a_file_of_the_users_own_is_kept(tmp_path, monkeypatch, arguments, file):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GITHUB_API_URL", "http://127.0.0.1:9")
    Path("a.json").write_text(ISSUE)
    Path(file).write_text(ISSUE)
    with pytest.raises(BadInputError, match=f"{file} is there already.*--force"):
        app(arguments.split(), standalone_mode=False)
    assert (Path(file).read_text(), Path("sweep.sqlite").exists()) == (ISSUE, False)


def test_a_case_is_replaced_on_request_and_knows_the_package(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.md").write_text("```python\nimport gizmo\ngizmo.spin()\n```\n\nGizmo version: 1.2.0\n")
    Path("case.yml").write_text("mine")
    for force in (["--force"], []):
        app(
            ["extract", "a.md", "--case", "case.yml", "--package", "gizmo", *force],
            standalone_mode=False,
        )
        assert "gizmo: 1.2.0" in Path("case.yml").read_text()


@pytest.mark.sandbox
def test_a_sweep_resumes_in_its_folder_and_merge_keeps_reports_of_one_name(tmp_path, tiny_config):
    def sweep(name, text, *flags):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "bug.md").write_text(text)
        out = ("--out", tmp_path / f"{name}-out", "--config", tiny_config())
        assert torch_repro("sweep", tmp_path / name, *out, *flags).returncode == 0

    def merged():
        folders = (tmp_path / "a-out", tmp_path / "b-out")
        assert torch_repro("merge", *folders, "--out", tmp_path / "all").returncode == 0
        findings = json.loads((tmp_path / "all/findings.json").read_text())
        return sorted(Path(one["source"]).parent.name for one in findings)

    (tmp_path / "a-out").mkdir()
    (tmp_path / "a-out/index.html").write_text("mine")
    sweep("a", "It is slow.", "--force")
    sweep("b", "It is wrong.")
    assert merged() == ["a", "b"]
    sweep("b", "It is wrong, and was edited.")
    assert merged() == ["a", "b"]


def test_a_file_of_its_own_is_replaced_and_keeps_its_mode(tmp_path):
    report, out = tmp_path / "a.json", tmp_path / "out.json"
    report.write_text(ISSUE)
    out.touch(0o600)
    statuses = [torch_repro("extract", report, "--json", out).returncode for _ in range(2)]
    assert (statuses, out.stat().st_mode & 0o777) == ([0, 0], 0o600)


def test_a_sweep_into_its_own_folder_reads_none_of_its_results(tmp_path):
    (tmp_path / "a.md").write_text("No script.")
    said = [torch_repro("sweep", tmp_path, "--out", tmp_path).stdout for _ in range(2)]
    assert [one.split(":")[0] for one in said] == ["1 reports"] * 2


def test_in_a_job_no_text_is_a_workflow_command(tmp_path):
    (tmp_path / "a.py").write_text('import torch\nprint("""\n  ::error::x ##[error]y""")')
    done = torch_repro("extract", tmp_path / "a.py", env=os.environ | {"GITHUB_ACTIONS": "true"})
    assert ": :error::x # #[error]y" in done.stdout
