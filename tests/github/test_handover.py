import pytest

from tests.comment.samples import BY_VERDICT, SCRIPT, finding
from torch_repro.github import runner as handover
from torch_repro.model.finding import Finding
from torch_repro.util.errors import ReproError


def test_a_finding_comes_back_as_it_was(tmp_path):
    handover.save(tmp_path / "finding.json", BY_VERDICT["fixed"])
    assert handover.load(tmp_path / "finding.json", Finding) == BY_VERDICT["fixed"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"\xff", "Invalid JSON"),
        (b"[" * 5_000, "Invalid JSON"),
        (b'{"schema": 2, "verdict": "fixed"}', "schema"),
        (b'{"verdict": "fixed", "issue": 1}', "issue: Extra inputs"),
        (b'{"verdict": "fixed", "gone": {"last_bad": "2.4\\n"}}', "gone.last_bad: String should"),
        (b" " * 10_001, "larger than"),
    ],
    ids=range(6),
)
def test_anything_else_is_refused(tmp_path, monkeypatch, content, said):
    monkeypatch.setattr(handover, "MAX_BYTES", 10_000)
    (tmp_path / "finding.json").write_bytes(content)
    with pytest.raises(ReproError, match=said):
        handover.load(tmp_path / "finding.json", Finding)


def test_a_scripts_files_stay_in_their_folder(tmp_path):
    files = {"pkg/net.py": "", "../out.py": "", str(tmp_path / "absolute.py"): ""}
    handover.save_script(tmp_path / "script", finding("fixed", files=files))
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.py")}
    assert written == {"script/repro.py", "script/pkg/net.py"}
    assert (tmp_path / "script/repro.py").read_text() == SCRIPT
