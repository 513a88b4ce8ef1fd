"""Turns a Jupyter notebook, with its stored outputs, into a report."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any

import nbformat

from torch_repro.model.reading import SCRIPT_NAME
from torch_repro.model.report import Report
from torch_repro.reading.text.prompts import drop_magics
from torch_repro.source.syntax import Import, bound_name, loaded_names, parse
from torch_repro.util.errors import BadInputError

FENCE = "`````"
CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*%%(\w+)(.*)\n?")
# Under any other cell magic, such as %%bash or %%html, the cell is not Python.
RUNS_PYTHON = ("time", "timeit", "capture", "prun", "python", "python3", "memit")
SLIPS = ("NameError", "SyntaxError", "IndentationError", "ModuleNotFoundError", "KeyboardInterrupt")
WRITTEN_FILE = re.compile(
    r"""\s*(?P<append>(?:-a|--append) +)?['"]?(?:\./|/content/|/kaggle/working/)?"""
    r"""(?P<path>(?:\w[\w.-]*/)*\w[\w.-]*)['"]?\s*"""
)
RUN_FILE = re.compile(r"^\s*(?:!.*?\b(?:python[\d.]*|torchrun)|%run) .*?([\w/.-]+\.py)\b", re.M)
# IPython takes these without their `%`.
BARE_COMMAND = re.compile(r"^(?:(?:pip3?|conda) (?:un)?install|cd|ls|pwd)\b(?! *[=(.,\[]).*", re.M)


def notebook_report(text: str, source: str) -> Report:
    try:
        with warnings.catch_warnings(action="ignore"):
            notebook = nbformat.reads(text, as_version=4)  # type: ignore[no-untyped-call]
        files: dict[str, str] = {}
        body = "\n\n".join(_parts(notebook, files))
    except (ValueError, KeyError, AttributeError, TypeError, nbformat.ValidationError) as error:
        raise BadInputError(f"{source} is not a Jupyter notebook: {str(error)[:200]}") from error
    files.pop(SCRIPT_NAME, None)
    return Report(body=body, files=files, source=source)


def _parts(notebook: Any, files: dict[str, str]) -> Iterator[str]:
    """The prose, and one script for each cell that failed, or else one for the whole notebook."""
    yield from (cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    code: list[str] = []
    printed, has_failed = "", False
    of_colab = {"get_ipython"}
    cells = _as_they_ran([cell for cell in notebook.cells if cell.cell_type == "code"])
    for cell in (cell for cell in cells if cell is cells[-1] or not _is_abandoned(cell)):
        text, output = str(cell.source).replace("\r\n", "\n"), "".join(map(_text_of, cell.outputs))
        if magic := CELL_MAGIC.match(text):
            text = text[magic.end() :]
            if magic[1] in ("writefile", "file") and (file := WRITTEN_FILE.fullmatch(magic[2])):
                before = files.get(file["path"], "") if file["append"] else ""
                files[file["path"]] = before + text.rstrip("\n") + "\n"
            if magic[1] not in RUNS_PYTHON:
                continue
        if (run := RUN_FILE.search(text)) and (name := run[1].removeprefix("./")) in files:
            has_failed = True
            logged = "".join(one.text for one in cell.outputs if one.output_type == "stream")
            yield from (_fenced(files[name], "python"), _fenced(run[0].lstrip("! "), "sh"))
            yield from (_fenced(logged), *_errors_of(cell))
            continue
        text = _without_set_up(BARE_COMMAND.sub("", text), of_colab)
        if _only_sets_up(text):
            continue
        printed += output
        if errors := _errors_of(cell):
            has_failed = True
            yield from (_fenced("\n\n".join([*code, _printing(text, cell)]), "python"), errors[0])
        else:
            code.append(_printing(text, cell))
    if code and not has_failed:
        yield _fenced("\n\n".join(code), "python")
        yield f"Output:\n{_fenced(printed)}" if printed.strip() else ""
    if version := notebook.metadata.get("language_info", {}).get("version"):
        yield f"Python version: {version}"


def _is_abandoned(cell: Any) -> bool:
    """It ended in a slip of the author's, who then went on to other cells."""
    return any(output.get("ename") in SLIPS for output in cell.outputs)


def _as_they_ran(cells: list[Any]) -> list[Any]:
    """A cell that never ran counts only below all that did, since a crash leaves it no number."""
    ran = [cell for cell in cells if cell.get("execution_count")]
    last = max((at for at, cell in enumerate(cells) if cell.get("execution_count")), default=-1)
    return [*sorted(ran, key=lambda cell: int(cell.execution_count)), *cells[last + 1 :]]


def _without_set_up(code: str, of_colab: set[str]) -> str:
    """Without the statements that use Colab or IPython. `of_colab` gains the names they bind."""
    plain = drop_magics(code)
    tree, lines, dropped = parse(plain), plain.split("\n"), set[int]()
    for node in tree.body if tree else ():
        if isinstance(node, Import) and re.search(r"\bgoogle(\.| import )colab", ast.unparse(node)):
            of_colab.update(map(bound_name, node.names))
        elif isinstance(node, ast.Try) or of_colab.isdisjoint(loaded_names(node)):
            continue
        dropped.update(range(node.lineno - 1, node.end_lineno or 0))
    return (
        "\n".join(line for at, line in enumerate(lines) if at not in dropped) if dropped else code
    )


def _only_sets_up(code: str) -> bool:
    tree = parse(drop_magics(code))
    return tree is not None and not tree.body


def _printing(code: str, cell: Any) -> str:
    """A cell shows the value of its last expression, and a script has to print it."""
    tree = parse(drop_magics(code))
    shown = any(output.output_type == "execute_result" for output in cell.outputs)
    if not (shown and tree and tree.body and isinstance(last := tree.body[-1], ast.Expr)):
        return code
    value = ast.get_source_segment(drop_magics(code), last) or ""
    before, _, after = code.rpartition(value)
    return f"{before}print(repr(({value}))){after}"


def _errors_of(cell: Any) -> list[str]:
    errors = (output for output in cell.outputs if output.output_type == "error")
    return [_fenced(f"{error.ename}: {error.evalue}") for error in errors]


def _text_of(output: Any) -> str:
    if output.output_type == "execute_result":
        return f"{output.data.get('text/plain', '')}\n"
    return str(output.text) if output.output_type == "stream" and output.name == "stdout" else ""


def _fenced(text: str, tag: str = "") -> str:
    return f"{FENCE}{tag}\n{text.rstrip()}\n{FENCE}"
