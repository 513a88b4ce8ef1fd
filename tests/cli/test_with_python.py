"""`--with-python`, on a checkout that is installed in place."""

import os
import subprocess
import sys

import pytest

from tests.support.index import PYTHON, TINY_TORCH
from tests.support.machine import outcomes, run_report, torch_repro

VERSION = "2.5.0a0+git1234abc"
PATCHED = "\nimport ctypes, helper\nctypes.CDLL(__path__[0] + '/lib/libtorch.so')\nbug = print\n"
REPORT = """\
```python
import glob, torch
print(glob.glob("/opt/**/.git", recursive=True))
torch.bug("2.0.0")
```

```
RuntimeError: the frobnicator expected a contiguous tensor
```
"""


def venv_in(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder / f"lib/python{PYTHON}/site-packages"


def source_build(folder, source):
    """Its library needs another, which lies outside both the checkout and the venv."""
    site, torch = venv_in(folder / "venv"), folder / "pytorch/torch"
    for made in (torch / "lib", torch.parent / ".git", folder / "blas"):
        made.mkdir(parents=True)
    (torch / "__init__.py").write_text(source.replace('"dev"', '"a0"'))
    (torch / "version.py").write_text(f"__version__ = {VERSION!r}\ngit_version = 'Unknown'\n")
    (site / "torch.pth").write_text(str(torch.parent))
    (site / "helper.py").touch()
    blas, cc = folder / "blas/libtinyblas.so", ("cc", "-shared", "-fPIC", "-x", "c", "-", "-o")
    subprocess.run([*cc, blas, "-Wl,-soname,libtinyblas.so"], input=b"void gemm(){}", check=True)
    linked = (torch / "lib/libtorch.so", "-x", "none", blas, f"-Wl,-rpath,{blas.parent}")
    subprocess.run([*cc, *linked], input=b"void gemm(); void mm(){gemm();}", check=True)
    return folder / "venv"


@pytest.mark.sandbox
def test_a_patch_gets_its_row_and_leaves_the_verdict_alone(tmp_path, tiny_config, sandbox_name):
    before = source_build(tmp_path / "before", TINY_TORCH)
    after = source_build(tmp_path / "after", TINY_TORCH + PATCHED) / "bin/python"
    flags = ("--config", tiny_config(), "--sandbox", sandbox_name, "--versions", "stable")
    local = ("--with-python", before, "--with-python", after)
    finding, process = run_report(tmp_path, REPORT, *flags, "--no-bisect", *local)
    assert (finding["verdict"], outcomes(finding)) == ("reproduced", {"2.4.1": "same_failure"})
    rows = [(run["torch"], run["outcome"], run["attempts"]) for run in finding["local_runs"]]
    assert rows == [(VERSION, "same_failure", 1), (VERSION, "passes", 3)]
    assert finding["local_runs"][0]["stdout"] == "[]"
    assert f"| `{VERSION}` (local) | {PYTHON} | ✅ passes |" in process.stdout
    assert f"**Local build:** `{VERSION}` in `venv` passes." in process.stdout
    assert str(tmp_path) not in process.stdout


@pytest.mark.sandbox
def test_editable_libraries_are_seen_and_the_rest_of_their_checkouts_is_not(tmp_path, tiny_config):
    venv = source_build(tmp_path, TINY_TORCH)
    site = venv / f"lib/python{PYTHON}/site-packages"
    for name in ("on_path", "hooked"):
        for made in (tmp_path / name / name, tmp_path / name / ".git"):
            made.mkdir(parents=True)
        (tmp_path / name / name / "__init__.py").touch()
    (site / "on_path.pth").write_text(f"{tmp_path / 'on_path'}\n")
    (site / "hook.pth").write_text(f"import sys; sys.path.append({str(tmp_path / 'hooked')!r})\n")
    (site / "hooked-1.2.dist-info").mkdir()
    (site / "hooked-1.2.dist-info/direct_url.json").write_text('{"dir_info": {"editable": true}}')
    report = REPORT.replace("print(", '__import__("on_path"), __import__("hooked")\nprint(')
    flags = ("--config", tiny_config(), "--versions", "stable", "--no-bisect")
    (run,) = run_report(tmp_path, report, *flags, "--with-python", venv)[0]["local_runs"]
    assert (run["outcome"], run["stdout"]) == ("same_failure", "[]")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent", "no working Python: No such file"), ("venv", "has no torch installed")],
)
def test_a_wrong_path_is_named_before_anything_runs(tmp_path, name, cause):
    venv_in(tmp_path / "venv")
    process = torch_repro("run", "-", "--with-python", tmp_path / name, stdin=REPORT)
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
    assert cause in process.stderr


@pytest.mark.sandbox
def test_nothing_of_it_runs_on_the_host(tmp_path, tiny_config, monkeypatch):
    venv, marker = source_build(tmp_path, TINY_TORCH), tmp_path / "ran"
    site = venv / f"lib/python{PYTHON}/site-packages"
    code = f"import os; os.path.isdir({str(tmp_path)!r}) and open({str(marker)!r}, 'w')\n"
    for file in (site / "a.pth", site / "sitecustomize.py", tmp_path / "pytorch/torch/version.py"):
        with file.open("a") as text:
            text.write(code)
    for name in ("python", f"python{PYTHON}"):
        (venv / "bin" / name).unlink()
        (venv / "bin" / name).write_text(f"#!/bin/sh\ntouch {marker}\n")
        (venv / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{venv / 'bin'}:{os.environ['PATH']}")
    flags = ("--config", tiny_config(), "--versions", "stable", "--no-bisect")
    (run,) = run_report(tmp_path, REPORT, *flags, "--with-python", venv)[0]["local_runs"]
    assert (run["torch"], run["outcome"], marker.exists()) == (VERSION, "same_failure", False)


@pytest.mark.sandbox
def test_what_cannot_be_read_is_an_obstacle(tmp_path, tiny_config, docker_backend):
    closed = source_build(tmp_path / "closed", TINY_TORCH)
    (tmp_path / "closed/pytorch/torch").chmod(0o700)
    orphan = source_build(tmp_path / "orphan", TINY_TORCH)
    (orphan / "pyvenv.cfg").write_text("home = /nowhere\n")
    (orphan / "bin/python").unlink()
    (orphan / "bin/python").symlink_to("/nowhere/python")
    flags = (
        "--config",
        tiny_config(),
        "--versions",
        "stable",
        "--no-bisect",
        "--sandbox",
        "docker",
    )
    finding, process = run_report(
        tmp_path, REPORT, *flags, "--with-python", closed, "--with-python", orphan
    )
    assert [run["outcome"] for run in finding["local_runs"]] == ["cannot_run"] * 2
    assert "must be readable by all users" in process.stdout
    assert "its interpreter is no CPython 3" in process.stdout
