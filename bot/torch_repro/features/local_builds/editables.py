"""Finds the packages that an environment has installed in place, without running its hooks."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from torch_repro.source.syntax import parse
from torch_repro.util.files import read_text

# A checkout has these beside its packages, and a script does not import them.
NOT_INSTALLED = ("setup.py", "conftest.py")


def editable_packages(site: Path) -> dict[str, Path]:
    """Each package's folder or module's file, by its name there."""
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
    """The paths in `.pth` files, those in the hooks that they import, and the checkouts."""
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
