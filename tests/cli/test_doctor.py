import os
import re

import pytest

from tests.support.index import PYTHON
from tests.support.machine import torch_repro
from torch_repro.app.doctor import check_machine
from torch_repro.model.config import Config
from torch_repro.sandbox import bubblewrap as cgroups

pytestmark = pytest.mark.sandbox


def states(process):
    return {subject: state for state, subject in re.findall(r"^(\w+) +(\w+)", process.stdout, re.M)}


def test_a_working_machine(tiny_config, docker_backend, bubblewrap_backend):
    process = torch_repro("doctor", "--config", tiny_config())
    found = states(process)
    assert process.returncode == 0
    assert {found[one] for one in ("engine", "image", "indexes")} == {"ok"}
    assert re.search(rf"interpreters +installed: {PYTHON}", process.stdout)
    assert {"GPU", "driver", "disk"} < set(found)
    assert "9 releases up to 2.4.1, 8 nightlies" in process.stdout


def test_all_that_is_lacking_comes_with_advice(tmp_path, tiny_config, index, monkeypatch):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU-1234, Tesla T4, 550.54.15, 7.5'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    monkeypatch.setenv("TORCH_REPRO_HOME", str(tool / "store"))
    process = torch_repro("doctor", "--config", tiny_config(sandbox="docker", indexes=index.config))
    assert process.returncode == 1
    assert process.stderr.endswith("put right: engine, image, indexes, disk\n")
    assert "Builds for CUDA 13 cannot run. Update to 580." in process.stdout
    assert not re.search(r"^(missing|limited).*\n(?! +-> )", process.stdout, re.MULTILINE)


@pytest.mark.usefixtures("bubblewrap_backend")
def test_a_soft_memory_cap_is_named(tiny_settings, tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "ROOT", tmp_path / "no cgroups")
    checks = check_machine(Config(**tiny_settings, sandbox="bubblewrap"))
    memory = next(check for check in checks if check.subject == "memory")
    assert (memory.state, "only soft" in memory.found) == ("limited", True)
