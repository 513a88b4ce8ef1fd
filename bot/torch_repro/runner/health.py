"""Checks that an environment is fit for a script: its Python, its torchvision and its GPU."""

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from torch_repro.builds.gpus import Gpu
from torch_repro.builds.store import SITE, Recipe, Store
from torch_repro.model.attempt import Attempt, Observation, Spec
from torch_repro.model.library import TIED_TO_TORCH, LibrarySource
from torch_repro.runner.environments import Opener, environment_of, harness_recipe
from torch_repro.util.errors import ObstacleError
from torch_repro.util.text import one_line

# Each module may need a newer C library than the interpreter itself does.
START = Spec(script="import ctypes, math, socket, zlib")
# An engine may ignore the request for a GPU, and the sandbox's user may not be allowed to open it.
KERNEL = Spec(script="import torch\nassert (torch.ones(2, device='cuda') + 1).sum().item() == 4")
FIRST_WITH_BFLOAT16 = Version("8.0")
# torchvision swallows the error of its native library, and fails later with other words.
IMPORT = """
import importlib, importlib.util
for name in filter(importlib.util.find_spec, {names!r}):
    extension = getattr(importlib.import_module(name), "extension", None)
    if hasattr(extension, "_has_ops") and not extension._has_ops():
        raise ImportError(name + " cannot load its operators")
"""


ORIGIN = """
import importlib.util, sys
for module in {modules!r}:
    spec = importlib.util.find_spec(module)
    places = spec and ([spec.origin] if spec.origin else spec.submodule_search_locations)
    if not all(place.startswith({site!r}) for place in places or ()):
        print(module)
        sys.exit(1)
"""


def start_fault(
    interpreter: Recipe, store: Store, identity: str, cuda_line: str, open_sandbox: Opener
) -> str | None:
    """A good start is kept as an empty layer, so that later runs need no container for it."""

    def check(_layer: Path, _scratch: Path) -> None:
        with store.use(interpreter) as python, store.use(harness_recipe()) as harness:
            environment = environment_of({"python": python, "harness": harness}, cuda_line)
            with open_sandbox(environment) as sandbox:
                try:
                    seen = sandbox.run(START)
                except ObstacleError as error:
                    raise ObstacleError("python", error.subject) from error
        if seen.uncaught:
            raise ObstacleError("python", seen.uncaught.chain[0].message)

    inputs = [interpreter.name, identity, START.script]
    try:
        with store.use(Recipe(f"start-check-for-{interpreter.label}", inputs, check)):
            return None
    except ObstacleError as error:
        # Trouble with the disk or the engine is no fault of this Python, and will show again.
        return error.subject if error.kind == "python" else None


def import_check(seen: Observation) -> Spec | None:
    """For a failure that a broken torchvision or torchaudio could explain.

    Importing torchvision takes as long as most attempts, so no other attempt pays for it.
    """
    told = seen.model_dump_json()
    names = [name for name in TIED_TO_TORCH if seen.signal or f"/opt/extras/{SITE}/{name}/" in told]
    has_failed = seen.exit_code != 0 or seen.caught
    return Spec(script=IMPORT.format(names=names)) if names and has_failed else None


def origin_check(source: LibrarySource) -> Spec:
    """A folder without `__init__.py` loses to the release, which is there for its metadata."""
    return Spec(script=ORIGIN.format(modules=source.modules, site=f"/opt/source/{SITE}/"))


def origin_fault(check: Observation) -> str | None:
    if check.exit_code == 0:
        return None
    module = check.stdout.strip()[:100] or "the library"
    return f"`import {module}` does not find the checkout, whose package only a build would make"


def import_fault(check: Observation) -> str | None:
    if check.signal:
        return f"importing torchvision or torchaudio crashes on this build ({check.signal})"
    if check.uncaught:
        error = check.uncaught.chain[-1]
        files = " ".join(frame.file for link in check.uncaught.chain for frame in link.frames)
        name = next((one for one in TIED_TO_TORCH if f"/{one}/" in files), TIED_TO_TORCH[0])
        return f"{name} does not import on this build: {error.kind}: {error.message[:200]}"
    return None


def kernel_fault(check: Observation) -> str | None:
    if check.ran_through:
        return None
    said = check.uncaught.chain[0].message if check.uncaught else check.signal or check.limit
    return f"CUDA does not start in the sandbox: {one_line(said or check.stderr, 200)}"


def hides_skipped_bfloat16(spec: Spec, attempt: Attempt, gpus: Sequence[Gpu]) -> bool:
    """Inductor tells of that skip only by a warning, so the judge cannot see a silenced one."""
    code = "\n".join((spec.script, *spec.files.values(), *spec.env))
    return bool(
        any(not gpu.capability or gpu.capability < FIRST_WITH_BFLOAT16 for gpu in gpus)
        and attempt.observation
        and attempt.observation.exit_code == 0
        and re.search(r"bfloat16|bf16", code)
        and re.search(r"filterwarnings|simplefilter|PYTHONWARNINGS", code)
    )
