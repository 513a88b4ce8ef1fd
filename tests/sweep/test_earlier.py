"""A sweep's results tell a later run which issues had the same failure."""

from datetime import date

import pytest

from tests.comment.samples import BY_VERDICT, finding, run
from tests.github.job import Job
from tests.github.reports import BODY
from tests.support.machine import run_report
from tests.sweep.backlogs import body, issue, write
from torch_repro.cli.app import app
from torch_repro.features.triage.earlier_issues import earlier_issues
from torch_repro.github import runner as handover
from torch_repro.model.config import Config
from torch_repro.sweep.database import open_database
from torch_repro.sweep.outputs import swept_failure, write_outputs
from torch_repro.sweep.post import post_results
from torch_repro.sweep.stored import Record
from torch_repro.util.errors import BadInputError
from torch_repro.util.progress import Messages
from torch_repro.util.values import digest

DAY = date(2024, 8, 1)
OTHER = finding(
    "reproduced", runs=[run("x2.4.0", summary="TypeError: quite another thing is wrong")]
)


def record(number, found=BY_VERDICT["fixed"], **more):
    key = f"acme/widgets#{number}"
    address = f"https://github.com/acme/widgets/issues/{number}"
    return Record(key=key, url=address, finding=found.changed(source=key), **more)


@pytest.mark.parametrize(
    ("source", "created", "named"),
    [
        ("Acme/Widgets#7", DAY, [5]),
        ("saved.json", DAY, [5]),
        ("report.md", None, [5, 7, 9]),
    ],
)
def test_neither_the_report_itself_nor_a_later_one_is_named(source, created, named):
    records = [
        record(9, created=date(2025, 1, 1)),
        record(7, created=DAY, body="its text"),
        record(5, created=date(2023, 1, 1)),
        record(3, OTHER),
    ]
    own = BY_VERDICT["reproduced"].changed(source=source)
    found = earlier_issues(own, created, "its text", map(swept_failure, records))
    assert [one.key for one in found] == [f"acme/widgets#{number}" for number in named]


@pytest.fixture
def results(tmp_path):
    with open_database(tmp_path / "sweep", create=True) as database:
        database.save(record(5, title="@team see #1", state="closed"))
        database.save(record(7, finished=True, body=digest(BODY)))
        write_outputs(database, tmp_path / "sweep")
    return tmp_path / "sweep"


LINE = (
    "- [`acme/widgets#5`](https://redirect.github.com/acme/widgets/issues/5) `@team` see `#1` "
    "(closed, probably fixed)\n"
)


@pytest.mark.parametrize("folder", ["sweep", "no-sweep-yet"])
def test_the_action_names_them_without_notifying_anyone(github, waits, tmp_path, results, folder):
    github.issue["body"] = BODY
    (tmp_path / "config.yml").write_text("")
    job = Job(tmp_path, tmp_path / "config.yml")
    job.on("issues", github.event("opened"))
    job.step("plan")
    handover.save(job.folder / "finding.json", BY_VERDICT["reproduced"])
    assert job.step("publish", "--earlier", str(tmp_path / folder)).exit_code == 0
    assert (LINE in github.posted[0]) == (folder == "sweep")
    assert "issues/7" not in github.posted[0]


def test_a_sweeps_own_post_names_them(github, waits, results):
    github.issue["body"] = BODY
    post_results(results, "acme/widgets", Config(), 10, Messages())
    assert LINE in github.posted[0]


def test_a_folder_without_results_is_named_before_the_work(tmp_path):
    (tmp_path / "a.md").write_text(BODY)
    with pytest.raises(BadInputError, match=r"cannot read .*failures\.json"):
        app(["run", str(tmp_path / "a.md"), "--earlier", str(tmp_path)], standalone_mode=False)


@pytest.mark.sandbox
def test_from_a_sweep_to_a_run(tmp_path, flags, swept):
    quick = (*flags, "--versions", "2.0.0,2.3.0", "--no-bisect")
    issues = [issue(1, "torch.bug('2.1.0')"), issue(2, "torch.ones(1)")]
    first = swept(write(tmp_path / "a.jsonl", issues), *quick)
    assert first.findings[0]["suggested_labels"] == ["module: regression"]
    found, done = run_report(tmp_path, body("torch.bug('2.2.0')"), *quick, "--earlier", first.out)
    assert [one["key"] for one in found["earlier_issues"]] == ["#1"]
    assert "- `#1` Report 1 (open)" in done.stdout
