"""Builds a project, and runs its command or sets up a process to run its tests."""

from __future__ import annotations

import json
import os
import runpy
import site
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from . import BUILD_FAILURE, PROJECT, SPEC, STREAM, shorten

# Each Python that the command starts is seeded as this one is.
SEEDING = f"import json, {__package__}.hooks as h\nh.prepare(json.load(open({SPEC!r})))\n"
LONGEST_LOG = 100_000
_log: list[str] = []
# How the judged test has ended, as a part of the runner's record.
ending: dict[str, Any] = {}


def enter() -> dict[str, Any]:
    if os.path.exists(BUILD_FAILURE):
        raise RuntimeError(f"the project does not build: {Path(BUILD_FAILURE).read_text()}")
    os.chdir(PROJECT)
    os.environ["PYTEST_PLUGINS"] = f"{__package__}.pytest_plugin"
    os.environ["PATH"] += f":{site.getuserbase()}/bin"
    # As `python -m pytest` does. The first entry is about to become the script's folder.
    sys.path.insert(1, PROJECT)
    return ending


def run(command: list[str], data: list[str]) -> None:
    """Python runs in this process, where its errors keep their frames."""
    enter()
    del os.environ["PYTEST_PLUGINS"]
    for at, place in enumerate(data):
        Path(place).parent.mkdir(parents=True, exist_ok=True)
        os.symlink(f"/opt/data/{at}", place)
    Path(site.getusersitepackages(), "usercustomize.py").write_text(SEEDING)
    launcher = Path(site.getuserbase(), "torchrun")
    launcher.write_text('#!/bin/sh\nexec python -m torch.distributed.run "$@"\n')
    launcher.chmod(0o755)
    os.environ["PATH"] = f"{launcher.parent}:{os.environ['PATH']}"
    program, *rest = command
    if program in ("python", "python3") and rest[:1] == ["-m"] and rest[1:]:
        sys.argv = rest[1:]
        runpy.run_module(rest[1], run_name="__main__", alter_sys=True)
    elif program in ("python", "python3") and rest and rest[0].endswith(".py"):
        sys.argv, sys.path[0] = rest, os.path.dirname(os.path.abspath(rest[0]))
        runpy.run_path(os.path.abspath(rest[0]), run_name="__main__")
    else:
        sys.exit(subprocess.call(command))


def build() -> None:
    """Streams a line of JSON, and then the project and its installation as an archive."""
    os.chdir(PROJECT)
    packages = Path(site.getusersitepackages())
    packages.mkdir(parents=True)
    before = set(Path("/tmp").rglob("*.so"))
    try:
        about = _install(packages)
    except Exception as error:
        output = getattr(getattr(error, "exception", error), "output", None)
        lines = (output or str(error)).strip().splitlines()
        failure = next((one for one in lines if "error: " in one.lower()), lines[-1])
        about = {"failure": shorten(failure.strip(), 400)}
    about["log"] = shorten("".join(_log), LONGEST_LOG)
    if not about.get("name"):
        (packages / "project.pth").write_text(f"{PROJECT}/src\n{PROJECT}\n")
    if about.get("failure") and os.environ.get("MUST_BUILD"):
        Path(BUILD_FAILURE).write_text(about["failure"])
    about["is_compiled"] = bool(set(Path("/tmp").rglob("*.so")) - before)
    with open(STREAM, "ab", buffering=0) as stream:
        stream.write(json.dumps(about).encode() + b"\n")
        subprocess.run(["tar", "-cC", "/tmp", "project", "home"], stdout=stream, check=True)


def _install(packages: Path) -> dict[str, Any]:
    """In editable form, so that compiled parts lie where a flat layout's tests import them."""
    if not (Path("setup.py").exists() or Path("pyproject.toml").exists()):
        return {}
    metadata, parse = import_module("importlib.metadata"), import_module("packaging.requirements")
    builder = import_module("build").ProjectBuilder(".", runner=_run)
    asked = [parse.Requirement(one) for one in builder.get_requires_for_build("editable")]
    lacking = [one for one in asked if not any(metadata.distributions(name=one.name))]
    needs = sorted(str(one) for one in lacking if not one.marker or one.marker.evaluate())
    if needs:
        return {"needs": needs}
    wheel = builder.build("editable", "/tmp/wheel")
    _run([sys.executable, "-m", "installer", f"--prefix={site.getuserbase()}", wheel])
    found = next(iter(metadata.distributions(path=[str(packages)])))
    return {
        "name": found.metadata["Name"],
        "requires": found.requires or [],
        "extras": found.metadata.get_all("Provides-Extra") or [],
    }


def _run(command: list[str], cwd: str | None = None, extra_environ: Any = None) -> None:
    env, both = {**os.environ, **(extra_environ or {})}, subprocess.STDOUT
    done = subprocess.run(
        command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=both, errors="replace"
    )
    _log.append(done.stdout)
    done.check_returncode()
