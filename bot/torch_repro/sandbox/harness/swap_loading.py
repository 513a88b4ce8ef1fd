"""Loads a library of compiled files just before torch, so that it takes the place of their code."""

from __future__ import annotations

import ctypes
import json
import mmap
import os
import struct
import sys
from pathlib import Path

from . import BUILD_SITE, OVERLAY_SITE, SWAP

# movabs $address, %r11; jmp *%r11
JUMP = struct.Struct("<2sQ3s")


class BeforeTorch:
    """A script may first set variables that torch's libraries read as they are loaded."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "torch" and self in sys.meta_path:
            sys.meta_path.remove(self)
            _load(Path(OVERLAY_SITE, SWAP))


def start_of(path: object) -> int:
    """The loader's handle leads to the address at which the library lies."""
    return ctypes.c_size_t.from_address(ctypes.CDLL(str(path))._handle).value


def _load(folder: Path) -> None:
    about, libraries = json.loads((folder / "about.json").read_text()), f"{BUILD_SITE}torch/lib"
    if about["capability"]:
        os.environ["ATEN_CPU_CAPABILITY"] = about["capability"].lower()
    ctypes.CDLL(f"{libraries}/libtorch_global_deps.so", ctypes.RTLD_GLOBAL)
    # Torch's libraries come in as its dependencies, and so look for each name in it first.
    own, protect = start_of(folder / "libswap.so"), ctypes.CDLL(None).mprotect
    for library, offset, own_offset, is_function in about["redirects"]:
        old, new = start_of(f"{libraries}/lib{library}.so") + offset, own + own_offset
        code = (
            JUMP.pack(b"\x49\xbb", new, b"\x41\xff\xe3")
            if is_function
            else ctypes.string_at(new, 8)
        )
        page, rights = old - old % mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
        if protect(ctypes.c_void_p(page), ctypes.c_size_t(old - page + len(code)), rights):
            raise OSError("torch's code cannot be redirected here")
        ctypes.memmove(old, code, len(code))
