"""A file to write is checked before the work, and is never one that the command reads."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.machine import COMMAND
from torch_repro.cli.app import app
from torch_repro.errors import BadInputError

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
        ("sweep in --out o --json in/b.json", "among the reports"),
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
