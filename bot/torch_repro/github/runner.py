"""The files and the log through which a step talks to the Actions runner."""

import os
import secrets
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch_repro.util.errors import BadInputError, ReproError, naming_a_full_disk
from torch_repro.util.text import one_line, printable


def event() -> tuple[str, bytes]:
    """The name and the payload of the event."""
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
        with naming_a_full_disk():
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
