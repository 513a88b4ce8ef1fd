"""What users stored with a release opens whole. The release of that commit wrote each folder."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from tests.github.conftest import github, thread, waits
from tests.github.reports import issue_event
from tests.support.machine import torch_repro
from tests.sweep.backlogs import attempts_in
from torch_repro.comment.render import render
from torch_repro.comment.suite import render_suite
from torch_repro.features.triage.earlier_issues import load_failures
from torch_repro.features.workarounds.catalogue import load_folder
from torch_repro.github.events import Skip
from torch_repro.github.markers import state_of
from torch_repro.github.plan import plan
from torch_repro.github.sources import load_finding, load_report
from torch_repro.model.config import Config
from torch_repro.model.suite import SuiteResult
from torch_repro.reading.case_file import case_text
from torch_repro.reading.read import read
from torch_repro.reading.stored import WISH_KEYS
from torch_repro.sweep.database import open_database
from torch_repro.sweep.stored import attempt_in, attempt_text, probe_in, probe_text

__all__ = ["github", "thread", "waits"]

HERE = Path(__file__).parent
ISSUES = HERE / "issues.jsonl"
# The judge once read these. Files that hold them open, and nothing looks at their values.
UNUSED_KEYS = {*WISH_KEYS, "graphs"}
RELEASES = ["7772d9f", "fc3efdd", "e10a721"]
for_each_release = pytest.mark.parametrize(
    "stored", [HERE / name for name in RELEASES], ids=RELEASES
)


def is_within(old, new):
    """The new value may have more keys, at any depth."""
    if isinstance(old, dict):
        kept = old.keys() - UNUSED_KEYS
        return all(key in new and is_within(old[key], new[key]) for key in kept)
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def restore(stored, folder):
    with closing(sqlite3.connect(folder / "sweep.sqlite")) as database:
        database.executescript((stored / "sweep.sql").read_text())
        return [
            database.execute(f"SELECT * FROM {one}").fetchall() for one in ("reports", "attempts")
        ]


@for_each_release
def test_a_finding(stored):
    finding = load_finding(stored / "finding.json")
    assert is_within(
        json.loads((stored / "finding.json").read_text()), finding.model_dump(mode="json")
    )
    assert finding.gone.first_without in render(finding)


@for_each_release
def test_an_issue_that_has_not_changed_is_not_answered_again(stored, github, thread):
    comment, issue = (
        (stored / "comment.md").read_text(),
        json.loads(ISSUES.read_text().splitlines()[0]),
    )
    assert (state_of(comment).verdict, state_of(comment).runs) == ("fixed", 1)
    github.issue |= {"title": issue["title"], "body": issue["body"]}
    github.add_comment("github-actions[bot]", comment)
    decision = plan(issue_event(github), thread, Config())
    assert decision == Skip("the script and the claim are unchanged")


@for_each_release
def test_a_catalogue_entry(stored):
    (entry,) = load_folder(stored / "catalogue")
    written = yaml.safe_load((stored / "catalogue/contiguous/entry.yml").read_text())
    assert is_within(written, entry.about.model_dump(mode="json"))


@for_each_release
def test_a_sweeps_database(stored, tmp_path):
    reports, attempts = restore(stored, tmp_path)
    with open_database(tmp_path) as database:
        for key, *_, record in reports:
            assert is_within(json.loads(record), database.record(key).model_dump(mode="json"))
            assert len(database.history(key)) == 1
    for _, probe, attempt in attempts:
        assert probe_text(probe_in(probe)) == probe
        assert is_within(json.loads(attempt), json.loads(attempt_text(attempt_in(attempt))))


@pytest.mark.sandbox
@pytest.mark.usefixtures("bubblewrap_backend")
@for_each_release
def test_a_sweep_resumes_without_making_an_attempt_again(stored, tmp_path, tiny_config):
    _, attempts = restore(stored, tmp_path)
    flags = (
        "--no-bisect",
        "--versions",
        "2.2.2",
        "--config",
        tiny_config(),
        "--sandbox",
        "bubblewrap",
    )
    process = torch_repro("sweep", ISSUES, "--out", tmp_path, *flags)
    assert process.returncode == 0, process.stderr
    assert [key for key, version in attempts_in(process.stderr) if version == "2.2.2"] == []
    with open_database(tmp_path) as database:
        for key, probe, attempt in attempts:
            assert database.history(key)[probe_in(probe)] == attempt_in(attempt)


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("*/failures.json")), ids=lambda path: path.parent.name
)
def test_a_sweeps_failures(path):
    written, loaded = json.loads(path.read_text())["failures"], load_failures(path.parent)
    assert is_within(written, [one.model_dump(mode="json") for one in loaded])


def test_a_suites_result():
    text = (HERE / "e10a721/suite.json").read_text()
    result = SuiteResult.model_validate_json(text)
    assert is_within(json.loads(text), result.model_dump(mode="json"))
    for test in (*result.failing_on_good, *result.unsteady, *result.not_run_on_bad):
        assert test in render_suite(result)


@pytest.mark.parametrize("path", sorted(HERE.glob("*/case-*.yml")), ids=lambda path: path.name)
def test_a_case_file(path):
    report = load_report(str(path))
    again = case_text(report, read(report, gpu=True))
    assert is_within(yaml.safe_load(path.read_text()), yaml.safe_load(again))
