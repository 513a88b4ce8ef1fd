"""Commands that end before any build is needed."""

import json
import subprocess
import sys

import pytest

from tests.support.machine import COMMAND
from torch_repro.cli.app import main

REPORT = "It raises:\n\n```python\nx = torch.ones(2)\nx.view(3)\n```\n"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["torch-repro", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return cli


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("report.md", REPORT),
        ("windows.txt", "\ufeff" + REPORT.replace("\n", "\r\n")),
        ("script.py", "x = torch.ones(2)\nx.view(3)\n"),
        ("issue.json", json.dumps({"body": REPORT, "number": 1, "comments": 4})),
        ("reply.json", json.dumps({"body": None, "title": "A", "comments": [{"body": REPORT}]})),
    ],
)
def test_extract(cli, tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    code, output, _ = cli("extract", name, "--json", "out.json")
    result = json.loads((tmp_path / "out.json").read_text())
    assert (code, output, len(result["repairs"])) == (0, result["script"], 1)
    assert output.split() == ["import", "torch", "x", "=", "torch.ones(2)", "x.view(3)"]


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (b"", ["report.md"], "empty"),
        (b"\x89PNG\r\n\x1a\n\0", ["report.md"], "binary"),
        (b"", ["absent.md"], "No such file"),
        (b"{", ["report.json"], "not a GitHub issue"),
        (b'{"title": "x"}', ["report.json"], "body"),
        (b"text", ["report.md", "--versions", "2.4,soon"], "--versions: 'soon'"),
        (b"text", ["report.md", "--python", "2"], "--python"),
        (b"text", ["report.md", "--json", "nowhere/out.json"], "no folder nowhere"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(cli, tmp_path, content, arguments, cause):
    for name in ("report.md", "report.json"):
        (tmp_path / name).write_bytes(content)
    code, output, errors = cli("run", *arguments)
    assert (code, output) == (2, "")
    assert cause in errors


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("Please add a new optimiser.", "no_repro"),
        (
            "It fails:\n```python\nimport unheard_of\nunheard_of.go(torch.ones(1))\n```",
            "cannot_run",
        ),
    ],
)
def test_a_finding_without_a_run_exits_0(cli, tmp_path, text, verdict):
    (tmp_path / "report.md").write_text(text)
    code, _, _ = cli("run", "report.md", "--json", "out.json")
    finding = json.loads((tmp_path / "out.json").read_text())
    assert (code, finding["schema"], finding["verdict"], finding["runs"]) == (0, 1, verdict, [])


def test_a_python_file_is_taken_to_fail(cli, tmp_path):
    (tmp_path / "script.py").write_text("import torch\ntorch.ones(2).view(3)\n")
    cli("extract", "script.py", "--json", "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["candidates"][0]["said_to_fail"]


def test_a_disk_that_fills_up_under_the_output_is_named(tmp_path):
    (tmp_path / "a.py").write_text("import torch\ntorch.ones(1)\n")
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*COMMAND, "extract", tmp_path / "a.py"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr.partition(" (")[0]) == (1, "error: the disk is full")
    assert "Exception" not in done.stderr
