"""An existing environment, such as a source build, and which of its folders a sandbox needs.

It may be a stranger's pull request, so its files are only read. Not even its Python is started.
"""

import ast
import json
import os
import re
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from torch_repro.builds.interpreters import (
    SYSTEM_LIBRARY,
    copy_interpreter,
    is_binary,
    linked_libraries,
)
from torch_repro.builds.libraries import installed_versions
from torch_repro.builds.store import SITE, Recipe
from torch_repro.runner.environments import _variables
from torch_repro.sandbox.backend import Environment
from torch_repro.sandbox.harness import PRECOMPILE_HEADERS
from torch_repro.source.syntax import parse
from torch_repro.util.errors import BadInputError, ObstacleError, cause_of
from torch_repro.util.files import read_text

LIBRARIES = "/opt/libraries/lib"
# These load their other parts by name, where no binary shows it.
FAMILY = re.compile(r"lib(mkl|cudnn|nvrtc)")
# The engine brings the driver's libraries, and the image the C library.
PROVIDED = re.compile(r"libcuda\.so|libnvidia-|ld-linux")
ASSIGNMENT = re.compile(r"""^(\w+)(?: *:[^=\n]*)? *= *['"]([\w.+!-]{1,64})['"]""", re.MULTILINE)
UNKNOWN = "unknown"

# A checkout has these beside its packages, and a script does not import them.
NOT_INSTALLED = ("setup.py", "conftest.py")


@dataclass(frozen=True)
class LocalBuild:
    # As the user gave it.
    path: Path
    # The environment's folder, and those of its checkouts.
    folders: tuple[Path, ...]
    # Why it cannot be run. None of the fields below is set then.
    obstacle: str | None = None
    interpreter: Recipe | None = None
    version: str = UNKNOWN
    python: str | None = None
    cuda: str | None = None
    commit: str | None = None
    # Host files and folders by their place in the sandbox, and the places to search.
    mounts: Mapping[str, Path] = field(default_factory=dict)
    import_path: tuple[str, ...] = ()
    library_path: tuple[str, ...] = ()
    # The version of each installed distribution.
    libraries: Mapping[str, str] = field(default_factory=dict)


def find_local_build(path: Path) -> LocalBuild:
    """`path` is an interpreter, or the folder of a virtual or conda environment."""
    given = path.expanduser().absolute()
    executable = given / "bin/python" if os.path.isdir(given) else given
    root = executable.parent.parent.resolve()
    try:
        executable.lstat()
        build = _read(path, executable, root)
    except FileNotFoundError as error:
        cause = f"{executable} is no working Python: {cause_of(error)}"
        raise BadInputError(f"--with-python: {cause}") from error
    except OSError as error:
        return LocalBuild(path, (root,), f"it cannot be read: {cause_of(error)}")
    except (ObstacleError, BadInputError) as error:
        return LocalBuild(path, (root,), str(error))
    if build is None:
        raise BadInputError(f"--with-python: {executable} has no torch installed")
    return build


