"""Frees the disk of the parts of a torch build that no run on the CPU reads."""

import ctypes
import shutil
from pathlib import Path

from elftools.elf.elffile import ELFFile

# Only NVIDIA's driver reads this section, and a sandbox without a GPU has no driver.
GPU_KERNELS = ".nv_fatbin"
# FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE
PUNCH_HOLE = 3
# The CUDA runtime may look at the first header.
KEPT_BYTES = 4096


def trim(site: Path) -> None:
    """On a file system without sparse files, the kernels simply stay."""
    shutil.rmtree(site / "torch/test", ignore_errors=True)
    for program in site.glob("torch/bin/test_*"):
        program.unlink()
    for library in site.glob("torch/lib/*.so"):
        with library.open("r+b") as file:
            kernels = ELFFile(file).get_section_by_name(GPU_KERNELS)
            if kernels and kernels["sh_size"] > KEPT_BYTES:
                span = kernels["sh_offset"] + KEPT_BYTES, kernels["sh_size"] - KEPT_BYTES
                ctypes.CDLL(None).fallocate(file.fileno(), PUNCH_HOLE, *map(ctypes.c_int64, span))
