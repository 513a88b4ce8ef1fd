"""Opens a history: a folder as it is, and a URL as a partial clone in the store."""

import fcntl
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from torch_repro.builds.git import Git, GitHistory
from torch_repro.builds.store import GB, SIZE_FILE, Recipe, Store
from torch_repro.builds.tools import ToolError
from torch_repro.model.config import URL
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.host import mirror_only
from torch_repro.util.progress import Progress
from torch_repro.util.text import without_credentials

PYTORCH = "https://github.com/pytorch/pytorch"
# PyTorch has thousands of other branches and tags, one or more for each open pull request.
PYTORCH_REFS = ("heads/main", "heads/nightly", "heads/release/*", "tags/v*")
ALL_REFS = ("heads/*", "tags/*")
ANSWER_SECONDS = 10


@contextmanager
def open_history(
    source: str,
    needed: Sequence[Sequence[str]],
    store: Store,
    cancellation: Cancellation,
    progress: Progress,
) -> Iterator[GitHistory]:
    """A clone is brought up to date only if it has none of the names of a `needed` commit."""
    if not URL.fullmatch(source):
        git = Git(Path(source), cancellation)
        git("rev-parse", "--git-dir")
        yield GitHistory(git)
        return
    is_new = False

    def update(git: Git) -> None:
        if mirror_only() and not source.startswith("file://"):
            raise ToolError("none is fetched in mirror-only mode")
        refs = PYTORCH_REFS if source.removesuffix(".git") == PYTORCH else ALL_REFS
        with progress.task(f"fetching the history of {without_credentials(source)}"):
            # With `--quiet`, the server says nothing while it packs, and seems to have stalled.
            fetch = (
                "fetch",
                "--progress",
                "--no-tags",
                "--no-write-fetch-head",
                "--filter=blob:none",
            )
            # It asks for nothing. `ls-remote` would list every pull request to get an answer.
            git(*fetch, "origin", "refs/none/*:refs/none/*", seconds=ANSWER_SECONDS)
            git(*fetch, "origin", *(f"+refs/{ref}:refs/{ref}" for ref in refs))

    def make(layer: Path, _scratch: Path) -> None:
        nonlocal is_new
        git, is_new = Git(layer, cancellation, source), True
        git("init", "--quiet", "--bare", "--template=")
        update(git)

    name = re.sub(
        r"\W+", "-", source.partition("?")[0].rstrip("/").rpartition("/")[2].removesuffix(".git")
    )
    # The one layer that grows. Git only adds files, so that is safe while others read it.
    with store.use(Recipe(f"history-of-{name[:40]}", source, make, GB), cancellation) as layer:
        history = GitHistory(Git(layer, cancellation, source))
        try:
            with (layer / "updating").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not (is_new or all(any(map(history.own_commit, names)) for names in needed)):
                    update(history.git)
            yield history
        finally:
            _note_size(layer)


def _note_size(layer: Path) -> None:
    size = sum(pack.stat().st_size for pack in layer.glob("objects/pack/pack-*"))
    with tempfile.NamedTemporaryFile("w", dir=layer, delete=False) as file:
        file.write(str(size))
    Path(file.name).replace(layer / SIZE_FILE)
