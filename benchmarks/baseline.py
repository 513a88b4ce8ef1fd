"""What a maintainer does by hand: a venv for each version, in a plain binary search."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import uv


class Baseline:
    """All venvs share one uv cache, as they would on a maintainer's machine."""

    def __init__(self, folder: Path, pypi: str) -> None:
        self.folder = folder
        self._env = os.environ | {"UV_CACHE_DIR": str(folder / "cache"), "UV_DEFAULT_INDEX": pypi}
        self.probed: dict[str, bool] = {}
        # When the first install and run had ended.
        self.first_answer: float | None = None

    def python(self, version: str) -> Path:
        venv = self.folder / version
        if not venv.exists():
            self._uv("venv", "--python", sys.executable, venv)
            # Without setuptools, inductor fails on some releases.
            self._uv("pip", "install", "--python", venv, f"torch=={version}", "numpy", "setuptools")
        return venv / "bin/python"

    def run(self, version: str, script: str) -> str:
        """The script's output. Each run starts with an empty compile cache."""
        python = self.python(version)
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "repro.py").write_text(script)
            # Where that variable is set, a venv would never get warm.
            env = os.environ | {"TMPDIR": scratch, "PYTHONDONTWRITEBYTECODE": ""}
            command: list[str | Path] = [python, "repro.py"]
            done = subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True)
            return done.stdout + done.stderr

    def bisect(
        self, releases: Sequence[str], reported: str, script: str, error: str
    ) -> tuple[str, str]:
        """The first and the last release with the error, given one that has it."""

        def fails(version: str) -> bool:
            if version not in self.probed:
                self.probed[version] = error in self.run(version, script)
                self.first_answer = self.first_answer or time.monotonic()
            return self.probed[version]

        def last_failing(outward: Sequence[str]) -> str:
            bad, good = 0, len(outward)
            while good - bad > 1:
                middle = (bad + good) // 2
                bad, good = (middle, good) if fails(outward[middle]) else (bad, middle)
            return outward[bad]

        if not fails(reported):
            raise RuntimeError(f"the baseline does not show the error on {reported}")
        at = releases.index(reported)
        last = releases[-1] if fails(releases[-1]) else last_failing(releases[at:-1])
        return last_failing(releases[at::-1]), last

    def _uv(self, *arguments: str | Path) -> None:
        subprocess.run([uv.find_uv_bin(), "--quiet", *arguments], env=self._env, check=True)
