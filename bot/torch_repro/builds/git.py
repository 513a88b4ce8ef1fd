"""Runs git on one repository."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from torch_repro.builds.tools import ToolError
from torch_repro.cancellation import Cancellation
from torch_repro.network import mirror_only

# Set when the bot is started from a hook, and they would point git at that other repository.
PLACES = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE)$")
SETTINGS = (
    "core.quotePath=false", "log.showSignature=false", "gc.auto=0", "maintenance.auto=false",
    # It names a program to run.
    "core.fsmonitor=false",
    # Only a transfer that has stopped is ended. Packing a large history takes minutes.
    "http.lowSpeedLimit=1", "http.lowSpeedTime=120",
)  # fmt: skip


@dataclass(frozen=True)
class Git:
    folder: Path
    cancellation: Cancellation
    # The URL of a clone in the store. It may hold a password, so it is never written there.
    origin: str | None = field(default=None, repr=False)

    def __call__(self, *arguments: str, stdin: str = "", seconds: float | None = None) -> str:
        return self.raw(*arguments, stdin=stdin, seconds=seconds).decode(errors="replace")

    def raw(self, *arguments: str, stdin: str = "", seconds: float | None = None) -> bytes:
        env = {name: text for name, text in os.environ.items() if not PLACES.match(name)}
        env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        # Or a folder that is no repository would be taken for the one around it.
        env["GIT_CEILING_DIRECTORIES"] = str(self.folder.parent)
        if mirror_only():
            env["GIT_ALLOW_PROTOCOL"] = "file"
        settings = [word for setting in SETTINGS for word in ("-c", setting)]
        if self.origin:
            env["TORCH_REPRO_ORIGIN"] = self.origin
            settings.append("--config-env=remote.origin.url=TORCH_REPRO_ORIGIN")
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
