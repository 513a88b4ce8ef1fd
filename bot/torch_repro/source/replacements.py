"""Replaces an API that was removed by its exact successor, and keeps every line in its place."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from torch_repro.source.syntax import (
    Edit,
    apply_edits,
    calls,
    dotted,
    end_of,
    full_name,
    import_origins,
    parse,
    replace_node,
    start_of,
)
from torch_repro.util.files import environment_data


@dataclass(frozen=True)
class Replacement:
    """One entry of `environments/replacements.yml`."""

    kind: str
    name: str
    error: str
    removed: str | None = None
    by: str = ""
    parameters: str = ""
    of: str = ""

    @property
    def repair(self) -> str:
        if self.kind == "keyword":
            return f"left out the removed argument {self.name}"
        old = f"torch.{self.name}" if self.kind == "call" else self.name
        return f"replaced the removed {old} by {self.by.lstrip('(').partition('(')[0]}"

    def is_named_in(self, text: str) -> bool:
        word = self.name.removeprefix("from ").partition(" ")[0].removeprefix("torch.")
        named = re.search(rf"(?<![a-z]){re.escape(word)}\b", re.sub(r"linalg\.\w+", "", text))
        return bool(named or re.search(self.error, text))


@cache
def replacements() -> tuple[Replacement, ...]:
    def of(entry: dict[str, str]) -> Replacement:
        kind = next(iter(entry))
        return Replacement(kind, entry.pop(kind), **entry)

    return tuple(map(of, environment_data("replacements")))


def replaced(code: str, replacement: Replacement) -> str:
    tree = parse(code)
    edits = {"call": _calls, "name": _names, "keyword": _keywords}[replacement.kind]
    return apply_edits(code, edits(tree, replacement)) if tree else code


def _calls(tree: ast.Module, one: Replacement) -> Iterator[Edit]:
    origins = import_origins(tree)
    first, _, rest = one.parameters.partition(", ")
    by = one.by.replace("torch.", "__import__('torch').")
    for function in (call.func for call in calls(tree)):
        name = full_name(function, origins)
        if name == f"torch.{one.name}":
            yield replace_node(function, f"(lambda {one.parameters}: {by})")
        elif isinstance(function, ast.Attribute) and function.attr == one.name:
            is_module = name.partition(".")[0] in {"torch", "numpy", "scipy"}
            if not is_module and dotted(function.value) != "self":
                receiver = ast.unparse(function.value)
                yield replace_node(function, f"(lambda {first}: lambda {rest}: {by})({receiver})")


def _names(tree: ast.Module, one: Replacement) -> Iterator[Edit]:
    for node in ast.walk(tree):
        if (isinstance(node, ast.ImportFrom) and ast.unparse(node) == one.name) or (
            isinstance(node, ast.Attribute) and dotted(node) == one.name != f".{node.attr}"
        ):
            yield replace_node(node, one.by)
        elif (
            isinstance(node, ast.Call)
            and dotted(node.func).endswith(one.name)
            and one.name[0] == "."
        ):
            line, column = end_of(node.func)
            yield Edit((line, column - len(one.name) + 1), (line, column), one.by[1:])


def _keywords(tree: ast.Module, one: Replacement) -> Iterator[Edit]:
    for call in (call for call in calls(tree) if re.search(one.of, dotted(call.func))):
        for keyword in (keyword for keyword in call.keywords if keyword.arg == one.name):
            breaks = "\n" * (end_of(keyword)[0] - keyword.lineno)
            yield Edit(start_of(keyword), end_of(keyword), f"**{{{breaks}}}")
