"""Compiles Python files to bytecode on the host. None of their code runs."""

import os
from contextlib import suppress
from pathlib import Path

from torch_repro.builds.store import SITE
from torch_repro.builds.tools import ToolError, Tools

# In a layer, the same bytecode for a Python that looks for all of it under one prefix.
UNDER_PREFIX = "bytecode"
# The roles of the layers that may have it.
COMPILED_ROLES = ("dependencies",)


def compile_packages(layer: Path, python: Path, tools: Tools) -> None:
    """A sandbox can keep no bytecode, and would compile them again in each attempt."""
    # It fails for any one file that is not meant for this Python.
    with suppress(ToolError):
        tools.run(
            python / "bin/python", "-I", "-S", "-m", "compileall", "-qq", "-j0",
            "-x", f"/{SITE}/.*/tests/", "--invalidation-mode=unchecked-hash", layer / SITE,
            env={"LD_LIBRARY_PATH": str(python / "lib")},
        )  # fmt: skip
    for compiled in (layer / SITE).rglob("__pycache__/*.pyc"):
        folder = layer / UNDER_PREFIX / compiled.parents[1].relative_to(layer)
        folder.mkdir(parents=True, exist_ok=True)
        os.link(compiled, folder / compiled.name)
