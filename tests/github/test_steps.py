"""The steps together, in the cases that need no sandbox."""

import pytest

from tests.comment.samples import BY_VERDICT
from tests.github.job import Job
from tests.github.reports import BODY
from torch_repro.github import runner as handover


@pytest.fixture
def job(github, waits, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_REPRO_HOME", str(tmp_path / "store"))
    github.issue["body"] = BODY
    (tmp_path / "config.yml").write_text(f"indexes: {{pypi: '{github.url}'}}")
    return Job(tmp_path, tmp_path / "config.yml")


def planned(job, github):
    job.on(
        "issue_comment", github.event("created", comment=github.add_comment("reporter", "/repro"))
    )
    assert job.step("plan").exit_code == 0


def test_outputs(github, job):
    planned(job, github)
    handover.save(job.folder / "finding.json", BY_VERDICT["fixed"])
    assert job.step("publish").exit_code == 0
    assert job.outputs == {
        "run": "true",
        "gpu": "false",
        "subject": "torch",
        "verdict": "fixed",
        "range": "2.3.1..2.4.0",
        "gone-range": "2.13.0..2.14.0",
        "finding": str(job.folder / "finding.json"),
        "comment-url": github.comments[1]["html_url"],
    }


def test_a_first_result_is_edited_and_never_replaces_a_whole_one(github, job):
    planned(job, github)
    handover.save(job.folder / "finding.json", BY_VERDICT["reproduced"])
    assert job.step("publish", "--first-result").exit_code == 0
    assert "This is a first result." in github.comments[1]["body"]
    handover.save(job.folder / "finding.json", BY_VERDICT["fixed"])
    for flags in ((), ("--first-result",)):
        assert job.step("publish", *flags).exit_code == 0
        [result] = github.comments[1:]
        assert "first result" not in result["body"]
        assert '"runs":1,' in result["body"]


def test_a_first_result_needs_a_failure_that_was_seen(github, job):
    planned(job, github)
    handover.save(job.folder / "finding.json", BY_VERDICT["not_reproduced"])
    assert (job.step("publish", "--first-result").exit_code, github.posted) == (0, [])


def test_a_command_on_an_issue_without_text_is_answered(github, job):
    github.issue["body"] = None
    assert job.comment(github, "/repro") == [0, 0, 0]
    assert github.posted[0].startswith("**No reproducer:**")
    assert (job.root / "summary").read_text().startswith("**No reproducer:**")


def test_a_broken_config_is_answered(github, job):
    job.config.write_text("github: {alow: [anyone]}")
    assert job.comment(github, "/repro") == [2, 2]
    assert github.posted[0].startswith("The bot itself failed")


@pytest.mark.parametrize("content", [None, '{"verdict": "##[error]"}'])
def test_a_missing_or_invalid_finding_is_answered(github, job, content):
    planned(job, github)
    if content:
        (job.folder / "finding.json").write_text(content)
    result = job.step("publish")
    assert result.exit_code == 1
    assert "finding.json" in result.stdout.splitlines()[-1]
    assert github.posted[0].startswith("The bot itself failed")


def test_an_earlier_finding_is_never_published(github, job):
    handover.save(job.folder / "finding.json", BY_VERDICT["fixed"])
    planned(job, github)
    assert not (job.folder / "finding.json").exists()


def test_a_dry_run_writes_nothing(github, job, caplog):
    job.on(
        "issue_comment", github.event("created", comment=github.add_comment("reporter", "/repro"))
    )
    assert job.step("plan", "--dry-run").exit_code == 0
    handover.save(job.folder / "finding.json", BY_VERDICT["fixed"])
    assert job.step("publish", "--dry-run").exit_code == 0
    assert "would post:\n**Probably fixed:**" in caplog.text
    assert github.writes == []


def test_a_step_says_what_it_lacks(github, job):
    job.on("issues", github.event("opened"))
    assert "::error::this step needs a token" in job.step("plan", GITHUB_TOKEN="").stdout
    assert (
        "::error::GITHUB_EVENT_PATH is not set" in job.step("plan", GITHUB_EVENT_PATH=None).stdout
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda github: github.transfer(), "acme/widgets#7 has moved to acme/gadgets#31"),
        (lambda github: github.issue.update(locked=True), "the issue is locked"),
        (lambda github: setattr(github, "is_deleted", True), "This issue was deleted"),
    ],
)
def test_an_issue_that_is_out_of_reach_after_the_run_fails_no_job(github, job, change, reason):
    planned(job, github)
    handover.save(job.folder / "finding.json", BY_VERDICT["fixed"])
    change(github)
    result = job.step("publish")
    assert (result.exit_code, github.posted, job.outputs["verdict"]) == (0, [], "fixed")
    assert reason in result.stdout


def test_an_unfinished_result_never_replaces_a_whole_one(github, job):
    planned(job, github)
    handover.save(job.folder / "finding.json", BY_VERDICT["fixed"])
    assert job.step("publish").exit_code == 0
    whole = github.comments[1]["body"]
    handover.save(job.folder / "finding.json", BY_VERDICT["reproduced"].changed(unfinished=True))
    assert (job.step("publish").exit_code, github.comments[1]["body"]) == (1, whole)
