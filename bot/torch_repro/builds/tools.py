"""Runs uv and the other trusted programs that make layers."""

import ctypes
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import uv

from torch_repro.util.cancellation import Cancellation
from torch_repro.util.host import require_linux

# The user's other uv settings could change what a layer holds without changing its key.
UV_SETTINGS_KEPT = re.compile(
    r"UV_(HTTP_|NATIVE_TLS|SYSTEM_CERTS|KEYRING|PYTHON_(DOWNLOADS|INSTALL_MIRROR|INSTALL_DIR))"
)
PR_SET_PDEATHSIG = 1
URL = re.compile(r"https?://[^\s`)]+")
# Enough for uv's error and its last cause.
LONGEST_EXPLANATION = 400


class ToolError(Exception):
    """A program failed. The text goes into a public comment, so it holds no URL."""

    def __init__(self, explanation: str) -> None:
        text, half = URL.sub("<url>", " ".join(explanation.split())), LONGEST_EXPLANATION // 2
        cut = len(text) > LONGEST_EXPLANATION
        super().__init__(f"{text[:half]} … {text[-half:]}" if cut else text)


@dataclass(frozen=True)
class Tools:
    cancellation: Cancellation

    def run(
        self, *command: str | Path, stdin: str = "", env: Mapping[str, str] | None = None
    ) -> str:
        require_linux()
        pipe = subprocess.PIPE
        # The kernel then ends the program with the bot, even if that is killed.
        end_with_bot = partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, int(signal.SIGKILL))
        with (
            subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env=env,
                cwd="/",
                errors="replace",
                preexec_fn=end_with_bot,
            ) as process,
            self.cancellation.stopping(process.kill),
        ):
            output, errors = process.communicate(stdin)
        if process.returncode:
            last_line = errors.strip().rpartition("\n")[2]
            explanation = last_line if "Traceback (most" in errors else errors
            raise ToolError(explanation or f"exit status {process.returncode}")
        return output

    def uv(self, *arguments: str | Path, scratch: Path, stdin: str = "", **settings: str) -> str:
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("UV_") or UV_SETTINGS_KEPT.match(name)
        }
        # The cache goes with the scratch folder, so it never takes room under the store's cap.
        common = ("--quiet", "--no-config", "--color=never", f"--cache-dir={scratch / 'uv'}")
        return self.run(uv.find_uv_bin(), *arguments, *common, stdin=stdin, env=env | settings)
