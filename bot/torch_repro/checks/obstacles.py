"""Recognises errors that come from our machine or from a gap in the script, and not from torch."""

import math
import re

from torch_repro.checks.behaviour import Behaviour
from torch_repro.checks.failures import Failure
from torch_repro.model.attempt import SCRIPT, Observation
from torch_repro.model.finding import Obstacle, ObstacleKind
from torch_repro.model.reading import Repro
from torch_repro.source.names import undefined_names

LIMITS = {
    "time": "the time limit",
    "memory": "the memory limit",
    "processes": "the limit on processes",
    "disk": "the disk limit",
    "output": "the limit on output",
}
# Checked before any comparison: a report may quote the same error for a reason of its own.
# The subject is the first group of the match, or else the text given here.
SIGNS: tuple[tuple[ObstacleKind, str, str], ...] = (
    ("python", "", r"(Python 3\.\d+\+? not yet supported|\S+ is not supported on Python 3\.\d+)"),
    (
        "toolchain",
        "a working C++ compiler and Python's headers",
        r"InvalidCxxCompiler|No working C\+\+ compiler|Failed to find C compiler|Python\.h: No such"
        r"|No such file or directory: '(?:openssl|g\+\+|gcc|c\+\+|nvcc)'|Ninja is required"
        r"|CUDA_HOME environment variable is not set|Killed signal terminated program",
    ),
    (
        "hardware",
        "a CUDA GPU",
        r"Found no NVIDIA driver|not compiled with CUDA|No CUDA GPUs are available|libcuda\.so"
        r"|driver version is insufficient|no CUDA-capable device|only supported with GPUs"
        r"|doesn't have NCCL built in|Cannot access accelerator device|TritonMissing"
        r"|Cannot find a working triton|No module named 'triton|without ATen_cuda library"
        r"|torch\.cuda\.is_available\(\) is False|type torch\.cuda\.\w+ not available"
        r"|driver on your system is too old|no kernel image is available",
    ),
    ("hardware", "more GPUs", r"invalid device ordinal|Duplicate GPU detected"),
    (
        "hardware",
        "a device that is not here",
        r"not linked with support for \w+ devices|not compiled with (?:XPU|MPS|MTIA)",
    ),
    (
        "network",
        "",
        r"(URLError|gaierror|Temporary failure in name resolution|Network is unreachable"
        r"|NewConnectionError|OfflineModeIsEnabled|LocalEntryNotFoundError|couldn't connect to)",
    ),
    ("missing_file", "", r"No such file or directory: '(?!/tmp/torchinductor)([^'\n]+)'"),
    ("missing_file", "a data set", r"Dataset not found"),
    ("limit", "the memory limit", r"DefaultCPUAllocator: can't allocate|Cannot allocate memory"),
    ("limit", "the limit on processes", r"can't start new thread|^BlockingIOError: \[Errno 11"),
    ("limit", "the disk limit", r"No space left on device"),
)
COMPILED_SIGNS = [(kind, subject, re.compile(pattern)) for kind, subject, pattern in SIGNS]
# What the script assumes of its surroundings, and could do without.
OWN_FAULTS = {
    r"Read-only file system|\[Errno 13\] Permission denied": Obstacle(
        kind="missing_file", subject="the script writes outside its folder", fault="read_only"
    ),
    r"environment variable \w+ expected, but not set": Obstacle(
        kind="missing_file", subject="the script needs a launcher", fault="launcher"
    ),
    r"EOF when reading a line": Obstacle(
        kind="missing_file", subject="the script reads from the keyboard", fault="input"
    ),
}

MISSING_API = re.compile(
    r"module '?[\w.]+'? has no attribute|No module named '(?:(?:torch|functorch)\b|\w+\.)"
    r"|cannot import name '\w+' from '|torch[\w.]*config[\w.]* does not exist"
    r"|got an unexpected keyword argument|'_OpNamespace' .*has no attribute"
    r"|^AttributeError: (?:type object )?'(?:Tensor|[A-Z]\w+)' (?:object )?has no attribute"
    r"|Invalid log settings|Invalid backend"
)
MISSING_MODULE = re.compile(r"No module named '(?!(?:torch|functorch|torchgen)\b)(\w+)'")
ASKS_FOR_PACKAGE = re.compile(r"^\S*(?:Import|NotFound)\w*:|\binstall", re.IGNORECASE)
USAGE_ERROR = re.compile(r"error: (the following arguments are required: .*)")
NUMBER = r"[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?(?:e-?[0-9]+)?"
# Python's, or a shell's.
SLEEP = re.compile(rf"\bsleep[( ] *({NUMBER}(?: *\* *{NUMBER})*)")
SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")
UNDEFINED_NAME = re.compile(r"NameError: name '(\w+)' is not defined")

