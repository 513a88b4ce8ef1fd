"""Builds a project, and sets up a process to run its tests."""

from __future__ import annotations

import json
import os
import site
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from . import BUILD_FAILURE, PROJECT, STREAM, shorten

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
    subprocess.run(
        command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=both, errors="replace", check=True
    )
