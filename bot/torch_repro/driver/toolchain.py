"""Makes the layer with Inductor's CPU checks and precompiled headers."""

import re
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from torch_repro.builds.store import GB, Recipe
from torch_repro.driver.environments import PRECOMPILE_HEADERS
from torch_repro.errors import ObstacleError
from torch_repro.progress import Progress
from torch_repro.sandbox.harness import INDUCTOR_CACHE
from torch_repro.sandbox.live import LiveSandbox
from torch_repro.sandbox.model import Environment, Spec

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
