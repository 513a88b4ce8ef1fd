"""Finds the host's files that a sandbox needs for some GPUs, and for no others."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from torch_repro.util.errors import ObstacleError

DEV, SYS = Path("/dev"), Path("/sys")
DRIVER = "/opt/driver"
CONTROLS = ("nvidiactl", "nvidia-uvm")
LIBRARY = re.compile(r"lib(?:cuda|dxcore|nvidia-(?:ml|ptxjitcompiler|gpucomp|nvvm\d*))\.so[\d.]*")
# Where hosts keep the driver without telling the loader's cache.
OTHER_FOLDERS = ("/usr/local/nvidia/lib64", "/usr/local/nvidia/lib", "/usr/lib/wsl/lib")
SECONDS = 20


@dataclass(frozen=True)
class GpuFiles:
    # Both are by their place in the sandbox.
    mounts: dict[str, Path]
    links: dict[str, str]

    @property
    def groups(self) -> list[int]:
        """Those that may open a device which not everyone may, as with `0660 root:video`."""
        nodes = (
            source.stat() for place, source in self.mounts.items() if place.startswith("/dev/")
        )
        return sorted({node.st_gid for node in nodes if ~node.st_mode & 0o6} - {0})


def has_devices() -> bool:
    return (DEV / CONTROLS[0]).exists() or (DEV / "dxg").exists()


def files_for(uuids: Sequence[str]) -> GpuFiles:
    """Raises `ObstacleError`."""
    facts = [_output("nvidia-smi", "-q", "-i", uuid) for uuid in uuids]
    mounts = {f"/dev/{name}": DEV / name for name in _devices(facts)} | _libraries()
    # The driver reads the state of its modules, and NCCL where its GPU and the cores lie.
    shown, links = [*SYS.glob("module/nvidia*"), SYS / "devices/system"], {}
    for bus in re.findall(r"Bus Id *: \w*(\w{4}:\w\w:\w\w\.\w)", "\n".join(facts)):
        for link in (f"bus/pci/devices/{bus.lower()}", f"class/pci_bus/{bus[:7].lower()}"):
            if (SYS / link).is_symlink():
                shown.append((SYS / link).resolve())
                links[f"/sys/{link}"] = os.readlink(SYS / link)
    mounts |= {f"/sys/{path.relative_to(SYS)}": path for path in shown if path.exists()}
    # Older releases of Triton look for the driver with it.
    mounts |= {str(path): path for path in Path("/sbin").glob("ldconfig*")}
    return GpuFiles(mounts, links)


def _devices(facts: Sequence[str]) -> list[str]:
    if (DEV / "dxg").exists():
        return ["dxg"]
    if not (DEV / CONTROLS[1]).exists():
        # CUDA would call this itself, but it needs rights that nothing in a sandbox has.
        _output("nvidia-modprobe", "-u", "-c=0")
    minors = (re.search(r"Minor Number *: (\d+)", text) for text in facts)
    needed = [*CONTROLS, *(f"nvidia{found[1] if found else '?'}" for found in minors)]
    if missing := [name for name in needed if not (DEV / name).exists()]:
        raise ObstacleError("sandbox", f"the host has no device {missing[0]}")
    return needed + [name for name in ("nvidia-uvm-tools",) if (DEV / name).exists()]


def _libraries() -> dict[str, Path]:
    for cuda in (folder / "libcuda.so.1" for folder in _library_folders()):
        if cuda.exists():
            folders = (cuda.resolve().parent, cuda.parent)
            found = (path for folder in folders for path in folder.iterdir() if path.exists())
            named = {path.name: path for path in found if LIBRARY.fullmatch(path.name)}
            # Triton links against the name without a number.
            named["libcuda.so"] = cuda
            return {f"{DRIVER}/{name}": path.resolve() for name, path in named.items()}
    raise ObstacleError("sandbox", "the host has no libcuda.so.1")


def _library_folders() -> Iterator[Path]:
    """In the loader's order. The toolkit's stubs only serve for linking."""
    given = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    yield from (Path(folder) for folder in given if folder and "stubs" not in folder)
    cached = _output(shutil.which("ldconfig") or "/sbin/ldconfig", "-p")
    yield from map(Path, re.findall(r"64\b.*=> (.*)/libcuda\.so\.1$", cached, re.MULTILINE))
    yield from map(Path, OTHER_FOLDERS)


@cache
def _output(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=SECONDS).stdout
    return ""
