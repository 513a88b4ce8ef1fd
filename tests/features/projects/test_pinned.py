import subprocess

import pytest
import uv

from tests.support.index import make_wheel, torch_wheel
from torch_repro.builds.tools import Tools
from torch_repro.features.projects.grouping import script_of
from torch_repro.features.projects.pinned import read_pinned
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import BadInputError


def read(path):
    return read_pinned(str(path), Tools(Cancellation()))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_freeze_as_any_shell_saves_it(tmp_path, encoding):
    text = "torch==2.3.0+cu121\r\nnvidia-nccl-cu12==2.20\r\ntorchvision==0.18\r\n-r more.txt\r\n"
    (tmp_path / "old.txt").write_bytes(text.encode(encoding))
    (tmp_path / "more.txt").write_text("torchmetrics==1.0 \\\n  --hash=sha256:ab # why\n")
    found = read(tmp_path / "old.txt")
    assert (found.name, found.torch) == ("old.txt", "2.3.0")
    assert found.lines == ("torchvision==0.18", "torchmetrics==1.0")


def test_lock_files_and_a_venv_that_uv_has_written(tmp_path, index):
    index.add("simple", torch_wheel("2.3.0"))
    index.add("simple", make_wheel("grease", "1.0", {"grease.pth": "import sys; sys.exit(9)"}))
    settings = '[project]\nname = "own"\nversion = "1"\ndependencies = ["torch", "grease"]\n'
    (tmp_path / "pyproject.toml").write_text(settings)
    for step in (["sync"], ["export", "--frozen", "-o", "pylock.toml"]):
        flags = ["-q", "--no-config", "--no-cache", "--default-index", f"{index.url}/simple"]
        subprocess.run([uv.find_uv_bin(), *step, *flags], cwd=tmp_path, check=True)
    (tmp_path / "uv.lock").rename(tmp_path / "old.lock")
    (tmp_path / "pyproject.toml").unlink()
    for name in ("old.lock", "pylock.toml", ".venv"):
        found = read(tmp_path / name)
        assert (found.torch, found.lines) == ("2.3.0", ("grease==1.0",)), name
    assert found.python.startswith("3.")


@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        ("old.txt", "torch>=2\n", "pins no version of torch"),
        ("old.txt", "torch==2.3.0\n-r .env\n", "no list of packages in its folder"),
        ("old.txt", "torch==2.3.0\n-r ../other.txt\n", "no list of packages in its folder"),
        ("uv.lock", "[[package", "cannot read the lock file"),
        ("poetry.lock", '[[package]]\nname = "a"\n', "is no uv.lock"),
        ("pyproject.toml", "[project]\n", "is no uv.lock"),
    ],
)
def test_what_is_no_environment_is_refused(tmp_path, name, text, why):
    (tmp_path / name).write_text(text)
    with pytest.raises(BadInputError, match=why):
        read(tmp_path / name)


def test_a_test_as_a_script_has_only_what_it_needs():
    text = "import gizmo, torch\nN = 2\ndef make(): return torch.ones(N)\n"
    text += "def test_a(): make()\ndef test_b(): gizmo.spin()\n"
    script = script_of("t.py::test_a[x]", text)
    assert script.startswith("import torch\nN = 2\ndef make")
    assert "gizmo" not in script
    assert "__file__ + '::test_a[x]'" in script
