"""Finds the host's GPUs, and chooses the CUDA variant of a build that suits them."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from packaging.version import Version

from torch_repro.builds.listing import TorchWheels
from torch_repro.model.axis import line_of
from torch_repro.model.config import PYPI
from torch_repro.util.files import environment_data


@dataclass(frozen=True)
class Gpu:
    uuid: str
    name: str
    driver: Version
    # None where the driver does not tell. A build without kernels for it says so when it runs.
    capability: Version | None = None


def find_gpus() -> list[Gpu]:
    if not shutil.which("nvidia-smi"):
        return []
    # Driver 470 rejects the whole query if it names the last field.
    rows = _query("uuid,name,driver_version,compute_cap") or _query("uuid,name,driver_version")
    try:
        found = [Gpu(uuid, name, *map(Version, numbers)) for uuid, name, *numbers in rows]
    except ValueError:
        return []
    return visible(found, os.environ.get("CUDA_VISIBLE_DEVICES"))


def visible(gpus: Sequence[Gpu], named: str | None) -> list[Gpu]:
    """As CUDA reads its variable: numbers or starts of UUIDs, up to the first that fits none."""
    kept: list[Gpu] = []
    for name in map(str.strip, (named or "").split(",")):
        fitting = [
            gpu
            for at, gpu in enumerate(gpus)
            if name == str(at) or (name.startswith("GPU-") and gpu.uuid.startswith(name))
        ]
        if len(fitting) != 1 or fitting[0] in kept:
            break
        kept += fitting
    return list(gpus) if named is None else kept


def _query(fields: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True)
    except subprocess.SubprocessError:
        return []
    return [line.split(", ") for line in listing.stdout.splitlines() if ", " in line]


@cache
def _cuda_data() -> Any:
    return environment_data("cuda")


def cuda_variants() -> list[str]:
    return list(_cuda_data()["variants"])


def cuda_version(build: TorchWheels) -> Version:
    return Version(_variant_data(build)["cuda"])


def unfit_reason(build: TorchWheels, gpu: Gpu) -> str | None:
    cuda = cuda_version(build)
    driver = _cuda_data()["lines"][str(cuda.major)]["driver"]
    if gpu.driver < Version(driver):
        return f"NVIDIA driver {driver} or newer, for CUDA {cuda} (found {gpu.driver})"
    variant = _variant_data(build)
    oldest, too_new = map(Version, variant["capabilities"])
    if "oldest_by_torch" in variant:
        oldest = Version(_value_for_line(variant["oldest_by_torch"], build))
    if gpu.capability and not oldest <= gpu.capability < too_new:
        return f"a GPU that CUDA {cuda} builds support (found {gpu.name})"
    return None


def driver_advice(gpu: Gpu) -> str:
    """Says which driver to install, or nothing if this one runs every CUDA line."""
    lines = _cuda_data()["lines"]
    beyond = [line for line in lines if gpu.driver < Version(lines[line]["driver"])]
    if not beyond:
        return ""
    return (
        f"Builds for CUDA {', '.join(beyond)} cannot run. Update to {lines[beyond[-1]]['driver']}."
    )


def choose_variant(
    offered: Sequence[TorchWheels], gpu: Gpu, reporter_cuda: str | None
) -> TorchWheels:
    """Prefers a variant that runs here: the reporter's, one of their line, or the newest."""
    wanted = Version(reporter_cuda or "0")

    def rank(build: TorchWheels) -> tuple[object, ...]:
        cuda = cuda_version(build)
        fits = unfit_reason(build, gpu) is None
        return fits, cuda == wanted, cuda.major == wanted.major, cuda, build.variant != PYPI

    return max(offered, key=rank)


def _variant_data(build: TorchWheels) -> Any:
    data, variant = _cuda_data(), build.variant
    if variant == PYPI:
        variant = _value_for_line(data["pypi_variants"], build)
    return data["variants"][variant]


def _value_for_line(by_first_line: dict[str, str], build: TorchWheels) -> str:
    started = (line for line in by_first_line if line_of(line) <= line_of(build.version))
    return by_first_line[max(started, key=line_of)]
