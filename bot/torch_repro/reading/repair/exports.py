"""Finds the module from which a library offers a name. It reads the source, and runs none of it."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from importlib.util import resolve_name

from torch_repro.source.syntax import Definition, bound_name

_PACKAGE = ".__init__"


def import_lines(names: Collection[str], files: Mapping[str, str]) -> dict[str, str]:
    """The import of each name that the library offers. `files` are its sources, by path."""
    sources = {path.removesuffix(".py").replace("/", "."): text for path, text in files.items()}
    lines = {}
    for name in names:
        public = [one for one in _offering(name, sources) if "._" not in one]
        # Users import from the topmost package. Of two that are as high, either may be meant.
        depth = min((one.count(".") for one in public), default=0)
        topmost = [one for one in public if one.count(".") == depth]
        if len(topmost) == 1:
            lines[name] = f"from {topmost[0]} import {name}"
    return lines


def _offering(name: str, sources: Mapping[str, str]) -> set[str]:
    """The modules that define the name, and the packages above those that pass it on."""
    defines = re.compile(rf"^(?:class|def) {re.escape(name)}\b", re.M)
    homes = [
        one.removesuffix(_PACKAGE)
        for one, text in sources.items()
        if name in text and defines.search(text)
    ]
    found = set(homes)
    above = {home.rsplit(".", up)[0] for home in homes for up in range(1, home.count(".") + 1)}
    for package in sorted(above, key=lambda one: -one.count(".")):
        for module, taken in _taken(package, sources.get(package + _PACKAGE, "")):
            if taken in (name, "*") and module in found:
                found.add(package)
    # A function that no package passes on is a helper, and its name may be anyone's.
    return found if name[0].isupper() else {one for one in found if one + _PACKAGE in sources}


def _taken(package: str, source: str) -> Iterator[tuple[str, str]]:
    """Each name that a package imports, with the module that it comes from."""
    try:
        todo: list[ast.AST] = [ast.parse(source)]
        while todo:
            node = todo.pop()
            if isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((module, bound_name(alias)) for alias in node.names)
            elif not isinstance(node, Definition | ast.expr):
                todo += ast.iter_child_nodes(node)
    except (SyntaxError, ValueError, ImportError, RecursionError):
        return
