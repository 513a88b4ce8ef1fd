"""Makes bytecode on the host. A sandbox can keep none, and would compile again in each attempt."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from torch_repro.builds.store import POLL_SECONDS, SITE, Store
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.util.cancellation import when_free
from torch_repro.util.progress import Progress

STANDINS = "standins"
# Among the bytecode, which is all that may change in a layer.
HAS_COMPILER = f"{SITE}/torch/__pycache__/has-compiler"
# The modules come and go between releases.
IMPORT_COMPILER = """
import gc, importlib, os
gc.disable()
os.umask(0o022)
for name in (
    "._dynamo", "._dynamo.backends.debugging", "._export", ".export._trace", "networkx",
    "._inductor.compile_fx", "._inductor.codegen.cpp", "._inductor.fx_passes.joint_graph",
    "._inductor.codegen.pallas", ".utils.cpp_extension", "sympy.tensor.tensor",
):
    try:
        importlib.import_module(name, "torch")
    except Exception:
        pass
os._exit(0)
"""


def host_variables(python: Path, torch: Path, scratch: Path) -> dict[str, str]:
    """Returns the variables with which our own scripts import a slim build on the host."""
    return {
        "PYTHONPATH": str(torch / SITE),
        "LD_LIBRARY_PATH": f"{python / 'lib'}:{torch / STANDINS}",
        **dict.fromkeys(("HOME", "TMPDIR"), str(scratch)),
        "USER": "nobody",
    }


def compile_dynamo(
    layers: Mapping[str, Path], store: Store, tools: Tools, progress: Progress
) -> None:
    """And Inductor. Without their bytecode a run is slower, but no less right."""
    python, torch = layers["python"], layers["torch"]
    turn = partial(store.exclusive, f"bytecode-{torch.name}")
    with when_free(turn, POLL_SECONDS, tools.cancellation), suppress(ToolError, OSError):
        if not (torch / HAS_COMPILER).exists():
            label = torch.name.rpartition("-")[0]
            with progress.task(f"byte-compiling Dynamo for {label}"), TemporaryDirectory() as home:
                env = host_variables(python, torch, Path(home))
                tools.run(python / "bin/python", "-c", IMPORT_COMPILER, env=env)
            (torch / HAS_COMPILER).touch()


def compile_packages(layer: Path, python: Path, tools: Tools) -> None:
    """None of their code runs."""
    # It fails for any one file that is not meant for this Python.
    with suppress(ToolError):
        tools.run(
            python / "bin/python", "-I", "-S", "-m", "compileall", "-qq", "-j0",
            "-x", f"/{SITE}/.*/tests/", "--invalidation-mode=unchecked-hash", layer / SITE,
            env={"LD_LIBRARY_PATH": str(python / "lib")},
        )  # fmt: skip
