"""Turns layers into the environment that a sandbox mounts."""

import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from torch_repro.builds.bytecode import PREFIX_VARIABLE
from torch_repro.builds.hub_models import HUB
from torch_repro.builds.installed import installed_versions
from torch_repro.builds.installer import library_folders
from torch_repro.builds.local import LocalBuild
from torch_repro.builds.store import SITE, Recipe
from torch_repro.sandbox.backend import HARNESS_PACKAGE, HARNESS_SOURCE
from torch_repro.sandbox.model import Environment

# Precompiling takes as long as it saves on three kernels, and most scripts have one or two.
PRECOMPILE_HEADERS = "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS"
# In import order. A package may need other versions of torch's dependencies than torch came with.
IMPORTED = ("source", "extras", "nvidia", "triton", "torch", "harness")
VARIABLES = {
    "PATH": "/opt/python/bin:/usr/local/cuda/bin:/usr/bin:/bin",
    "HOME": "/tmp/home",
    # Inductor names its cache folder after the user.
    "USER": "nobody",
    "LANG": "C.UTF-8",
    "PYTHONHASHSEED": "0",
    # Output must survive a crash.
    "PYTHONUNBUFFERED": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    # Or a download takes minutes of retries to fail.
    "HF_HUB_OFFLINE": "1",
}


@cache
def harness_recipe() -> Recipe:
    """A layer too, since the sandbox's user may not be able to read the bot's own files."""
    sources = sorted(HARNESS_SOURCE.glob("*.py"))

    def make(layer: Path, _scratch: Path) -> None:
        package = layer / SITE / HARNESS_PACKAGE
        package.mkdir(parents=True)
        for source in sources:
            shutil.copy(source, package)

    return Recipe("harness", {source.name: source.read_text() for source in sources}, make)


def local_environment(
    build: LocalBuild, python: Path, harness: Path, gpus: tuple[str, ...]
) -> Environment:
    paths = {
        "PYTHONPATH": ":".join((*build.import_path, f"/opt/harness/{SITE}")),
        "LD_LIBRARY_PATH": ":".join((*build.library_path, "/opt/python/lib")),
        PRECOMPILE_HEADERS: "0",
    }
    mounts = {"/opt/python": python, "/opt/harness": harness, **build.mounts}
    line = build.cuda.partition(".")[0] if gpus and build.cuda else "cpu"
    return Environment(mounts, _variables(line) | paths, line, gpus)


def environment_of(
    layers: Mapping[str, Path], cuda_line: str = "cpu", gpus: tuple[str, ...] = ()
) -> Environment:
    libraries = (f"/opt/{role}/{folder}" for role, folder in library_folders(layers))
    paths = {
        "PYTHONPATH": ":".join(f"/opt/{role}/{SITE}" for role in IMPORTED if role in layers),
        "LD_LIBRARY_PATH": ":".join(libraries),
    }
    if any(role.startswith(f"{HUB}/") for role in layers):
        paths |= dict.fromkeys(("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), f"/opt/{HUB}")
    if "bytecode" in layers:
        paths[PREFIX_VARIABLE] = "/opt/bytecode"
    if "toolchain" not in layers:
        paths[PRECOMPILE_HEADERS] = "0"
    mounts = {f"/opt/{role}": layer for role, layer in layers.items()}
    return Environment(mounts, _variables(cuda_line) | paths, cuda_line, gpus)


def versions_in(environment: Environment) -> dict[str, str]:
    """The distributions that a script would import there."""
    layers = (environment.mounts.get(f"/opt/{role}") for role in IMPORTED)
    return installed_versions([layer / SITE for layer in layers if layer])


def _variables(cuda_line: str) -> dict[str, str]:
    # triton 2.1 finds the driver by running `ldconfig`.
    more = "" if cuda_line == "cpu" else ":/usr/sbin:/sbin"
    return VARIABLES | {"PATH": VARIABLES["PATH"] + more}
