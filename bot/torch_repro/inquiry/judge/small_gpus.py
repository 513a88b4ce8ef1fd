"""Recognises what a run owes to a GPU that is too small or too old for the script."""

import re

from torch_repro.finding import Obstacle
from torch_repro.inquiry.judge.model import JudgeInput

DEMAND = r"requires?|only support\w*|supported only|(?:not|n't) support\w*|is not compatible"
GENERATION = r"compute capabilit|gpu architectures|Ampere|Hopper|Blackwell|CUDA arch|sm_?\d\d"
# By what the script needs. They count even if the report quotes them, since the cause is ours.
REFUSALS = {
    "a GPU with more memory": (
        r"CUDA (?:error: )?out of memory|CU(?:BLAS|DNN|SPARSE|SOLVER)_STATUS_ALLOC_FAILED"
    ),
    "a GPU that the build has kernels for": r"no kernel image is available",
    "a newer GPU": (
        rf"(?i:(?:{DEMAND})[^\n]{{0,80}}(?:{GENERATION}))|_STATUS_ARCH_MISMATCH"
        r"|too old to be supported by the triton|not supported in this architecture"
        r"|CUDA Device does not support bfloat16"
    ),
}
# The autotuner logs this for single choices and goes on, so it counts only as an exception.
SHARED_MEMORY = "out of resource: shared memory"
# Inductor warns, and runs other code than the reporter's GPU did.
BF16_SKIPPED = "does not support bfloat16 compilation natively"
AUTOTUNE_SKIPPED = "Not enough SMs to use max_autotune_gemm"
NATIVE_BF16 = "a GPU for which Inductor compiles bfloat16"


def refused_by_gpu(given: JudgeInput) -> Obstacle | None:
    if not _is_on_gpu(given):
        return None
    seen = given.seen
    thrown = filter(None, (seen.uncaught, *seen.caught))
    raised = "\n".join(link.message for one in thrown for link in one.chain)
    for need, sign in REFUSALS.items():
        if re.search(sign, f"{raised}\n{seen.stdout}\n{seen.stderr}"):
            return _lacking(need)
    return _lacking("a GPU with more shared memory") if SHARED_MEMORY in raised else None


def skipped_on_gpu(given: JudgeInput) -> Obstacle | None:
    """After such a skip the reported failure still counts, and its absence does not."""
    if not _is_on_gpu(given):
        return None
    output = f"{given.seen.stdout}\n{given.seen.stderr}"
    if BF16_SKIPPED in output:
        return _lacking(NATIVE_BF16)
    # Some releases warn of this on every compile.
    is_asked = re.search(r"(?i)max.autotune", f"{given.repro.script} {given.repro.env}")
    if is_asked and AUTOTUNE_SKIPPED in output:
        return _lacking("a GPU that is large enough for max-autotune")
    return None


def _is_on_gpu(given: JudgeInput) -> bool:
    return given.repro.uses_cuda and not given.repro.moved_to_cpu


def _lacking(need: str) -> Obstacle:
    return Obstacle(kind="hardware", subject=need)
