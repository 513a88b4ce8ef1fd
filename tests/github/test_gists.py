import pytest

from tests.github.server import Fault
from torch_repro.github.gists import MAX_ANSWER_BYTES, MAX_FILE_CHARACTERS, with_gists
from torch_repro.model.report import Attachment, Report

GIST = "0123456789abcdef0123456789abcdef"
URL = f"https://gist.github.com/someone/{GIST}"
REPORT = Report(body=f"The code is at {URL}")


@pytest.fixture
def files(github, monkeypatch):
    monkeypatch.delenv("TORCH_REPRO_MIRROR_ONLY")
    github.gists[GIST] = {"html_url": URL, "files": {"bug.py": {"content": "import torch"}}}
    return github.gists[GIST]["files"]


def test_whole_files_of_a_modest_size_are_attached(files):
    files["cut.py"] = {"content": "import", "truncated": True}
    files["data.csv"] = {"content": "0" * (MAX_FILE_CHARACTERS + 1)}
    assert with_gists(REPORT).attachments == (
        Attachment(name="bug.py", text="import torch", url=URL),
    )


def test_a_huge_gist_is_left_out(files, caplog):
    files["data.csv"] = {"content": "0" * MAX_ANSWER_BYTES}
    assert with_gists(REPORT) == REPORT
    assert "larger than" in caplog.text


@pytest.mark.parametrize("status", [404, 500, 200, None])
def test_a_failure_is_not_fatal(github, files, status):
    github.faults.append(Fault("GET", GIST, status))
    assert with_gists(REPORT) == REPORT


def test_a_closed_network_fetches_none(github):
    assert with_gists(REPORT) == REPORT
    assert github.requests == []
