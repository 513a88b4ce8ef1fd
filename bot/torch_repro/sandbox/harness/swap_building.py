"""Compiles C++ files of torch against the wheel, into a library that can take their place.

The wheel does not export all that such a file uses, but its symbol table still lists it. A second
library offers those names, each at its distance from a name that is exported.
"""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any, Iterator, List, Tuple

from . import BUILD_SITE, STREAM, WORK, shorten

TORCH = f"{BUILD_SITE}torch"
LIBRARIES = ("torch_python", "torch_cpu", "c10")
FLAGS = """
import re, torch
config = torch.__config__.show()
print("-std=c++" + re.search(r"C\\+\\+ Version: 20(\\d\\d)", config)[1])
print(f"-D_GLIBCXX_USE_CXX11_ABI={int(torch._C._GLIBCXX_USE_CXX11_ABI)}")
# These need headers that no wheel has.
print(*(one for one in re.findall(r"-D\\w+(?= )", config) if not re.search("FBGEMM|NNPACK", one)))
for name in ("COMPILER_TYPE", "STDLIB", "BUILD_ABI"):
    if getattr(torch._C, "_PYBIND11_" + name, None):
        print(f'-DPYBIND11_{name}="{getattr(torch._C, "_PYBIND11_" + name)}"')
"""
# Nothing else is hidden, since a hidden name would not replace one that the wheel exports.
USUAL = "-O0 -w -fPIC -fopenmp -fvisibility-inlines-hidden -DFMT_HEADER_ONLY"
DEFINED = (
    "-DAT_PER_OPERATOR_HEADERS -DHAVE_AVX2_CPU_DEFINITION -DHAVE_AVX512_CPU_DEFINITION "
    "-DUSE_DISTRIBUTED -DUSE_RPC -DUSE_C10D_GLOO"
)
OF_THE_LINKER = re.compile(r"__|_GLOBAL_")
# The pointer through which an operator finds its kernel for one instruction set.
KERNEL_POINTER = re.compile(r"DispatchStub.*(?:7DEFAULT|4AVX2)E$")
# Each source file, with the name, kind and offset of the symbols that only it knows.
Files = List[Tuple[str, List[Tuple[str, str, int]]]]
# It runs before torch's libraries start, and keeps the replaced files from registering anything.
SILENCE = """#include <sys/mman.h>
static void skip(char *at) { mprotect((void *)((long)at & -4096), 4096, 7); *at = 0xC3; }
__attribute__((constructor)) static void silence(void) { %s }
"""


class FailedError(Exception):
    pass


def build(paths: list[str]) -> None:
    """The sources lie in the working folder. Streams the result as JSON."""
    try:
        about = _built(paths)
    except FailedError as error:
        about = {"failure": shorten(str(error), 400)}
    with open(STREAM, "a") as stream:
        json.dump(about, stream)


def _run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        lines = done.stderr.replace(f"{WORK}/", "").strip().splitlines() or ["it was killed"]
        errors = (line for line in lines if "error: " in line and "collect2" not in line)
        raise FailedError(next(errors, " ".join(lines[:2])))
    return done.stdout


def _symbols(*arguments: str) -> dict[str, tuple[str, int]]:
    """By name: the letter that `nm` gives its kind, and its offset."""
    rows = (line.split() for line in _run("nm", "-P", *arguments).splitlines())
    return {row[0]: (row[1], int(row[2], 16) if row[2:] else 0) for row in rows if row[1:]}


def symbols_by_file(binary: str) -> Files:
    """Global symbols stand under a blank name."""
    found: Files = [("", []), ("", [])]
    for row in map(str.split, _run("nm", "-Pap", "--defined-only", binary).splitlines()):
        if "a" in row[:2]:
            found.append((row[0] if row[1] == "a" else "", []))
        elif row[2:]:
            found[-row[1].islower()][1].append((row[0], row[1], int(row[2], 16)))
    return found


def _built(paths: list[str]) -> dict[str, Any]:
    has_avx2 = " avx2" in Path("/proc/cpuinfo").read_text()
    capability = "AVX2" if has_avx2 else "DEFAULT"
    folders = [f"{WORK}/aten/src", WORK, f"{TORCH}/include", sysconfig.get_path("include")]
    folders += [f"{TORCH}/include/{one}" for one in ("torch/csrc/api/include", "kineto")]
    flags = [*f"{USUAL} {DEFINED} {_run(sys.executable, '-c', FLAGS)}".split()]
    flags += (f"-I{folder}" for folder in folders)
    objects: list[str] = []
    skipped: list[str] = []
    for number, path in enumerate(paths):
        beside = os.path.dirname(re.sub("^aten/src/", "", path))
        own = [*flags, f"-iquote{TORCH}/include/{beside}", path]
        if _is_kernel(path):
            own += [f"-DCPU_CAPABILITY={capability}", f"-DCPU_CAPABILITY_{capability}"]
            own += ["-mavx2", "-mfma", "-mf16c"] * has_avx2
        objects.append(f"{number}.o")
        _run("g++", *own, "-c", "-o", objects[-1])
        skipped += _skipped_lines(own, path)
    about = _linked(objects)
    return {**about, "skipped": skipped, "capability": capability * any(map(_is_kernel, paths))}


