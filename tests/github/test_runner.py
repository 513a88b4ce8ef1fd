import pytest

from torch_repro.github.runner import guarded_log, set_outputs
from torch_repro.util.errors import BadInputError

HOSTILE = "x\n::add-mask::a\r::set-output name=a::b ##[warning]c %0A \x1b[2J"


@pytest.mark.parametrize(("error", "status"), [(BadInputError, 2), (KeyError, 1)])
def test_a_reports_text_is_printed_only_while_commands_are_off(capsys, error, status):
    with pytest.raises(SystemExit) as exit_, guarded_log():
        raise error(HOSTILE)
    assert exit_.value.code == status
    out, err = capsys.readouterr()
    stop, _, resume, annotation = out.splitlines()
    assert resume == f"::{stop.removeprefix('::stop-commands::')}::"
    assert annotation.startswith("::error::")
    assert not any(text in annotation for text in ("##[", "%0A", "\x1b"))
    assert "add-mask" in err


def test_the_word_that_resumes_commands_cannot_be_foreseen(capsys):
    for _ in range(2):
        with guarded_log():
            pass
    assert len(set(capsys.readouterr().out.split())) == 4


def test_a_value_cannot_set_another_output(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "output"))
    set_outputs({"finding": "a\nverdict=fixed\rrun=true"})
    assert (tmp_path / "output").read_text() == "finding=a verdict=fixed run=true\n"
