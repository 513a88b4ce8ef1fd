"""Finds the shared libraries that programs link, by reading them. `ldd` would load them."""

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

# These belong to the sandbox's own C library and compiler.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|util|pthread|resolv|stdc\+\+|gcc_s)\.so|ld(-|64)")


class _Binary(NamedTuple):
    machine: tuple[str, int]
    needed: list[str]
    folders: list[str]


def is_binary(path: Path) -> bool:
    return _read(path) is not None


def linked_libraries(binaries: Iterable[Path]) -> list[Path]:
    """At any depth, and each under the name that it is asked for. Missing ones are left out."""
    found: dict[str, Path] = {}
    own = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    todo: list[tuple[Path, list[str]]] = [(path, []) for path in binaries]
    for path, inherited in todo:
        if (binary := _read(path)) is None:
            continue
        folders = [*binary.folders, *inherited]
        for name in (name for name in binary.needed if name not in found):
            places = [
                *(Path(one, name) for one in (*folders, *own) if one),
                *_known().get(name, ()),
            ]
            places += [Path(name)] * os.path.isabs(name)
            # Only a library is ever taken, whatever file a binary names.
            fitting = (one for one in places if (read := _read(one)) and read[0] == binary.machine)
            if library := next(fitting, None):
                found[name] = library.parent.resolve() / library.name
                todo.append((library, folders))
    return sorted(set(found.values()))


def _read(path: Path) -> _Binary | None:
    with suppress(OSError, ValueError, ELFError):
        if path.is_file():
            with path.open("rb") as file:
                elf, needed, folders = ELFFile(file), list[str](), list[str]()
                for segment in elf.iter_segments("PT_DYNAMIC"):
                    for tag in segment.iter_tags():  # type: ignore[attr-defined]
                        needed += [tag.needed] if hasattr(tag, "needed") else []
                        folders += getattr(tag, "runpath", getattr(tag, "rpath", "")).split(":")
            origin = str(path.resolve().parent)
            needed, folders = (
                [one.replace("${ORIGIN}", origin).replace("$ORIGIN", origin) for one in some if one]
                for some in (needed, folders)
            )
            return _Binary((elf["e_machine"], elf.elfclass), needed, folders)
    return None


@cache
def _known() -> dict[str, list[Path]]:
    """What the host's loader finds without being told where."""
    command = "PATH=/sbin:/usr/sbin:$PATH ldconfig -p"
    listing = subprocess.run(command, shell=True, capture_output=True, errors="replace").stdout
    known: dict[str, list[Path]] = {}
    for name, path in re.findall(r"^\s+(\S+) .*=> (/.*)", listing, re.MULTILINE):
        known.setdefault(name, []).append(Path(path))
    return known
