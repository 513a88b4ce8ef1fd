"""Turns layers into the environment that a sandbox mounts."""

import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from pathlib import Path

from torch_repro.builds.hub_models import HUB
from torch_repro.builds.installer import commit_of, library_folders
from torch_repro.builds.libraries import installed_versions
from torch_repro.builds.store import GB, SITE, Recipe
from torch_repro.model.attempt import Spec
from torch_repro.sandbox.backend import HARNESS_PACKAGE, HARNESS_SOURCE, Environment
from torch_repro.sandbox.harness import INDUCTOR_CACHE, PRECOMPILE_HEADERS
from torch_repro.sandbox.live import LiveSandbox
from torch_repro.util.errors import ObstacleError
from torch_repro.util.progress import Progress

# In import order. A package may need other versions of torch's dependencies than torch came with.
IMPORTED = ("source", "dependencies", "extras", "nvidia", "triton", "torch", "harness")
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

OUT = "/opt/out"
# Our own script: the only one that ever gets a writable mount. Where this build cannot compile,
# the layer stays empty, and runs start cold.
WARM_UP = f"""
import shutil, subprocess, torch
torch.compile(lambda x: (x.sin() * 0.271828).sum())(torch.ones(67))
left_out = shutil.ignore_patterns("locks", "*.lock", "fxgraph", "aotautograd", "dynamo", "*.py")
shutil.copytree({INDUCTOR_CACHE!r}, "{OUT}/cache", ignore=left_out)
subprocess.run(["chmod", "-R", "a+rwX", "{OUT}/cache"], check=True)
"""

Opener = Callable[[Environment], AbstractContextManager[LiveSandbox]]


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
    programs = {"dependencies": f"{SITE}/bin", "extras": f"{SITE}/bin", "nvcc": "home/bin"}
    folders = (f"/opt/{role}/{folder}" for role, folder in programs.items() if role in layers)
    paths["PATH"] = ":".join((_variables(cuda_line)["PATH"], *folders))
    if "nvcc" in layers:
        # Torch's headers include those of cuBLAS and cuSPARSE.
        headers = (
            f"/opt/nvidia/{path.relative_to(layers['nvidia'])}"
            for path in layers["nvidia"].glob(f"{SITE}/nvidia/*/include")
        )
        paths |= {"CUDA_HOME": "/opt/nvcc/home", "CPATH": ":".join(headers)}
    if "toolchain" not in layers:
        paths[PRECOMPILE_HEADERS] = "0"
    mounts = {f"/opt/{role}": layer for role, layer in layers.items()}
    return Environment(mounts, _variables(cuda_line) | paths, cuda_line, gpus)


def versions_in(environment: Environment) -> dict[str, str]:
    """The distributions that a script would import there."""
    layers = (environment.mounts.get(f"/opt/{role}") for role in IMPORTED)
    return installed_versions([layer / SITE for layer in layers if layer])


def commit_in(environment: Environment) -> str | None:
    return commit_of(environment.mounts["/opt/torch"])


def _variables(cuda_line: str) -> dict[str, str]:
    # triton 2.1 finds the driver by running `ldconfig`.
    on_gpu = {"PATH": f"{VARIABLES['PATH']}:/usr/sbin:/sbin", "NCCL_SOCKET_IFNAME": "lo"}
    return VARIABLES | ({} if cuda_line == "cpu" else on_gpu)


def toolchain_recipe(
    torch: Recipe,
    sandbox_identity: str,
    environment: Environment,
    open_sandbox: Opener,
    progress: Progress,
) -> Recipe:
    def make(layer: Path, scratch: Path) -> None:
        out = scratch / "out"
        out.mkdir()
        out.chmod(0o777)
        mounts = {**environment.mounts, OUT: out}
        with (
            progress.task(f"warming the compiler for {torch.label}"),
            open_sandbox(replace(environment, mounts=mounts, writable=OUT)) as sandbox,
        ):
            seen = sandbox.run(Spec(script=WARM_UP, env={PRECOMPILE_HEADERS: "1"}))
        if seen.limit:
            # It may work another time, so no empty layer is kept.
            raise ObstacleError("limit", f"the {seen.limit} limit")
        if seen.exit_code == 0:
            shutil.copytree(out / "cache", layer / "cache")

    # A cached store may move to another CPU, and the checks are about this one.
    features = re.search(r"^(flags|Features).*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    inputs = [torch.name, sandbox_identity, features and features[0], WARM_UP]
    return Recipe(f"toolchain-for-{torch.label}", inputs, make, GB // 2)
