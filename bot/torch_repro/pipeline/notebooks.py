"""Turns a Jupyter notebook, with its stored outputs, into the text of a report."""

import ast
import warnings
from collections.abc import Iterator
from typing import Any

import nbformat

from torch_repro.code.syntax import parse
from torch_repro.errors import BadInputError
from torch_repro.reading.text.prompts import drop_magics
from torch_repro.report import Report

FENCE = "`````"


def notebook_report(text: str, source: str) -> Report:
    try:
        with warnings.catch_warnings(action="ignore"):
            notebook = nbformat.reads(text, as_version=4)  # type: ignore[no-untyped-call]
        body = "\n\n".join(_parts(notebook))
    except (ValueError, KeyError, AttributeError, TypeError, nbformat.ValidationError) as error:
        raise BadInputError(f"{source} is not a Jupyter notebook: {str(error)[:200]}") from error
    return Report(body=body, source=source)


def _parts(notebook: Any) -> Iterator[str]:
    """The prose, and one script for each cell that failed, or else one for the whole notebook."""
    yield from (cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    code: list[str] = []
    printed, has_failed = "", False
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        errors = [output for output in cell.outputs if output.output_type == "error"]
        printed += "".join(map(_text_of, cell.outputs))
        if errors:
            has_failed = True
            yield _fenced("\n\n".join([*code, _code_of(cell)]), "python")
            yield _fenced(f"{errors[0].ename}: {errors[0].evalue}")
        else:
            code.append(_code_of(cell))
    if not has_failed and any(map(str.strip, code)):
        yield _fenced("\n\n".join(code), "python")
        yield f"Output:\n{_fenced(printed)}" if printed.strip() else ""
    if version := notebook.metadata.get("language_info", {}).get("version"):
        yield f"Python version: {version}"


def _code_of(cell: Any) -> str:
    """A cell shows the value of its last expression, and a script has to print it."""
    code = str(cell.source)
    tree = parse(drop_magics(code))
    shown = any(output.output_type == "execute_result" for output in cell.outputs)
    if not (shown and tree and tree.body and isinstance(last := tree.body[-1], ast.Expr)):
        return code
    value = ast.get_source_segment(drop_magics(code), last) or ""
    before, _, after = code.rpartition(value)
    return f"{before}print(repr(({value}))){after}"


def _text_of(output: Any) -> str:
    if output.output_type == "execute_result":
        return f"{output.data.get('text/plain', '')}\n"
    return str(output.text) if output.output_type == "stream" and output.name == "stdout" else ""


def _fenced(text: str, tag: str = "") -> str:
    return f"{FENCE}{tag}\n{text.rstrip()}\n{FENCE}"
