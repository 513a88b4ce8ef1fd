"""An existing environment, such as a source build, and which of its folders a sandbox needs."""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from torch_repro.builds.installed import installed_versions
from torch_repro.builds.interpreters import LINKED_LIBRARY, SYSTEM_LIBRARY
from torch_repro.builds.store import SITE
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.errors import BadInputError

# It finds torch without importing it, which takes seconds.
DESCRIBE = """
import importlib.util, json, os, pathlib, runpy, sys
sites = [pathlib.Path(path) for path in sys.path if path.endswith("-packages")]
names = {"torch", "torchgen", "functorch", "torchvision", "torchaudio", "triton"}
read = lambda file: file.read_text(errors="replace") if file.is_file() else ""
for site in sites:
    # An editable install puts a folder on the path, or names its modules for an import hook.
    for line in (line for file in site.glob("*.pth") for line in read(file).splitlines()):
        if line.strip() and os.path.isdir(os.path.join(site, line)):
            names.update(file.parent.name for file in (site / line).glob("*/__init__.py"))
    for about in site.glob("*.dist-info"):
        # Asking meson-python's hook for a module would start a build.
        hooked = "editable" in read(about / "direct_url.json")
        if hooked and "_editable_loader" not in read(about / "RECORD"):
            names.update([about.name.partition("-")[0], *read(about / "top_level.txt").split()])
packages = {}
for name in sorted(filter(str.isidentifier, names)):
    spec = importlib.util.find_spec(name)
    if spec and spec.has_location and not spec.submodule_search_locations:
        packages[os.path.basename(spec.origin)] = [os.path.realpath(spec.origin)]
    if spec and spec.origin and spec.submodule_search_locations:
        packages[name] = sorted(set(map(os.path.realpath, spec.submodule_search_locations)))
files = [os.path.join(folder, "version.py") for folder in packages.get("torch", ())]
about = next((runpy.run_path(file) for file in files if os.path.exists(file)), {})
print(json.dumps(dict(
    python="%d.%d" % sys.version_info[:2], executable=sys.executable, packages=packages,
    sites=list(map(os.path.realpath, sites)),
    version=about.get("__version__"), cuda=about.get("cuda"), commit=about.get("git_version"))))
"""
LIBRARIES = "/opt/libraries/lib"
# These load their other parts by name, where ldd does not see it.
FAMILY = re.compile(r"lib(mkl|cudnn|nvrtc)")
# The engine brings the driver's libraries, and the image the C library.
PROVIDED = re.compile(r"libcuda\.so|libnvidia-|ld-linux")


@dataclass(frozen=True)
class LocalBuild:
    # As the user gave it.
    path: Path
    executable: Path
    version: str
    python: str
    cuda: str | None
    commit: str | None
    # Host files and folders by their place in the sandbox, and the places to search.
    mounts: Mapping[str, Path]
    import_path: tuple[str, ...]
    library_path: tuple[str, ...]
    # The version of each installed distribution.
    libraries: Mapping[str, str] = field(default_factory=dict)


def find_local_build(path: Path, tools: Tools) -> LocalBuild:
    """`path` is an interpreter, or the folder of a virtual or conda environment."""
    given = path.expanduser().absolute()
    executable = given / "bin/python" if given.is_dir() else given
    try:
        about = json.loads(tools.run(executable, "-c", DESCRIBE).strip().rpartition("\n")[2])
    except (OSError, ToolError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise BadInputError(f"--with-python: {executable} is no working Python: {cause}") from error
    if not about["version"]:
        raise BadInputError(f"--with-python: {executable} has no torch installed")
    if len(about["packages"]["torch"]) > 1:
        raise BadInputError(
            f"--with-python: the torch of {executable} is split over several folders. "
            "Install it without --editable"
        )

    sites = [Path(site) for site in dict.fromkeys(about["sites"]) if Path(site).is_dir()]
    mounts = {f"/opt/local{at}/{SITE}": site for at, site in enumerate(sites)}
    import_path = (f"/opt/checkout/{SITE}", *mounts)
    # Only the packages of a checkout. The rest of it, `.git` above all, may hold a token.
    mounts |= {
        f"{import_path[0]}/{name}": Path(folders[0])
        for name, folders in about["packages"].items()
        if Path(folders[0]).parent not in sites
    }
    library_path = {LIBRARIES: None}
    for library in _linked(Path(about["packages"]["torch"][0])):
        place = _place_of(library.parent, mounts)
        if place and _place_of(library.resolve(), mounts):
            library_path[place] = None
        else:
            mounts[f"{LIBRARIES}/{library.name}"] = library.resolve()
    commit = about["commit"] if re.fullmatch(r"[0-9a-f]{40}", str(about["commit"])) else None
    return LocalBuild(
        path,
        Path(about["executable"]),
        str(about["version"]),
        about["python"],
        about["cuda"],
        commit,
        mounts,
        import_path,
        tuple(library_path),
        installed_versions(sites),
    )


def _place_of(path: Path, mounts: Mapping[str, Path]) -> str | None:
    inside = (place for place, folder in mounts.items() if path.is_relative_to(folder))
    return next((str(place / path.relative_to(mounts[place])) for place in inside), None)


def _linked(torch: Path) -> list[Path]:
    binaries = [*torch.glob("*.so"), *torch.glob("lib/*.so*")]
    # Its status is ignored: one file that is no library does not spoil the rest.
    listing = subprocess.run(["ldd", *binaries], capture_output=True, errors="replace").stdout
    found = {Path(path) for _, path in LINKED_LIBRARY.findall(listing)}
    libraries = {path.parent.resolve() / path.name for path in found}
    return sorted(set(_with_families(filter(_is_needed, libraries))))


def _is_needed(library: Path) -> bool:
    # A conda environment brings a C++ library of its own.
    from_system = library.parts[1] in {"usr", "lib", "lib64"} and SYSTEM_LIBRARY.match(library.name)
    return not (from_system or PROVIDED.match(library.name))


def _with_families(libraries: Iterable[Path]) -> Iterator[Path]:
    for library in libraries:
        yield library
        if family := FAMILY.match(library.name):
            yield from filter(Path.is_file, library.parent.glob(f"{family[0]}*.so*"))