def _is_kernel(path: str) -> bool:
    return (
        path.startswith("aten/src/ATen/native/")
        and "/cpu/" in path
        and ("/quantized/" not in path or "/kernels/" in path)
    )


def _skipped_lines(flags: list[str], path: str) -> list[str]:
    """Those that an `#if` leaves out, of the file and of the headers that came with it."""
    kept = set(map(str.strip, _run("g++", *flags, "-E", "-fdirectives-only").splitlines()))
    given = (file.read_text() for file in (Path(path), *Path().rglob("*.h")))
    lines = {line.strip() for text in given for line in text.splitlines()}
    return sorted(line for line in lines - kept if not line.startswith(("#", "//")))


def _linked(objects: list[str]) -> dict[str, Any]:
    own, used = _symbols("-g", "--defined-only", *objects), _symbols("-u", *objects)
    hidden: dict[str, tuple[str, int]] = {}
    bridge: list[str] = []
    starts: list[str] = []
    files = [one for path in objects for one in symbols_by_file(path) if one[0]]
    for library in LIBRARIES:
        file = f"{TORCH}/lib/lib{library}.so"
        exported = _symbols("-D", "--defined-only", file)
        anchor = next(name for name in exported if exported[name][0] == "T" and name not in own)
        bridge.append(f'extern char {library}[] asm("{anchor}");')
        for name, (_, offset) in _symbols("--defined-only", file).items():
            if (
                (name in own or name in used)
                and name not in exported
                and not OF_THE_LINKER.match(name)
            ):
                hidden[name] = library, offset - exported[anchor][1]
        # What one library hides, another may export.
        hidden = {name: place for name, place in hidden.items() if name not in exported}
        hidden[library] = library, exported[anchor][1]
        starts += (f"{library} + {at - exported[anchor][1]}" for at in _initialisers(file, files))
    for number, name in enumerate(sorted((hidden.keys() & used.keys()) - own.keys())):
        bridge += [
            f"static void *find{number}(void) {{ return {hidden[name][0]} + {hidden[name][1]}; }}",
            f'void name{number}(void) asm("{name}") __attribute__((ifunc("find{number}")));',
        ]
    # The linker replaces only what the wheel exports. The rest is redirected once it is loaded.
    twice = [name for name in own.keys() & hidden.keys() if own[name][0] in "TDBR"]
    redirected = [name for name in twice if own[name][0] == "T" or KERNEL_POINTER.search(name)]
    # A variable that the wheel keeps must still get its first value there.
    bridge.append(SILENCE % "".join(f"skip({at});" for at in starts if twice == redirected))
    Path("bridge.c").write_text("\n".join(bridge))
    needs = ["-shared", "-fPIC", "-Wl,--no-as-needed", f"-L{TORCH}/lib"]
    needs += [f"-Wl,-rpath,$ORIGIN:{TORCH}/lib", *(f"-l{library}" for library in LIBRARIES)]
    _run("gcc", "bridge.c", *needs, "-Wl,-z,initfirst", "-o", "libbridge.so")
    _run("g++", *objects, *needs, "-L.", "-lbridge", "-o", "libswap.so")
    placed = _symbols("--defined-only", "libswap.so")
    _run("strip", "libswap.so")
    return {
        "libraries": {
            name: base64.b64encode(Path(name).read_bytes()).decode()
            for name in ("libswap.so", "libbridge.so")
        },
        "redirects": [
            (library, hidden[library][1] + offset, placed[name][1], own[name][0] == "T")
            for name in redirected
            for library, offset in [hidden[name]]
        ],
        "unreplaced": sorted({*twice} - {*redirected}),
    }


def _initialisers(library: str, files: Files) -> Iterator[int]:
    """Of the wheel's own copies. Among files of one name, it is the one with the same symbols."""
    theirs = symbols_by_file(library)
    for file, symbols in files:
        names = {name for name, _, _ in symbols if name.startswith("_Z") and "ioinit" not in name}
        alike = [(sum(one[0] in names for one in own), own) for name, own in theirs if name == file]
        shared, own = max(alike, default=(0, []))
        yield from (
            at
            for name, _, at in own
            if shared and re.fullmatch(r"_GLOBAL__sub_I_.*(?<!cold)", name)
        )
