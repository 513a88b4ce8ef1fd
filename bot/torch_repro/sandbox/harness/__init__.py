"""Runs inside the sandbox: standard library only, on Python 3.7 and newer."""

REPLY_PREFIX = "torch-repro-reply:"
CANNOT_SHARE = "no namespaces can be made inside this sandbox"
# With `Spec.streams`, all that is added to that file is sent at once, on lines with this prefix.
STREAM, STREAM_PREFIX = "/tmp/harness/stream", "torch-repro-stream:"
# A project with a test suite is unpacked for each attempt, since tests write into their folders.
PROJECT, PROJECT_ARCHIVE = "/tmp/project", "/opt/project/project.tar"
BUILD_FAILURE = "/tmp/home/build-failure"
WORK = "/tmp/repro"
SCRIPT = WORK + "/repro.py"
SPEC = "/tmp/harness/spec.json"
RECORDS = "/tmp/harness/records"
# Any process of the attempt writes here: each error that was caught, the stack of a child that
# crashed, and a byte for each line that ran.
ERRORS, FAULTS, REACH = "/tmp/harness/errors", "/tmp/harness/faults", "/tmp/harness/reach"
# The script's own Python processes find their `sitecustomize` here.
CHILD_SITE = "/tmp/harness/site"
INDUCTOR_CACHE = "/tmp/torchinductor_nobody"
# Precompiling takes as long as it saves on three kernels, and most scripts have one or two.
PRECOMPILE_HEADERS = "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS"
WARM_CACHE = "/opt/toolchain/cache"
# A commit's Python files, and the build whose binaries they run on.
OVERLAY_SITE = "/opt/overlay/site-packages/"
BUILD_SITE = "/opt/torch/site-packages/"
# The folder there with compiled files of torch, which take the place of the wheel's own.
SWAP = "torch-repro-swap"
# Each starts a line on standard error, where it survives a crash.
SKIPPED, CALLS = "torch-repro-skipped:", "torch-repro-calls:"
# Among the files whose functions ran, these stand for the C++ of this script and of any.
OWN_CALLS, EVERYDAY_CALLS = "own C++", "everyday C++"


def shorten(text: str, most: int) -> str:
    """Cuts in the middle, since both ends of a traceback or a log matter."""
    if len(text) <= most:
        return text
    return text[: most // 2] + "\n[...]\n" + text[-most // 2 :]


def encodable(text: str) -> str:
    """Without the lone surrogates that a Python string can hold and JSON cannot."""
    return text.encode(errors="replace").decode()
