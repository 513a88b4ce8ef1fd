"""Adding the imports that a script lacks, and dropping those that only stand in its way."""

import ast
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from copy import copy
from functools import cache
from typing import Any

from torch_repro.source.names import undefined_names
from torch_repro.source.syntax import (
    Import,
    apply_edits,
    bound_name,
    calls,
    dotted,
    loaded_names,
    parse,
    prepend,
    replace_node,
)
from torch_repro.util.files import environment_data

# Each costs a search of the library's source.
MAX_WANTED = 50

_CLASS_NAME = re.compile(r"[A-Z]\w*[a-z]")


@cache
def _data() -> Any:
    return environment_data("imports")


@cache
def known_imports() -> dict[str, str]:
    """The import line for each name that people leave out."""
    data = _data()
    lines = {name: f"import {name}" for name in data["modules"]}
    lines |= {name: f"import {module} as {name}" for name, module in data["aliases"].items()}
    for module, names in data["members"].items():
        lines |= {name: f"from {module} import {name}" for name in names}
    return lines


def library_aliases(modules: Collection[str]) -> dict[str, str]:
    """The import line for each short name that these libraries' users give them."""
    return {
        name: f"import {module} as {name}"
        for library in modules
        for name, module in _data()["libraries"].get(library, {}).items()
    }


def imported_modules(tree: ast.AST) -> dict[str, set[str]]:
    """Each imported module, with the names taken from it."""
    modules: dict[str, set[str]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                modules.setdefault(alias.name, set())
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            modules.setdefault(module, set()).update(alias.name for alias in node.names)
    return modules


def wanted_from_a_library(scripts: Iterable[str]) -> tuple[str, ...]:
    """The undefined names that are used as a class or a function is, and not as a variable."""
    wanted = []
    for code in scripts:
        tree = parse(code)
        called = {dotted(call.func) for call in calls(tree)} if tree else set()
        wanted += [one for one in undefined_names(code) if one in called or _CLASS_NAME.match(one)]
    return tuple(one for one in dict.fromkeys(wanted) if one not in known_imports())[:MAX_WANTED]


def add_missing_imports(
    code: str, of_libraries: Mapping[str, str], about: str = ""
) -> tuple[str, list[str]]:
    """`of_libraries` holds the import lines that `known_imports` lacks, by name.

    `about` is the text that tells which libraries the report is about.
    """
    tree = parse(code)
    if tree is None:
        return code, []
    owners = {dotted(node.value) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    said = f"{about}\n{code}".lower()
    unsure = {
        name for name, others in _data()["unless"].items() if any(map(said.__contains__, others))
    }
    lines = []
    for name in undefined_names(code, despite_star=True):
        line = (
            of_libraries.get(name)
            if name in unsure
            else known_imports().get(name) or of_libraries.get(name)
        )
        # `time` or `dist` without a dot after it is a variable that was left out, not a module.
        if line and (line.startswith("from") or name in owners or name == "torch"):
            lines.append(line)
    lines.sort(key=lambda line: (line.split()[1] not in sys.stdlib_module_names, line.split()[1]))
    return prepend(code, tree, lines), [f"added {line}" for line in lines]


def correct_library_names(
    code: str, modules: Collection[str], available: Callable[[str], bool]
) -> tuple[str, list[str]]:
    """People retype an import from the project's name, as `pytorch_geometric` or `Kornia`."""

    def plain(name: str) -> str:
        return name.lower().replace("_", "").removeprefix("py")

    tree, meant = parse(code), {plain(module): module for module in modules}
    tops = {module.partition(".")[0] for module in imported_modules(tree)} if tree else set()
    wrong = {
        top: module
        for top in sorted(tops)
        # Beside the right name, the other is another package.
        if (module := meant.get(plain(top))) and module not in tops and not available(top)
    }
    for top, module in wrong.items():
        code = re.sub(rf"(?<![\w./]){top}\b", module, code)
    return code, [f"imported {module} in place of {top}" for top, module in wrong.items()]


def make_imports_absolute(code: str, files: Collection[str]) -> tuple[str, list[str]]:
    """The report's other files lie beside the script, and not in a package with it."""
    tree = parse(code)
    relative = [
        node
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, ast.ImportFrom) and node.level
        if f"{node.module}".replace(".", "/") + ".py" in files
    ]
    edits = (replace_node(n, ast.unparse(ast.ImportFrom(n.module, n.names, 0))) for n in relative)
    return apply_edits(code, edits), [f"made the import of {n.module} absolute" for n in relative]


def drop_unused_imports(code: str, available: Callable[[str], bool]) -> tuple[str, list[str]]:
    """Without the imports that would fail although nothing uses them."""
    tree = parse(code)
    if tree is None:
        return code, []
    used, edits, dropped = loaded_names(tree), [], []
    top_level = set(map(id, tree.body))
    for node in (node for node in ast.walk(tree) if isinstance(node, Import)):
        kept = []
        for alias in node.names:
            module = alias.name
            if isinstance(node, ast.ImportFrom):
                module = "." * node.level + (node.module or "")
            if available(module) or bound_name(alias) in used or alias.name == "*":
                kept.append(alias)
            else:
                dropped.append(module.partition(".")[0] or module)
        if len(kept) < len(node.names):
            rest = copy(node)
            rest.names = kept
            alone = id(node) in top_level and not node.col_offset and ";" not in code
            edits.append(replace_node(node, ast.unparse(rest) if kept else "" if alone else "pass"))
    repairs = [f"dropped the unused import of {name}" for name in dict.fromkeys(dropped)]
    return apply_edits(code, edits), repairs
