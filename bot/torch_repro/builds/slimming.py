"""Makes a CUDA wheel small for the CPU: no GPU kernels, and stand-ins for NVIDIA's libraries."""

import ctypes
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection, GNUVerSymSection
from elftools.elf.hash import GNUHashSection
from elftools.elf.sections import SymbolTableSection

from torch_repro.builds.tools import Tools
from torch_repro.model.attempt import CALLED_EXIT_CODE, CALLED_MARKER

# libcuda is the driver. torch loads it on demand, and must find it missing.
NVIDIA_LIBRARY = re.compile(r"lib(cu(?!da\.so)|nccl|nv)\w*\.so")
SYMBOL_NAME = re.compile(r"[A-Za-z_]\w*")
# Some of torch's references to libstdc++ have no version either, and must not be captured.
NVIDIA_SYMBOL = re.compile(r"(_ZN?\d+)?(cu|nccl|nv)")

SOURCE = f"""
long write(int, const void *, unsigned long);
void _exit(int);
static void called(void) {{
    static const char message[] = "{CALLED_MARKER}\\n";
    write(2, message, sizeof message - 1);
    _exit({CALLED_EXIT_CODE});
}}
"""

# Symbols by their version, None for unversioned ones.
Symbols = dict[str | None, set[str]]

# Only NVIDIA's driver reads this section, and a sandbox without a GPU has no driver.
GPU_KERNELS = ".nv_fatbin"
# FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE
PUNCH_HOLE = 3
# The CUDA runtime may look at the first header.
KEPT_BYTES = 4096


def make_standins(site: Path, folder: Path, scratch: Path, tools: Tools) -> None:
    folder.mkdir()
    for soname, symbols in missing_libraries(site).items():
        source = SOURCE + "".join(
            f'void {name}(void) __attribute__((alias("called")));\n'
            for name in sorted(set().union(*symbols.values()))
        )
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{soname}", "-o", str(folder / soname)]
        if script := _version_script(symbols):
            (scratch / "versions").write_text(script)
            flags.append(f"-Wl,--version-script={scratch / 'versions'}")
        tools.run("cc", "-x", "c", "-", *flags, stdin=source)


def missing_libraries(site: Path) -> dict[str, Symbols]:
    """Finds the NVIDIA libraries that torch links and lacks, with the symbols that it uses."""
    own = [*site.glob("torch/lib/*.so*")]
    installed = {path.name for path in (*own, *site.glob("nvidia/*/lib/*.so*"))}
    missing: dict[str, Symbols] = {}
    with ExitStack() as files:
        libraries = [ELFFile(files.enter_context(path.open("rb"))) for path in own]
        tables = [
            section
            for library in libraries
            for section in library.iter_sections("SHT_GNU_HASH")
            if isinstance(section, GNUHashSection)
        ]
        for library in libraries:
            absent = [
                soname
                for soname in _needed(library)
                if NVIDIA_LIBRARY.match(soname) and soname not in installed
            ]
            if not absent:
                continue
            for soname in absent:
                missing.setdefault(soname, {})
            for name, provider, version in _imports(library):
                if provider in absent:
                    missing[provider].setdefault(version, set()).add(name)
                elif (
                    not provider
                    and NVIDIA_SYMBOL.match(name)
                    and not any(table.get_symbol(name) for table in tables)
                ):
                    # An unversioned symbol names no library, so any of them may define it.
                    missing[absent[0]].setdefault(None, set()).add(name)
    return missing


def _needed(library: ELFFile) -> list[str]:
    dynamic = library.get_section_by_name(".dynamic")
    assert isinstance(dynamic, DynamicSection)
    return [tag.needed for tag in dynamic.iter_tags("DT_NEEDED")]  # type: ignore[attr-defined]


def _imports(library: ELFFile) -> Iterator[tuple[str, str, str | None]]:
    """Yields each imported symbol, with its library and version if it names them."""
    symbols = library.get_section_by_name(".dynsym")
    versions = library.get_section_by_name(".gnu.version")
    needs = library.get_section_by_name(".gnu.version_r")
    hashes = library.get_section_by_name(".gnu.hash")
    assert isinstance(symbols, SymbolTableSection)
    origins: dict[int, tuple[str, str | None]] = {}
    if isinstance(needs, GNUVerNeedSection):
        origins = {
            version["vna_other"]: (str(provider.name), version.name)
            for provider, provided in needs.iter_versions()
            for version in provided
        }
    # Read in one piece: entry by entry, it takes as long as all the rest.
    keys = memoryview(versions.data()).cast("H") if isinstance(versions, GNUVerSymSection) else None
    # Undefined symbols come before the hashed ones, of which torch has some 100,000.
    count = symbols.num_symbols()
    if isinstance(hashes, GNUHashSection) and any(hashes.params["buckets"]):
        count = hashes.params["symoffset"]
    for index in range(count):
        symbol = symbols.get_symbol(index)
        required = symbol["st_shndx"] == "SHN_UNDEF" and symbol["st_info"]["bind"] == "STB_GLOBAL"
        if required and SYMBOL_NAME.fullmatch(symbol.name):
            provider, version = origins.get(keys[index] if keys else 0, ("", None))
            yield symbol.name, provider, version


def _version_script(symbols: Symbols) -> str:
    return "".join(
        f"{version} {{ global: {'; '.join(sorted(names))}; }};\n"
        for version, names in symbols.items()
        if version
    )


def trim(site: Path) -> None:
    """Removes torch's tests and, where the file system has sparse files, its GPU kernels."""
    shutil.rmtree(site / "torch/test", ignore_errors=True)
    for program in site.glob("torch/bin/test_*"):
        program.unlink()
    for library in site.glob("torch/lib/*.so"):
        with library.open("r+b") as file:
            kernels = ELFFile(file).get_section_by_name(GPU_KERNELS)
            if kernels and kernels["sh_size"] > KEPT_BYTES:
                span = kernels["sh_offset"] + KEPT_BYTES, kernels["sh_size"] - KEPT_BYTES
                ctypes.CDLL(None).fallocate(file.fileno(), PUNCH_HOLE, *map(ctypes.c_int64, span))
