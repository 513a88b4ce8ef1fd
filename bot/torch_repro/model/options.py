"""What the person who asks for a run may choose about it."""

import re
from typing import Annotated, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import AfterValidator, Field, StringConstraints

from torch_repro.util.values import Value

Device = Literal["cpu", "cuda"]

# A release line (2.4), a release (2.4.1), a nightly (2.17.0.dev20261220), or the newest of a kind.
BUILD_NAME = r"^(stable|latest|nightly|rc|[0-9]{1,3}\.[0-9]{1,3}(\.[0-9]{1,3}(\.dev[0-9]{8})?)?)$"
BuildName = Annotated[str, StringConstraints(pattern=BUILD_NAME)]
PythonName = Annotated[str, StringConstraints(pattern=r"^3\.[0-9]{1,2}$")]
NEWEST_PYTHON = "newest"
# A name only: never a URL, a path or an option.
Distribution = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]
# A script's own variables may steer torch, but not the loader, the interpreter or the GPU grant.
PROTECTED_VARIABLE = re.compile(r"(PATH|HOME|USER|TMPDIR)$|LD_|PYTHON|NVIDIA_(VISIBLE|DRIVER)")


def _settable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("a variable's name has only letters, digits and underscores")
    if PROTECTED_VARIABLE.match(name):
        raise ValueError("the sandbox keeps this variable for itself")
    return name


def _by_name(text: str) -> str:
    try:
        wanted = Requirement(text)
    except InvalidRequirement as error:
        raise ValueError("it must be a name, with extras and version bounds if need be") from error
    if wanted.url or wanted.marker:
        raise ValueError("a package comes from the index, and has no URL or marker")
    return text


VariableName = Annotated[str, AfterValidator(_settable)]
# "lightning[extra]>=2.0"
Package = Annotated[str, AfterValidator(_by_name)]
LibraryName = Annotated[Distribution, AfterValidator(lambda name: canonicalize_name(name))]


class Options(Value):
    # Replaces the builds that are tried first.
    versions: tuple[BuildName, ...] = ()
    # Hints for the bisection: both are run like any other build, never taken on trust.
    good: BuildName | None = None
    bad: BuildName | None = None
    # A build that showed the failure in an earlier run, such as a library's commit. It runs too.
    failed_on: Annotated[str, StringConstraints(pattern=r"^[0-9][0-9A-Za-z.+!]{0,63}$")] | None = (
        Field(default=None, exclude_if=lambda build: not build)
    )
    bisect: bool = True
    # Looks for the commit even without a bisection, between the builds that ran.
    find_commit: bool = False
    # None follows the script: CUDA if it asks for it and a GPU may be used.
    device: Device | None = None
    allow_gpu: bool = True
    python: PythonName | None = None
    # Replaces the error that the report quotes.
    error: str | None = None
    # Replaces the scripts found in the report.
    code: str | None = None
    # Also shrinks the script, once the verdict is known.
    minimize: bool = False
    # Environment variables for the script, on top of those that the report shows.
    env: dict[VariableName, str] = Field(default_factory=dict)
    # Makes every attempt anew, even one that is remembered.
    fresh: bool = False
    # The library whose releases are searched, with torch held still. `good` and `bad` are then its.
    package: LibraryName | None = None
    fetch_models: bool = False
    # A file, a URL or `owner/repo#N`: the script is also run with this applied.
    patch: Annotated[str, StringConstraints(min_length=1, max_length=2000)] | None = None
