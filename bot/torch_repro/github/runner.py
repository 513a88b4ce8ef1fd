"""Lets the Action's steps talk to the runner, and pass their work on through a folder."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import Field, ValidationError

from torch_repro.model.finding import TEST_FILE, Finding
from torch_repro.model.options import Options
from torch_repro.model.patch import Patch
from torch_repro.model.reading import SCRIPT_NAME
from torch_repro.model.report import Report
from torch_repro.util.errors import BadInputError, ReproError, explaining_full_disk
from torch_repro.util.files import write_text
from torch_repro.util.text import one_line, printable
from torch_repro.util.values import Value, first_problem

REQUEST = "request.json"
FINDING = "finding.json"
MISTAKE = "mistake.json"
COMMENT = "comment.md"
LOGS = "logs"
SCRIPT = "script"
# Far above a real Finding, and small enough to parse at once.
MAX_BYTES = 32_000_000

V = TypeVar("V", bound=Value)

# An offered script is the author's, and stands if only it shows the failure.
Role = Literal["standing", "offered", "side"]

BUNDLE = "history.bundle"


def event() -> tuple[str, bytes]:
    """Returns the name and the payload of the event."""
    try:
        return os.environ["GITHUB_EVENT_NAME"], Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()
    except KeyError as error:
        raise BadInputError(f"{error.args[0]} is not set: this is a step of a workflow") from error
    except OSError as error:
        raise BadInputError(f"cannot read the event: {error}") from error


def log_url() -> str | None:
    try:
        return "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(
            os.environ
        )
    except KeyError:
        return None


def set_outputs(outputs: dict[str, str]) -> None:
    """A value is kept to one line, so that it cannot set another output."""
    lines = (f"{name}={printable(value)}".replace("\n", " ") for name, value in outputs.items())
    _append("GITHUB_OUTPUT", "\n".join(lines))


def summarise(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown + "\n")


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with open(path, "a", encoding="utf-8") as file:
            file.write(text + "\n")


@contextmanager
def guarded_log() -> Iterator[None]:
    """The runner obeys commands anywhere in a step's output; within this, it obeys none.

    Errors quote reports too, so they end here.
    """
    resume = secrets.token_hex(16)
    print(f"::stop-commands::{resume}", flush=True)
    failure = None
    try:
        with explaining_full_disk():
            yield
    except ReproError as error:
        print(printable(str(error)), file=sys.stderr)
        failure = error
    except Exception as error:
        print(printable(traceback.format_exc()), file=sys.stderr)
        failure = ReproError(f"the bot failed with {type(error).__name__}; see the log")
    finally:
        sys.stderr.flush()
        print(f"\n::{resume}::", flush=True)
    if failure:
        message = one_line(str(failure), 500).replace("%", "%25").replace("##[", "# #[")
        print(f"::error::{message}", flush=True)
        raise SystemExit(failure.exit_code)


def clear_results(folder: Path) -> None:
    """An earlier result must never be published for this event."""
    for name in (FINDING, MISTAKE, COMMENT):
        (folder / name).unlink(missing_ok=True)
    for name in (SCRIPT, LOGS):
        shutil.rmtree(folder / name, ignore_errors=True)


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


class Request(Value):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    report: Report
    options: Options
    fingerprint: str = Field(pattern=r"^[0-9a-f]{16}$")
    # A GPU may be used, and the script asks for one.
    wants_gpu: bool = False
    # It is fetched here, since the job that runs it has no token.
    patch: Patch | None = None
    role: Role = "standing"
    # The id and the text of the comment whose code is run. The id of the issue itself is 0.
    script: int = 0
    post: str | None = None


class Mistake(Value):
    """In place of a Finding: the request asks for what does not exist, such as torch 9.9."""

    message: str


@contextmanager
def own_history(folder: Path) -> Iterator[Path | None]:
    """Yields a clone of the bundle that the workflow handed over, or else the job's checkout.

    A bundle holds commits and nothing else, so no token of the job that made it comes with it.
    """
    bundle = folder / BUNDLE
    if not bundle.is_file():
        workspace = Path(os.environ.get("GITHUB_WORKSPACE", "."))
        yield workspace.resolve() if (workspace / ".git").exists() else None
        return
    with tempfile.TemporaryDirectory(prefix="torch-repro-history-") as clone:
        _git("clone", "--quiet", "--bare", str(bundle.resolve()), clone)
        # Only for the links to pull requests.
        server, name = (os.environ.get(one) for one in ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY"))
        if server and name:
            _git("-C", clone, "remote", "set-url", "origin", f"{server}/{name}")
        # The folder is uploaded again with the result.
        bundle.unlink()
        yield Path(clone)


def _git(*arguments: str) -> None:
    try:
        subprocess.run(["git", *arguments], check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        said = getattr(error, "stderr", None) or str(error)
        advice = "The runner needs git, and the checkout `fetch-depth: 0`"
        raise ReproError(f"cannot open {BUNDLE}: {said.strip()}", advice) from error
