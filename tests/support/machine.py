"""What the tests need of the machine, and how they run the product."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from torch_repro.model.config import Images
from torch_repro.sandbox.backend import UnavailableError
from torch_repro.sandbox.choosing import choose_backend

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "torch_repro"]


class Recorder:
    """Progress that only takes notes."""

    def __init__(self):
        self.lines = []

    @contextmanager
    def task(self, description):
        self.lines.append(description)
        yield

    def stage(self, description, done, left):
        self.lines.append(description)

    def say(self, message):
        self.lines.append(message)


def lacking(reason):
    """In CI, everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def backend_or_skip(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_REPRO_MIRROR_ONLY", "1")
        try:
            return choose_backend(name, Images(), Recorder())
        except UnavailableError as error:
            return lacking(f"no {name} sandbox: {error}")


def torch_repro(*arguments, stdin=None, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, **options)


def run_report(folder, text, *arguments, name="report.md"):
    """The Finding and the finished process of `torch-repro run`."""
    report, result = folder / name, folder / "finding.json"
    report.write_text(text)
    process = torch_repro("run", report, "--json", result, *arguments)
    assert process.returncode == 0, process.stderr
    return json.loads(result.read_text()), process


def outcomes(finding):
    return {run["torch"]: run["outcome"] for run in finding["runs"]}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def processes_naming(marker):
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in command.read_bytes():
                found.append(int(command.parent.name))
        except OSError:
            continue
    return found