DEMAND = r"requires?|only support\w*|supported only|(?:not|n't) support\w*|is not compatible"
GENERATION = r"compute capabilit|gpu architectures|Ampere|Hopper|Blackwell|CUDA arch|sm_?\d\d"
# By what the script needs. They count even if the report quotes them, since the cause is ours.
GPU_REFUSALS = {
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


def obstacle_in(behaviour: Behaviour, repro: Repro) -> Obstacle | None:
    """Why an attempt is no behaviour of its build, whatever the report says."""
    seen = behaviour.seen
    if seen.limit == "time" and _seconds_asleep(repro) > seen.seconds / 2:
        return Obstacle(kind="limit", subject="the time limit, most of which it asks to sleep")
    if seen.limit and not behaviour.is_stalled:
        busy = ", while it was still at work" * (seen.limit == "time")
        return Obstacle(kind="limit", subject=LIMITS[seen.limit] + busy)
    if seen.exit_code and (usage := USAGE_ERROR.search(seen.output)):
        return Obstacle(kind="missing_file", subject=usage[1], fault="input")
    found = (environment_obstacle(error, seen) for error in behaviour.errors)
    return _refused_by_gpu(seen, repro) or next(filter(None, found), None)


def _seconds_asleep(repro: Repro) -> float:
    code = "\n".join((repro.script, *repro.files.values()))
    return sum(math.prod(map(float, factors.split("*"))) for factors in SLEEP.findall(code))


def missing_package(failure: Failure, seen: Observation) -> str | None:
    """By its import name. A library may raise an error of its own for it, in any words."""
    said = "\n".join(failure.chain[: len(failure.messages)])
    if found := MISSING_MODULE.search(said):
        return found[1]
    if lacks_api(failure) or not ASKS_FOR_PACKAGE.search(said):
        return None
    named = re.findall(r"\w+", said.lower().replace("-", "_"))
    failed = {name.lower().replace("-", "_"): name for name in seen.failed_imports}
    unnamed = failure.summary if failure.kind == "ModuleNotFoundError" else None
    return next((failed[word] for word in named if word in failed), unnamed)


def environment_obstacle(failure: Failure, seen: Observation) -> Obstacle | None:
    # Torch often tries an import or a file and moves on, so those count only at the top.
    for kind, subject, pattern in COMPILED_SIGNS:
        whole_chain = kind in {"network", "toolchain", "python"}
        for text in failure.chain if whole_chain else failure.chain[: len(failure.messages)]:
            if found := pattern.search(text):
                return Obstacle(kind=kind, subject=subject or found[1])
    if package := missing_package(failure, seen):
        return Obstacle(kind="package", subject=package)
    return next(
        (one for sign, one in OWN_FAULTS.items() if re.search(sign, failure.chain[0])), None
    )


def script_obstacle(failure: Failure, script: str = "") -> Obstacle | None:
    """For a failure that is not the reported one: whether the script never got going."""
    innermost = failure.frames[-1].file if failure.frames else SCRIPT
    if innermost == SCRIPT and (found := UNDEFINED_NAME.match(failure.chain[0])):
        return Obstacle(kind="undefined_name", subject=found[1])
    # Dynamo meets an undefined name before Python does.
    for name in undefined_names(script):
        if any(re.search(rf"'{name}' is not defined", text) for text in failure.chain):
            return Obstacle(kind="undefined_name", subject=name)
    if failure.kind in SYNTAX_ERRORS and not failure.frames:
        return Obstacle(kind="syntax", subject=failure.summary)
    importing = [frame.file for frame in failure.frames if frame.name == "<module>"]
    # A file that does not compile has no frame.
    is_unparsed = failure.kind in SYNTAX_ERRORS and failure.line.startswith(("import ", "from "))
    if any(file.startswith(("/opt/extras/", "/opt/source/")) for file in importing) or is_unparsed:
        return Obstacle(kind="package", subject=f"a package fails to import: {failure.summary}")
    if any(file.endswith("/torch/__init__.py") for file in importing):
        return Obstacle(kind="install", subject=f"torch fails to import: {failure.summary}")
    return None


def lacks_api(failure: Failure) -> bool:
    return bool(MISSING_API.search(failure.chain[0]))


def _refused_by_gpu(seen: Observation, repro: Repro) -> Obstacle | None:
    if not _is_on_gpu(repro):
        return None
    thrown = filter(None, (seen.uncaught, *seen.caught))
    raised = "\n".join(link.message for one in thrown for link in one.chain)
    if (request := repro.devices.impossible_request) and request in raised:
        return None
    for need, sign in GPU_REFUSALS.items():
        if re.search(sign, f"{raised}\n{seen.stdout}\n{seen.stderr}"):
            return _lacking(need)
    return _lacking("a GPU with more shared memory") if SHARED_MEMORY in raised else None


def skipped_on_gpu(seen: Observation, repro: Repro) -> Obstacle | None:
    """After such a skip the reported failure still counts, and its absence does not."""
    if not _is_on_gpu(repro):
        return None
    output = seen.output
    if BF16_SKIPPED in output:
        return _lacking(NATIVE_BF16)
    # Some releases warn of this on every compile.
    is_asked = re.search(r"(?i)max.autotune", f"{repro.script} {repro.env}")
    if is_asked and AUTOTUNE_SKIPPED in output:
        return _lacking("a GPU that is large enough for max-autotune")
    return None


def _is_on_gpu(repro: Repro) -> bool:
    return repro.devices.uses_cuda and not repro.devices.moved_to_cpu


def _lacking(need: str) -> Obstacle:
    return Obstacle(kind="hardware", subject=need)
