"""Runs git on one repository."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torch_repro.builds.tools import ToolError
from torch_repro.cancellation import Cancellation
from torch_repro.network import mirror_only

# Set when the bot is started from a hook, and they would point git at that other repository.
PLACES = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE)$")
SETTINGS = (
    "core.quotePath=false", "log.showSignature=false", "gc.auto=0", "maintenance.auto=false",
    # A transfer that stalls ends after 20 seconds.
    "http.lowSpeedLimit=1000", "http.lowSpeedTime=20",
)  # fmt: skip


@dataclass(frozen=True)
class Git:
    folder: Path
    cancellation: Cancellation

    def __call__(self, *arguments: str, stdin: str = "", seconds: float | None = None) -> str:
        return self.raw(*arguments, stdin=stdin, seconds=seconds).decode(errors="replace")

    def raw(
        self, *arguments: str, stdin: str = "", seconds: float | None = None, fetches: bool = True
    ) -> bytes:
        """Without `fetches`, a partial clone leaves missing what it does not have."""
        env = {name: text for name, text in os.environ.items() if not PLACES.match(name)}
        env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        # Or a folder that is no repository would be taken for the one around it.
        env["GIT_CEILING_DIRECTORIES"] = str(self.folder.parent)
        if mirror_only():
            env["GIT_ALLOW_PROTOCOL"] = "file"
        if not fetches:
            env["GIT_NO_LAZY_FETCH"] = "1"
        settings = (word for setting in SETTINGS for word in ("-c", setting))
        command, pipe = ["git", "-C", str(self.folder), *settings, *arguments], subprocess.PIPE
        try:
            process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
            )
        except FileNotFoundError as error:
            raise ToolError("git is not installed") from error

        def stop() -> None:
            # The whole group, since git's helpers hold its pipes.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        with process, self.cancellation.stopping(stop):
            try:
                output, errors = process.communicate(stdin.encode(), seconds)
            except subprocess.TimeoutExpired as error:
                raise ToolError(f"no answer within {seconds:g} seconds") from error
            finally:
                if process.returncode is None:
                    stop()
        if process.returncode:
            said = errors.decode(errors="replace")
            fatal = re.search("^fatal: (.*)", said, re.MULTILINE)
            raise ToolError(fatal[1] if fatal else said or f"exit status {process.returncode}")
        return output
