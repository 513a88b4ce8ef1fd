"""What Docker and bubblewrap have in common."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from torch_repro.errors import ReproError
from torch_repro.sandbox.model import Environment, Limits

HARNESS_SOURCE = Path(__file__).parent / "harness"
HARNESS_PACKAGE = "torch_repro_harness"
MB = 2**20


class UnavailableError(ReproError):
    """This kind of sandbox is not to be had on this machine."""


@dataclass(frozen=True)
class Channel:
    """The standard streams of the supervisor inside a sandbox."""

    send: Callable[[bytes], object]
    chunks: Iterator[bytes]
    kill: Callable[[], None]


class Backend(Protocol):
    @property
    def name(self) -> Literal["docker", "bubblewrap"]: ...

    def identity(self, cuda_line: str) -> str:
        """Changes when the toolchain that scripts see changes."""

    def start(self, environment: Environment, limits: Limits) -> AbstractContextManager[Channel]:
        """No script runs after the block. The sandbox's removal may take a moment more."""


def supervisor_command(limits: Limits, **options: bool) -> list[str]:
    settings = json.dumps(limits.model_dump() | options)
    return ["/opt/python/bin/python", "-m", f"{HARNESS_PACKAGE}.supervisor", settings]
