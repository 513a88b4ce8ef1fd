"""Finds the repository's own git history in a job, which is a library's main branch."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch_repro.errors import ReproError

BUNDLE = "history.bundle"


@contextmanager
def own_history(folder: Path) -> Iterator[Path | None]:
    """From the bundle that the workflow handed over, or else the job's checkout.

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
