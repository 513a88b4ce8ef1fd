"""The Action's first step, on a runner whose Python is of no use."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.github.act import python_without_pip
from tests.support.index import make_wheel
from tests.support.machine import ROOT

pytestmark = pytest.mark.sandbox


def install(folder, **variables):
    environment = os.environ | {
        "PATH": f"{python_without_pip(folder)}:{os.environ['PATH']}:{sys.base_prefix}/bin",
        "RUNNER_TEMP": str(folder),
        "INPUT_STEP": "plan",
        "INPUT_DRY_RUN": "false",
    }
    command = ["bash", ROOT / "bot/action.sh", "install"]
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True)


def test_it_installs_with_a_uv_of_its_own(tmp_path):
    done = install(tmp_path)
    assert done.returncode == 0, done.stdout
    assert "uv = " in (tmp_path / "torch-repro-venv/pyvenv.cfg").read_text()
    bot = [tmp_path / "torch-repro-venv/bin/python", "-I", "-m", "torch_repro", "--version"]
    assert subprocess.check_output(bot).startswith(b"torch-repro ")


def test_a_uv_that_the_lock_does_not_pin_is_never_run(tmp_path, index):
    tag = f"py3-none-manylinux_2_17_{os.uname().machine}"
    index.add("simple", make_wheel("uv", version("uv"), {}, tag=tag))
    done = install(tmp_path, PIP_INDEX_URL=index.config["pypi"])
    assert (done.returncode, "hash is not in the lock file" in done.stdout) == (1, True)
    assert not (tmp_path / "torch-repro-uv").exists()
