"""The folder in which the steps pass their work on, and which is uploaded as the artifact."""

from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from torch_repro.errors import ReproError
from torch_repro.files import write_text
from torch_repro.finding import Finding
from torch_repro.inquiry.minimize.regression_tests import TEST_FILE
from torch_repro.repro import SCRIPT_NAME
from torch_repro.validation import first_problem
from torch_repro.values import Value

REQUEST = "request.json"
FINDING = "finding.json"
MISTAKE = "mistake.json"
COMMENT = "comment.md"
LOGS = "logs"
SCRIPT = "script"
# Far above a real Finding, and small enough to parse at once.
MAX_BYTES = 32_000_000

V = TypeVar("V", bound=Value)


def save(path: Path, value: Value) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, value.model_dump_json(indent=2) + "\n")


def save_script(folder: Path, finding: Finding) -> None:
    if finding.script is None:
        return
    files = {**finding.files, SCRIPT_NAME: finding.script}
    if finding.minimized and finding.minimized.test:
        files[TEST_FILE] = finding.minimized.test
    for name, text in files.items():
        path = folder / name
        if path.resolve().is_relative_to(folder.resolve()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")


def load(path: Path, kind: type[V]) -> V:
    """The file may come from the job that ran a stranger's code."""
    if path.is_symlink() or not path.is_file():
        raise ReproError(f"{path} is missing: the step that writes it did not finish")
    if path.stat().st_size > MAX_BYTES:
        raise ReproError(f"{path} is larger than {MAX_BYTES:,} bytes")
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise ReproError(f"{path} is not a {kind.__name__}: {first_problem(error)}") from error
