"""Imports a commit's Python files over binaries that were built from another commit.

Such files name operators and functions that these binaries may lack. A top-level statement that
fails is skipped, and a short definition that needs what is gone is replaced by the build's own.
"""

from __future__ import annotations
import __future__

import ast
import os
import re
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from . import BUILD_SITE, OVERLAY_SITE, SKIPPED

NATIVE_NAME = re.compile(r"\btorch\._C((?:\.\w+)+)")
# A longer definition is more than a wrapper around the binaries, and may hold the very change.
LONGEST_WRAPPER = 60


def install() -> None:
    strict = SourceFileLoader.exec_module

    def exec_module(self: SourceFileLoader, module: ModuleType) -> None:
        if not self.path.startswith(OVERLAY_SITE):
            strict(self, module)
            return
        try:
            strict(self, module)
        except Exception as error:
            line = _top_level_line(error, self.path)
            if line is None or _is_meant(error):
                raise
            _resume(self.path, line, error, module)
        _borrow_wrappers(self.path, module)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign,assignment]


def _top_level_line(error: Exception, path: str) -> int | None:
    stack = error.__traceback__
    while stack is not None and stack.tb_frame.f_code.co_filename != path:
        stack = stack.tb_next
    return stack.tb_lineno if stack else None


def _is_meant(error: Exception) -> bool:
    """It tells the importer that something optional is not here, and that may be ready for it."""
    if not isinstance(error, ImportError):
        return False
    # Python names the module that it could not find, or not find a name in. A `raise` does not.
    return not error.name or error.name.partition(".")[0] not in ("torch", "functorch", "torchgen")


def _note(path: str, what: str) -> None:
    os.write(2, f"{SKIPPED}{path[len(OVERLAY_SITE) :]} {what[:80]!r}\n".encode())


def _resume(path: str, failed_line: int, failure: Exception, module: ModuleType) -> None:
    statements = ast.parse(Path(path).read_bytes(), path).body
    failed = sum(_first_line(statement) <= failed_line for statement in statements) - 1
    if not isinstance(statements[failed], ast.ImportFrom):
        _note(path, str(failure))
        failed += 1
    for statement in statements[failed:]:
        for part in _parts(statement):
            _execute(part, path, module)


def _execute(statement: ast.stmt, path: str, module: ModuleType) -> None:
    postpones = vars(module).get("annotations") is __future__.annotations
    flags = __future__.annotations.compiler_flag if postpones else 0
    try:
        exec(compile(ast.Module([statement], []), path, "exec", flags, True), vars(module))
    except Exception as error:
        if _is_meant(error):
            raise
        _note(str(module.__file__), str(error))


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def _parts(statement: ast.stmt) -> list[ast.stmt]:
    """One missing name must not cost the others of its import."""
    if not isinstance(statement, ast.ImportFrom):
        return [statement]
    alone = (ast.ImportFrom(statement.module, [name], statement.level) for name in statement.names)
    return [ast.copy_location(one, statement) for one in alone]


def _borrow_wrappers(path: str, module: ModuleType) -> None:
    built = Path(BUILD_SITE + path[len(OVERLAY_SITE) :])
    if not built.exists() or built.samefile(path):
        return
    source, built_source = (file.read_text("utf-8") for file in (Path(path), built))
    names = set(NATIVE_NAME.findall(source)) - set(NATIVE_NAME.findall(built_source))
    gone = set(filter(_is_gone, names))
    if not gone:
        return
    lines, own = source.splitlines(), _wrappers(built_source)
    for name, definition in _wrappers(source).items():
        text = "\n".join(lines[definition.lineno - 1 : definition.end_lineno])
        if name in own and not gone.isdisjoint(NATIVE_NAME.findall(text)):
            _note(path, f"{name} is the build's")
            _execute(own[name], str(built), module)


def _is_gone(dotted: str) -> bool:
    found = sys.modules.get("torch._C")
    for name in dotted.split(".")[1:]:
        if isinstance(found, ModuleType) and not hasattr(found, name):
            return True
        found = getattr(found, name, None)
    return False


def _wrappers(source: str) -> dict[str, ast.stmt]:
    return {
        node.name: node
        for node in ast.parse(source).body
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)) and not node.decorator_list
        if 0 <= (getattr(node, "end_lineno", 0) or 0) - node.lineno < LONGEST_WRAPPER
    }
