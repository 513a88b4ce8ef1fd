import csv
import json

import pytest

from tests.github.conftest import github, waits
from tests.support.index import Index, fill_with_tiny_torch
from tests.support.machine import torch_repro

__all__ = ["github", "waits"]


@pytest.fixture(scope="session")
def growing_index():
    """An index of its own, to which tests add builds."""
    index = Index()
    fill_with_tiny_torch(index)
    yield index
    index.close()


@pytest.fixture
def flags(tiny_config, bubblewrap_backend):
    return ("--config", tiny_config(), "--sandbox", "bubblewrap")


class Swept:
    def __init__(self, out, process):
        self.out, self.stdout, self.log = out, process.stdout, process.stderr
        self.findings = json.loads((out / "findings.json").read_text())
        with (out / "findings.csv").open(newline="") as file:
            self.rows = {row["key"]: row for row in csv.DictReader(file)}
        self.verdicts = {key: row["verdict"] for key, row in self.rows.items()}


@pytest.fixture
def swept(tmp_path):
    def swept(*arguments, out="out", command="sweep"):
        process = torch_repro(command, *arguments, "--out", tmp_path / out)
        assert process.returncode == 0, process.stderr
        return Swept(tmp_path / out, process)

    return swept
