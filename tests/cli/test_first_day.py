"""The path that a user's first run takes, with every service on loopback."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.index import PYTHON
from tests.support.machine import COMMAND
from tests.support.real_wheels import RealWheel, serve_python
from tests.support.users import as_ordinary_user, users_folder
from torch_repro.model.config import Indexes

pytestmark = pytest.mark.torch

DAYS = ("20261220", "20261221")
GOOD, BAD = (f"2.17.0.dev{day}" for day in DAYS)
REPORT = f"""\
```python
from importlib.metadata import version

import torch
import torchvision

kept = torchvision.ops.nms(torch.tensor([[0.0, 0, 1, 1]]), torch.ones(1), 0.5)
kept.view(2 if version("torch").startswith("{BAD}") else 1)
```

```
RuntimeError: shape '[2]' is invalid for input of size 1
```

PyTorch version: 2.16.0
"""


def test_a_report_with_torchvision_is_bisected_to_two_nightlies(index, tmp_path, docker_backend):
    torch, vision = (
        RealWheel("torch", "2.16.0", tmp_path),
        RealWheel("torchvision", "0.29.1", tmp_path),
    )
    torch.add(index, "whl/cpu", "2.16.0+cpu")
    vision.add(index, "whl/cpu", "0.29.1+cpu")
    for day in DAYS:
        torch.add(index, "whl/nightly/cpu", f"2.17.0.dev{day}+cpu")
        vision.add(index, "whl/nightly/cpu", f"0.30.0.dev{day}+cpu")
    # PyPI offers its own torchvision, which uv would prefer to a nightly, but no other torch.
    index.pages = {path: page for path, page in index.pages.items() if path.startswith("/whl/")}
    index.pages["/simple/torch/"], index.other_projects = [], Indexes().pypi
    engine = Path(os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://"))
    with users_folder() as home:
        config = {"indexes": index.config, "images": {"base": "torch-repro-base:local"}}
        config |= {"commits": {"enabled": False}, "workarounds": {"enabled": False}}
        (home / "config.yml").write_text(yaml.safe_dump(config))
        env = {name: text for name, text in os.environ.items() if "TORCH_REPRO" not in name}
        env |= {"HOME": str(home), "XDG_CACHE_HOME": str(home), "UV_PYTHON_DOWNLOADS": "manual"}
        env["UV_PYTHON_DOWNLOADS_JSON_URL"] = serve_python(index, tmp_path / "python")
        flags = ("--config", "config.yml", "--json", "finding.json", "--sandbox", "docker")
        command = [*as_ordinary_user([engine.stat().st_gid]), *COMMAND, "run", "-", *flags]
        done = subprocess.run(
            [*command, "--python", PYTHON],
            input=REPORT,
            env=env,
            cwd=home,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        finding = json.loads((home / "finding.json").read_text())
    assert finding["introduced"] == {"last_good": GOOD, "first_bad": BAD}, done.stdout
    visions = [run["libraries"]["torchvision"].removesuffix("+cpu") for run in finding["runs"]]
    assert visions == ["0.29.1", *(f"0.30.0.dev{day}" for day in DAYS)]
    assert "/python.tar.gz" in index.requests
    assert "cannot download Python" not in done.stderr
