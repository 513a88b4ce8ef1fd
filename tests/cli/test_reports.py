"""`extract --case`, `render`, `shell` and the flags for scripts, on tiny builds."""

import os
import pty
import re
import shlex
import subprocess

import pytest

from tests.support.machine import COMMAND, run_report, torch_repro
from torch_repro import __version__

BODY = """```python
import os
import torch
if os.environ.get("SAFE") != "a=b c":
    torch.bug("2.2.0")
```
```
RuntimeError: the frobnicator expected a contiguous tensor
```
"""


@pytest.fixture
def flags(tiny_config, bubblewrap_backend):
    return "--config", tiny_config(sandbox="bubblewrap"), "--versions", "2.2.1", "--no-bisect"


@pytest.fixture
def report(tmp_path):
    (tmp_path / "report.md").write_text(BODY)
    return tmp_path / "report.md"


def test_version():
    assert torch_repro("--version").stdout == f"torch-repro {__version__}\n"


def test_catalogue_show():
    assert "torch.vmap" in torch_repro("catalogue", "show", "vmap-item").stdout
    assert "did you mean vmap-item?" in torch_repro("catalogue", "show", "vmap-items").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "--env", "SAFE"), "not of the form NAME=VALUE"),
        (("run", "--env", "LD_PRELOAD=x"), "LD_PRELOAD: the sandbox keeps this variable"),
        (("run", "--fail-on", "fixed,reproduce"), "did you mean reproduced?"),
        (("extract", "--case", "case.txt"), "must end in .yml"),
        (("render",), "is not a Finding"),
        (("shell", "--version", "2.1,2.2"), "one build"),
    ],
)
def test_bad_arguments(report, arguments, message):
    done = torch_repro(*arguments, report)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


@pytest.mark.sandbox
def test_a_corrected_case_is_what_runs(tmp_path, report, flags):
    case = tmp_path / "case.yml"
    assert torch_repro("extract", report, "--case", case).returncode == 0
    original, _ = run_report(tmp_path, BODY, *flags)
    same, _ = run_report(tmp_path, case.read_text(), *flags, name="case.yml")
    assert same == original | {"source": str(case)}
    corrected = case.read_text().replace('bug("2.2.0")', 'bug("2.3.0")')
    assert (
        run_report(tmp_path, corrected, *flags, name="case.yml")[0]["verdict"] == "not_reproduced"
    )


@pytest.mark.sandbox
def test_the_pasted_command_and_render_give_the_same_comment(tmp_path, flags):
    finding, first = run_report(tmp_path, BODY, *flags, "--env", "SAFE=no $way")
    again, pip = re.findall(r"```sh\n(.*)\n```", first.stdout)
    assert again.endswith(' --env SAFE="$SAFE"')
    pasted = shlex.split(again.replace("$SAFE", "no $way"))[1:]
    assert torch_repro(*pasted, cwd=tmp_path).stdout == first.stdout
    assert pip == "pip install torch==2.2.1 'numpy<2'"
    assert torch_repro("render", tmp_path / "finding.json").stdout == first.stdout
    assert finding["repairs"] == ["set SAFE"]


@pytest.mark.sandbox
def test_env_reaches_the_script_and_fail_on_follows_the_verdict(report, flags):
    failing = ("run", report, *flags, "--fail-on", "Reproduced, changed")
    assert torch_repro(*failing).returncode == 3
    assert torch_repro(*failing, "--env", "SAFE=a=b c").returncode == 0


@pytest.mark.sandbox
def test_remembered_attempts_are_named_and_fresh_uses_none(tmp_path, tiny_config, flags):
    tiny_config(sandbox="bubblewrap", store={"remember_attempts": True})
    body = BODY.replace("import os", f"import os  # {tmp_path}")
    logs = [run_report(tmp_path, body, *flags, *more)[1].stderr for more in ((), (), ["--fresh"])]
    assert ["remembered attempts were used: 1" in log for log in logs] == [False, True, False]


@pytest.mark.sandbox
def test_a_shell_runs_piped_commands_in_the_sandbox(report, tiny_config, sandbox_name, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    commands = 'python repro.py; id -u; echo "[$GITHUB_TOKEN$A]"; touch /x; exit 7\n'
    chosen = ("--version", "2.3", "--env", "A=1", "--config", tiny_config(sandbox=sandbox_name))
    done = torch_repro("shell", report, *chosen, stdin=commands)
    assert (done.returncode, "torch 2.3.0 on Python" in done.stderr) == (7, True)
    assert "contiguous tensor\n65534\n[1]\n" in done.stdout
    assert "Read-only file system" in done.stdout


@pytest.mark.sandbox
def test_a_shell_on_a_terminal_takes_control_keys(report, tiny_config, sandbox_name):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "shell", report, "--config", tiny_config(sandbox=sandbox_name)]

    def answer(prompt, keys):
        seen = b""
        while prompt not in seen:
            seen += os.read(ours, 4096)
        os.write(ours, keys)

    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        answer(b"sandbox$ ", b"python -c 'print(6 * 7); import time; time.sleep(99)'\r")
        answer(b"42", b"\x03")
        answer(b"sandbox$ ", b"exit 5\r")
        assert process.wait(60) == 5
    os.close(ours)
