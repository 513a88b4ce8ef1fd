"""Machines and users that the bot cannot serve each get one sentence."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.machine import COMMAND
from tests.support.users import as_ordinary_user, users_folder

PRETENDING = """
import sys, sysconfig
from torch_repro.cli.app import main
# Python and some libraries ask for the system as they load.
sysconfig.get_config_vars()
if sys.argv[1] == "win32":
    sys.modules.update(fcntl=None, termios=None)
else:
    import torch_repro.cli.reports
sys.platform = sys.argv.pop(1)
main()
"""


@pytest.mark.parametrize(
    ("platform", "command", "remedy"),
    [
        ("darwin", "run -", "on macOS install it inside a Linux virtual machine"),
        ("darwin", "doctor", "on macOS install it inside a Linux virtual machine"),
        ("win32", "run -", "on Windows install it inside WSL 2"),
    ],
)
def test_another_system(platform, command, remedy):
    line = [sys.executable, "-c", PRETENDING, platform, *command.split()]
    done = subprocess.run(line, input="import torch", capture_output=True, text=True)
    sentence = f"error: torch-repro runs reports only on Linux, so {remedy}\n"
    assert (done.returncode, done.stderr) == (1, sentence)


@pytest.mark.sandbox
@pytest.mark.usefixtures("bubblewrap_backend")
class TestAnOrdinaryUser:
    @pytest.fixture
    def folder(self):
        with users_folder() as folder:
            yield folder

    @pytest.fixture
    def bot(self, folder, tiny_settings):
        config = folder / "config.yml"
        config.write_text(yaml.safe_dump(tiny_settings | {"sandbox": "bubblewrap"}))

        def bot(*arguments, store=folder / "store"):
            env = os.environ | {"HOME": str(folder), "TORCH_REPRO_HOME": str(store)}
            env["DOCKER_HOST"] = f"unix://{folder}/absent.sock"
            line = [*as_ordinary_user(), *COMMAND, *arguments, "--config", config]
            return subprocess.run(
                line,
                input="import torch\ntorch.ones(1)",
                env=env,
                cwd=folder,
                capture_output=True,
                text=True,
            )

        return bot

    def test_another_users_store(self, bot):
        sentence = "the store /usr belongs to another user (uid 0), so set TORCH_REPRO_HOME to"
        run, doctor = (bot(*line.split(), store=Path("/usr")) for line in ("run -", "doctor"))
        assert (run.returncode, run.stderr.splitlines()[-1][:7]) == (1, "error: ")
        assert sentence in run.stderr
        assert (doctor.returncode, sentence in doctor.stdout) == (1, True)

    def test_a_report_in_a_closed_folder(self, bot, folder):
        (folder / "closed").mkdir(mode=0)
        done = bot("run", "closed/report.md")
        (folder / "closed").rmdir()
        sentence = "error: cannot read closed/report.md: Permission denied\n"
        assert (done.returncode, done.stderr) == (2, sentence)
