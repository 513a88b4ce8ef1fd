"""`torch-repro test` against bisecting with the whole suite by hand, which also checks its ranges.

    python -m benchmarks.suites PROJECT GOOD BAD NEW_FOLDER [-- PYTEST_ARGUMENTS]

By hand, plain pytest runs without a network, but can read the host's files. Installing torch is
timed on neither side: the store must hold the builds.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import uv

from benchmarks.measuring import BOT, PYTHON, row, seconds
from torch_repro.app.context import Context
from torch_repro.builds.bytecode import host_variables
from torch_repro.builds.store import SITE
from torch_repro.model.config import Config
from torch_repro.model.library import PART_OF_TORCH, TIED_TO_TORCH
from torch_repro.model.options import Options
from torch_repro.model.suite import SuiteResult
from torch_repro.runner.provisioner import Needs, Provisioner
from torch_repro.util.progress import Messages

# Torch's compiler needs the versions that it came with.
TORCHS_OWN = ("sympy", "mpmath", "networkx", "typing-extensions")


@dataclass
class ByHand:
    folder: Path
    provisioner: Provisioner
    arguments: Sequence[str]
    passed: dict[str, set[str]] = field(default_factory=dict)
    spent: float = 0

    def passes(self, test: str, version: str) -> bool:
        if version not in self.passed:
            wanted = self.provisioner.wanted(version, Needs(python=PYTHON, python_is_fixed=True))
            with self.provisioner.composed(wanted) as layers:
                # An installed torch would have its bytecode.
                self._pytest(layers, "--collect-only")
                self.spent += seconds(lambda: self._run(layers, version))
        return test in self.passed[version]

    def first_bad(self, test: str, releases: Sequence[str]) -> str:
        good, bad = 0, len(releases) - 1
        if not self.passes(test, releases[good]) or self.passes(test, releases[bad]):
            return "no change"
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if self.passes(test, releases[middle]) else (good, middle)
        return releases[bad]

    def install(self, installed: dict[str, str]) -> None:
        """All but torch, which comes from the store."""
        own = (one for one in installed if not (PART_OF_TORCH.match(one) or one in TORCHS_OWN))
        pins = [f"{name}=={installed[name]}" for name in own if name not in TIED_TO_TORCH]
        venv, env = self.folder / "venv", os.environ | {"UV_DEFAULT_INDEX": Config().indexes.pypi}
        for command in (
            ("venv", "--python", sys.executable, venv),
            ("pip", "install", "--python", venv, "--no-deps", *pins, "-e", self.folder / "project"),
        ):
            subprocess.run([uv.find_uv_bin(), "-q", *map(str, command)], env=env, check=True)

    def _pytest(self, layers: Mapping[str, Path], *flags: str) -> str:
        folder = self.folder
        env = host_variables(layers["python"], layers["torch"], folder) | {
            "PYTHONPATH": f"{folder}/venv/lib/python{PYTHON}/{SITE}:{layers['torch'] / SITE}",
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
            "PATH": f"{folder}/venv/bin:/usr/bin:/bin",
            "HF_HUB_OFFLINE": "1",
        }
        mounts = ("--ro-bind", "/", "/", "--dev", "/dev", "--bind", folder, folder)
        command = (
            "bwrap",
            *mounts,
            "--unshare-net",
            folder / "venv/bin/python",
            "-m",
            "pytest",
            *self.arguments,
        )
        return subprocess.run(
            [*map(str, command), *flags],
            cwd=folder / "project",
            env=env,
            capture_output=True,
            text=True,
        ).stdout

    def _run(self, layers: Mapping[str, Path], version: str) -> None:
        flags = ("-rpfE", "--tb=no", "--continue-on-collection-errors", "--color=no")
        output = self._pytest(layers, *flags)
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
    if not result.breakages:
        sys.exit("no test broke, so there is nothing to bisect")
    provisioner = Context(Config(), Options(), None, Messages()).provisioner_for_device()[0]
    listed = list(provisioner.builds)
    releases = listed[listed.index(result.good) : listed.index(result.bad) + 1]
    by_hand = ByHand(folder, provisioner, given.arguments)
    by_hand.install(result.breakages[0].finding.runs[0].installed)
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
