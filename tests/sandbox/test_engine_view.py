"""A job in a container shares the engine's socket with its host, but not its files."""

import subprocess

import pytest

from tests.support.machine import COMMAND

pytestmark = pytest.mark.sandbox


@pytest.mark.parametrize("command", ["run report.py --sandbox docker", "doctor"])
def test_a_store_that_the_engine_cannot_see_is_named_before_any_install(
    tmp_path, tiny_config, docker_backend, bubblewrap_backend, command
):
    (store := tmp_path / "store").mkdir()
    (tmp_path / "report.py").write_text("import torch\ntorch.ones(1)\n")
    apart = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", store]
    apart += ["--setenv", "TORCH_REPRO_HOME", store, "--setenv", "COLUMNS", "500"]
    arguments = [*command.split(), "--config", tiny_config(sandbox="docker")]
    done = subprocess.run(
        [*apart, *COMMAND, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    said = done.stdout + done.stderr
    assert (done.returncode, "installing" in said) == (1, False)
    assert "the Docker engine cannot see the store" in said
