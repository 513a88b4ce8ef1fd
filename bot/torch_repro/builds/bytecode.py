"""Makes the layer that holds the bytecode of Dynamo and Inductor."""

import os
from collections.abc import Mapping
from pathlib import Path

from torch_repro.builds.compiling import COMPILED_ROLES, UNDER_PREFIX
from torch_repro.builds.installer import PINS_FILE, Installer, host_variables
from torch_repro.builds.store import GB, Recipe
from torch_repro.builds.tools import ToolError
from torch_repro.util.errors import ObstacleError

# Python looks for all bytecode under this one prefix, so it also needs what the layers have.
PREFIX_VARIABLE = "PYTHONPYCACHEPREFIX"
# This Python ignores the variable.
WITHOUT_PREFIX = "3.7"
# The modules come and go between releases.
IMPORT_COMPILER = """
import gc, importlib, os
gc.disable()
for name in (
    "._dynamo", "._dynamo.backends.debugging", "._export", ".export._trace", "networkx",
    "._inductor.compile_fx", "._inductor.codegen.cpp", "._inductor.fx_passes.joint_graph",
):
    try:
        importlib.import_module(name, "torch")
    except Exception:
        pass
os._exit(0)
"""


def bytecode_recipe(installer: Installer, label: str, layers: Mapping[str, Path]) -> Recipe:
    """Returns the recipe for the layers that a sandbox mounts as /opt/python and /opt/torch."""
    python, torch = layers["python"], layers["torch"]

    def make(layer: Path, scratch: Path) -> None:
        prefix, sources = scratch / "prefix", {"python": python, "torch": torch}
        for source in sources.values():
            (prefix / source.relative_to("/")).mkdir(parents=True)
            for compiled in source.rglob("__pycache__/*.pyc"):
                folder = prefix / compiled.parents[1].relative_to("/")
                folder.mkdir(parents=True, exist_ok=True)
                os.link(compiled, folder / compiled.name)
        env = host_variables(python, torch, scratch) | {PREFIX_VARIABLE: str(prefix)}
        try:
            with installer.progress.task(f"byte-compiling Dynamo for {label}"):
                installer.tools.run(python / "bin/python", "-c", IMPORT_COMPILER, env=env)
        except ToolError as error:
            raise ObstacleError("install", f"{label}: {error}") from error
        (layer / "opt").mkdir()
        for role, source in sources.items():
            (prefix / source.relative_to("/")).rename(layer / "opt" / role)
        for role in COMPILED_ROLES:
            (layer / "opt" / role).symlink_to(f"/opt/{role}/{UNDER_PREFIX}")

    # Bytecode holds for its sources' times, and those change when a build is installed again.
    installed = int((torch / PINS_FILE).stat().st_mtime)
    inputs = [python.name, torch.name, installed, IMPORT_COMPILER, COMPILED_ROLES]
    return Recipe(f"bytecode-for-{label}", inputs, make, GB // 5)
