"""Resolves and installs wheels for one build with uv."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from pathlib import Path

from torch_repro.builds.indexes import PYPI, TorchWheels, UnreachableError, project_files
from torch_repro.builds.tools import ToolError, Tools

# torchvision and torchaudio can follow their torch by a few days.
MARGIN = timedelta(days=7)
# Built against one torch, and so served by the same index.
TORCH_FAMILY = ("torch", "torchvision", "torchaudio", "triton", "pytorch-triton")
PIN = re.compile(r"^([\w.-]+)==(\S+)", re.MULTILINE)

Pins = Mapping[str, str]


def parse_pins(text: str) -> dict[str, str]:
    return dict(PIN.findall(text))


def format_pins(pins: Pins) -> str:
    return "".join(f"{name}=={version}\n" for name, version in sorted(pins.items()))


@dataclass(frozen=True)
class Resolver:
    tools: Tools
    build: TorchWheels
    pypi: str
    interpreter: Path
    scratch: Path

    def resolve(self, requirements: Iterable[str], as_of: date | None) -> dict[str, str]:
        flags = []
        if as_of:
            flags.append(f"--exclude-newer={as_of + MARGIN}T23:59:59Z")
            # On PyTorch's indexes these have no release date. The pin on torch selects them.
            undated = ("torch",) if self.build.variant == PYPI else TORCH_FAMILY
            flags += [f"--exclude-newer-package={name}=false" for name in undated]
        wanted = "\n".join([self.build.requirement, *requirements])
        return parse_pins(self._pip("compile", "-", "--no-annotate", *flags, stdin=wanted))

    def install(self, pins: Pins, site: Path) -> None:
        site.mkdir()
        if pins:
            flags = ("--no-deps", "--link-mode=hardlink", f"--target={site}")
            self._pip("install", "--requirements=-", *flags, stdin=format_pins(pins))

    def _pip(self, *arguments: str, stdin: str) -> str:
        # Single pages, not a second index: that would outrank PyPI for every dependency it lists.
        pages = () if self.build.variant == PYPI else _family_pages(self.build.index)
        return self.tools.uv(
            "pip",
            *arguments,
            "--only-binary=:all:",
            f"--python={self.interpreter}",
            *(f"--find-links={page}" for page in pages),
            scratch=self.scratch,
            stdin=stdin,
            UV_DEFAULT_INDEX=self.pypi,
            LD_LIBRARY_PATH=str(self.interpreter.parents[1] / "lib"),
        )


@cache
def _family_pages(index: str) -> tuple[str, ...]:
    try:
        listed = [name for name in TORCH_FAMILY if project_files(index, name)]
    except UnreachableError as error:
        raise ToolError("the build's index cannot be reached") from error
    return tuple(f"{index.rstrip('/')}/{name}/" for name in listed)
