"""Loads what all commits share, so that their attempts can be forked: the binaries, and sympy."""

import ctypes
import importlib
from contextlib import suppress

from . import OVERLAY_SITE

with suppress(OSError):
    ctypes.CDLL(f"{OVERLAY_SITE}torch/lib/libtorch_global_deps.so", ctypes.RTLD_GLOBAL)
    ctypes.CDLL(f"{OVERLAY_SITE}torch/lib/libtorch_python.so")
for name in ("numpy", "sympy"):
    with suppress(ImportError):
        importlib.import_module(name)