def _read(path: Path, executable: Path, root: Path) -> LocalBuild | None:
    """Returns None if the environment has no torch."""
    file = root / "pyvenv.cfg"
    lines = read_text(file) if file.is_file() else ""
    settings = dict(re.findall(r"^([\w-]+) *= *(.*?)\s*$", lines, re.MULTILINE))
    base, stdlib = _base_interpreter(executable, settings)
    python = stdlib.name.removeprefix("python").rstrip("t")
    is_isolated = settings and settings.get("include-system-site-packages", "").lower() != "true"
    prefixes = [root, *([] if is_isolated else [Path.home() / ".local", stdlib.parents[1]])]
    sites = list(dict.fromkeys(site for one in prefixes for site in _sites(one, stdlib.name)))
    packages = {name: one for site in sites[::-1] for name, one in editable_packages(site).items()}
    packages = {name: place for name, place in packages.items() if place.parent not in sites}
    installed = [site / "torch" for site in sites if (site / "torch").is_dir()]
    torch = next(
        (one for one in installed if (one / "__init__.py").is_file()), packages.get("torch")
    )
    if torch is None and any(map(has_hooks, sites)) and "torch" in installed_versions(sites):
        raise ObstacleError(
            "environment", "only an import hook knows where its torch is, and none is run"
        )
    if torch is None:
        return None
    if torch not in installed and any(any(one.glob("**/*.so")) for one in installed):
        raise ObstacleError(
            "environment", "its torch lies in several folders; install it without --editable"
        )
    mounts = {f"/opt/local{at}/{SITE}": site for at, site in enumerate(sites)}
    # As in Python, what is installed comes before what a `.pth` file adds.
    import_path = (*mounts, f"/opt/checkout/{SITE}")
    # Only the packages of a checkout. The rest of it, `.git` above all, may hold a token.
    mounts |= {f"{import_path[-1]}/{name}": place for name, place in packages.items()}
    library_path = {LIBRARIES: None}
    for library in _linked(torch):
        place = _place_of(library.parent, mounts)
        if place and _place_of(library.resolve(), mounts):
            library_path[place] = None
        else:
            mounts[f"{LIBRARIES}/{library.name}"] = library.resolve()
    libraries, file = installed_versions(sites), torch / "version.py"
    about = dict(ASSIGNMENT.findall(read_text(file))) if file.is_file() else {}
    return LocalBuild(
        path,
        (root, *dict.fromkeys(place.parent for place in packages.values())),
        interpreter=_interpreter(base, stdlib, python),
        version=about.get("__version__") or libraries.get("torch", UNKNOWN),
        python=python,
        cuda=about.get("cuda"),
        commit=next(iter(re.findall(r"^[0-9a-f]{40}$", about.get("git_version", ""))), None),
        mounts=mounts,
        import_path=import_path,
        library_path=tuple(library_path),
        libraries=libraries,
    )


def _base_interpreter(executable: Path, settings: Mapping[str, str]) -> tuple[Path, Path]:
    """Finds the program that a virtual environment links or copies, and its standard library."""
    minor = re.match(r"3\.\d+", settings.get("version") or settings.get("version_info", ""))
    names = (f"python{minor[0]}" if minor else "python3", "python")
    at_home = [Path(settings["home"], name) for name in names if "home" in settings]
    for program in filter(is_binary, map(Path.resolve, (executable, *at_home))):
        name = program.name if re.fullmatch(r"python3\.\d+t?", program.name) else "python3.*"
        prefix = program.parent.parent
        for module in sorted(prefix.glob(f"lib*/{name}/os.py")):
            is_own = module.parent.resolve().is_relative_to(prefix)
            if is_own and re.fullmatch(r"python3\.\d\d?t?", module.parent.name):
                return program, module.parent
    raise ObstacleError(
        "environment", "its interpreter is no CPython 3 with a standard library beside it"
    )


def _sites(prefix: Path, name: str) -> Iterator[Path]:
    debian = (f"local/lib/{name}/dist-packages", "lib/python3/dist-packages")
    for folder in (f"lib/{name}/{SITE}", f"lib64/{name}/{SITE}", *debian):
        site = (prefix / folder).resolve()
        # A link could make any folder of the host a folder of packages.
        if site.is_dir() and site.name.endswith("-packages"):
            os.listdir(site)
            yield site


def _interpreter(program: Path, stdlib: Path, python: str) -> Recipe:
    prefix = stdlib.parents[1]
    extensions = (one.resolve() for one in sorted(prefix.glob(f"lib*/{stdlib.name}/lib-dynload")))
    paths = {
        "executable": str(program),
        "stdlib": str(stdlib),
        "extensions": str(next((one for one in extensions if one.is_relative_to(prefix)), stdlib)),
        "include": str(prefix / "include" / stdlib.name),
        "multiarch": sysconfig.get_config_var("MULTIARCH") or "",
    }
    inputs = [paths, program.stat().st_mtime]
    return Recipe(f"local-python-{python}", inputs, lambda layer, _: copy_interpreter(paths, layer))


