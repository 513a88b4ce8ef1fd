"""Declares what a sandbox is given, and what each kind of sandbox must offer."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from torch_repro.model.config import Limits
from torch_repro.util.errors import ReproError

NOBODY = 65534

HARNESS_SOURCE = Path(__file__).parent / "harness"
HARNESS_PACKAGE = "torch_repro_harness"
MB = 2**20


@dataclass(frozen=True)
class Environment:
    # Host folders by their place in the sandbox, all read-only.
    mounts: Mapping[str, Path]
    variables: Mapping[str, str]
    cuda_line: str = "cpu"
    gpus: tuple[str, ...] = ()
    # How many of them the sandbox needs. None for all.
    most_gpus: int | None = None
    # The one mount that is not read-only. Never set for a report's code.
    writable: str | None = None
    # The supervisor imports these as soon as it starts, to be the parent of forked attempts.
    imports: tuple[str, ...] = ()
    # It serves any report, and each attempt gets namespaces of its own.
    is_shared: bool = False


class UnavailableError(ReproError):
    """This kind of sandbox is not to be had on this machine."""


@dataclass(frozen=True)
class Channel:
    """The standard streams of the supervisor inside a sandbox."""

    send: Callable[[bytes], object]
    chunks: Iterator[bytes]
    kill: Callable[[], None]


class Backend(Protocol):
    # The host's interpreters may need a newer C library than an image has.
    has_own_libraries: bool
    # An attempt can make namespaces in it, so one parent can serve several reports.
    can_be_shared: bool

    @property
    def can_pass_gpus(self) -> bool:
        """As far as can be told without running a kernel."""

    @property
    def gpu_advice(self) -> str:
        """What to change where CUDA does not start in it."""

    @property
    def name(self) -> Literal["docker", "bubblewrap"]: ...

    def identity(self, cuda_line: str) -> str:
        """Changes when the toolchain that scripts see changes."""

    def start(self, environment: Environment, limits: Limits) -> AbstractContextManager[Channel]:
        """No script runs after the block. The sandbox's removal may take a moment more."""


def supervisor_command(environment: Environment, limits: Limits, **options: bool) -> list[str]:
    parent = {"imports": environment.imports, "is_shared": environment.is_shared}
    settings = json.dumps(limits.model_dump() | parent | options)
    return ["/opt/python/bin/python", "-m", f"{HARNESS_PACKAGE}.supervisor", settings]
