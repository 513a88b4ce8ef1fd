"""`torch-repro test` against bisecting with the whole suite by hand, which also checks its ranges.

    python -m benchmarks.suites PROJECT GOOD BAD NEW_FOLDER [-- PYTEST_ARGUMENTS]

By hand, the project's code runs outside the sandbox, though without a network. Installing torch
is timed on neither side: the store must hold the builds.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import uv

from benchmarks.measuring import BOT, PYTHON, row, seconds
from torch_repro.builds.listing import list_all
from torch_repro.model.config import Config
from torch_repro.model.library import TIED_TO_TORCH
from torch_repro.model.suite import SuiteResult
from torch_repro.search.controls import PART_OF_TORCH

# Torch's compiler needs the versions that it came with.
TORCHS_OWN = ("sympy", "mpmath", "networkx", "typing-extensions")


@dataclass
class ByHand:
    folder: Path
    installed: dict[str, str]
    arguments: Sequence[str]
    passed: dict[str, set[str]] = field(default_factory=dict)
    spent: float = 0

    def passes(self, test: str, version: str) -> bool:
        if version not in self.passed:
            python = self._install(version)
            self.spent += seconds(lambda: self._run(python, version))
        return test in self.passed[version]

    def first_bad(self, test: str, releases: Sequence[str]) -> str:
        good, bad = 0, len(releases) - 1
        if not self.passes(test, releases[good]) or self.passes(test, releases[bad]):
            return "no change"
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if self.passes(test, releases[middle]) else (good, middle)
        return releases[bad]

    def _install(self, version: str) -> Path:
        venv, env = self.folder / "venv", os.environ | {"UV_DEFAULT_INDEX": Config().indexes.pypi}
        own = (one for one in self.installed if not (PART_OF_TORCH.match(one) or one in TORCHS_OWN))
        pins = [f"{name}=={self.installed[name]}" for name in own]
        companions = [one for one in TIED_TO_TORCH if one in self.installed]
        install = ("pip", "install", "--python", venv, "--compile-bytecode")
        for command in (
            ("venv", "--clear", "--python", sys.executable, venv),
            (*install, "--no-deps", *pins, "--editable", self.folder / "project"),
            (*install, f"torch=={version}", *companions),
        ):
            words = [uv.find_uv_bin(), "-q", "--no-cache", *map(str, command)]
            subprocess.run(words, env=env, check=True)
        return venv / "bin/python"

    def _run(self, python: Path, version: str) -> None:
        offline = (
            "bwrap",
            "--dev-bind",
            "/",
            "/",
            "--unshare-net",
            "--tmpfs",
            f"{Path.home()}/.cache",
        )
        flags = ("-rp", "--tb=no", "--continue-on-collection-errors", "--color=no")
        output = subprocess.run(
            [*map(str, offline), str(python), "-m", "pytest", *self.arguments, *flags],
            cwd=self.folder / "project",
            env={"PATH": f"{python.parent}:/usr/bin:/bin", "HF_HUB_OFFLINE": "1"},
            capture_output=True,
            text=True,
        ).stdout
        (self.folder / f"{version}.log").write_text(output)
        lines = (line.partition(" ") for line in output.splitlines())
        self.passed[version] = {test for word, _, test in lines if word == "PASSED"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("project", "good", "bad", "folder"):
        parser.add_argument(name)
    parser.add_argument("arguments", nargs="*")
    given = parser.parse_args()
    folder = Path(given.folder).resolve()
    shutil.copytree(given.project, folder / "project", symlinks=True)
    config, saved = folder / "config.yml", folder / "result.json"
    config.write_text("store: {remember_attempts: false}\ncommits: {enabled: false}\n")
    flags = ["--good", given.good, "--bad", given.bad, "--python", PYTHON, "--config", str(config)]
    command = [*BOT, "test", given.project, *flags, "--json", str(saved), "--", *given.arguments]
    with (folder / "report.md").open("w") as report:
        ours = seconds(lambda: subprocess.run(command, stdout=report))
    result = SuiteResult.model_validate_json(saved.read_bytes())
    listed = list(list_all(Config().indexes).builds)
    releases = listed[listed.index(result.good) : listed.index(result.bad) + 1]
    by_hand = ByHand(folder, result.breakages[0].finding.runs[0].installed, given.arguments)
    print("| Measure | The bot | By hand | Result |\n|---|---|---|---|")
    for one in result.breakages:
        found = one.finding.introduced.first_bad if one.finding.introduced else "no range"
        checked = by_hand.first_bad(one.searched_test, releases)
        row(f"{one.searched_test}, of {len(one.tests)}", found, checked, str(found == checked))
    runs = f"{by_hand.spent:.0f} s in {len(by_hand.passed)} runs"
    row("Time", f"{ours:.0f} s", runs, f"{by_hand.spent / ours:.1f} times faster")
    shutil.rmtree(folder / "venv")


if __name__ == "__main__":
    main()