def _place_of(path: Path, mounts: Mapping[str, Path]) -> str | None:
    inside = (place for place, folder in mounts.items() if path.is_relative_to(folder))
    return next((str(place / path.relative_to(mounts[place])) for place in inside), None)


def _linked(torch: Path) -> list[Path]:
    libraries = linked_libraries([*torch.glob("*.so"), *torch.glob("lib/*.so*")])
    return sorted(set(_with_families(filter(_is_needed, libraries))))


def _is_needed(library: Path) -> bool:
    # A conda environment brings a C++ library of its own.
    from_system = library.parts[1] in {"usr", "lib", "lib64"} and SYSTEM_LIBRARY.match(library.name)
    return not (from_system or PROVIDED.match(library.name))


def _with_families(libraries: Iterable[Path]) -> Iterator[Path]:
    for library in libraries:
        yield library
        if family := FAMILY.match(library.name):
            yield from filter(is_binary, library.parent.glob(f"{family[0]}*.so*"))


def local_environment(
    build: LocalBuild, python: Path, harness: Path, gpus: tuple[str, ...]
) -> Environment:
    paths = {
        "PYTHONPATH": ":".join((*build.import_path, f"/opt/harness/{SITE}")),
        "LD_LIBRARY_PATH": ":".join((*build.library_path, "/opt/python/lib")),
        PRECOMPILE_HEADERS: "0",
    }
    mounts = {"/opt/python": python, "/opt/harness": harness, **build.mounts}
    line = build.cuda.partition(".")[0] if gpus and build.cuda else "cpu"
    return Environment(mounts, _variables(line) | paths, line, gpus)


def editable_packages(site: Path) -> dict[str, Path]:
    """Finds each editable package's folder or module's file, by its name."""
    modules = {f"{name}.py" for name in _top_level_names(site)}.difference(NOT_INSTALLED)
    found: dict[str, Path] = {}
    for place in dict.fromkeys(_named_places(site)):
        # A hook names a package's folder, or each file in it.
        while (place.parent / "__init__.py").is_file() and place != place.parent:
            place = place.parent
        inside = place.iterdir() if place.is_dir() and not _is_package(place) else [place]
        for one in sorted(inside):
            is_module = one.name in modules and one.is_file() and one.resolve().suffix == ".py"
            if _is_package(one) or is_module:
                found.setdefault(one.name, one.resolve())
    return found


def has_hooks(site: Path) -> bool:
    return any(line.startswith("import") for line in _pth_lines(site))


def _is_package(path: Path) -> bool:
    with suppress(OSError):
        return path.name.isidentifier() and (path / "__init__.py").is_file()
    return False


def _pth_lines(site: Path) -> Iterator[str]:
    for file in filter(Path.is_file, sorted(site.glob("*.pth"))):
        yield from (line.strip() for line in read_text(file).splitlines())


def _named_places(site: Path) -> Iterator[Path]:
    """Yields the paths in `.pth` files and in the hooks that they import, and the checkouts."""
    for line in filter(None, _pth_lines(site)):
        if not line.startswith("import"):
            yield site / line
            continue
        hooks = (site / f"{name}.py" for name in re.findall(r"\bimport\s+(\w{1,200})", line))
        for tree in map(parse, (line, *(read_text(hook) for hook in hooks if hook.is_file()))):
            values = (getattr(node, "value", None) for node in (ast.walk(tree) if tree else ()))
            paths = (one for one in values if isinstance(one, str) and re.fullmatch(r"/.+/.+", one))
            for path in paths:
                yield from (Path(path), Path(f"{path}.py"))
    for file in site.glob("*.dist-info/direct_url.json"):
        with suppress(ValueError, KeyError, TypeError):
            origin = json.loads(read_text(file))
            if origin["dir_info"]["editable"]:
                checkout = Path(unquote(urlsplit(origin["url"]).path))
                yield from (checkout / "src", checkout)


def _top_level_names(site: Path) -> Iterator[str]:
    for about in site.glob("*.dist-info"):
        yield about.name.partition("-")[0]
        if (about / "top_level.txt").is_file():
            yield from read_text(about / "top_level.txt").split()
