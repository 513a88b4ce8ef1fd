"""A size-capped cache of immutable layers, safe to share between threads and processes."""

import fcntl
import json
import os
import platform
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from uuid import uuid4

import platformdirs

from torch_repro.util.cancellation import Cancellation, when_free
from torch_repro.util.errors import ObstacleError, ReproError, cause_of
from torch_repro.util.progress import Messages, Progress
from torch_repro.util.values import digest

GB = 10**9
# By default the store leaves a fifth of the disk's room, and stops at about 35 slim builds.
DISK_SHARE = 0.8
LARGEST_DEFAULT = 50 * GB
# The names of other machines' layers say what they are for.
DEFAULT_ARCHITECTURE = "x86_64"
# Follows a layer's name in staging, where a damaged one waits for its last user to finish.
DAMAGED = "~damaged~"
POLL_SECONDS = 0.05
# The folder in a layer that holds its packages.
SITE = "site-packages"

SIZE_FILE = ".size"
# The length of each file. Hashes would cost seconds on every start, and this a tenth of one.
LENGTHS_FILE = ".lengths"


@dataclass(frozen=True)
class Recipe:
    """How to make a layer."""

    label: str
    # Everything that decides the layer's content.
    inputs: object
    # Fills the first folder, and may use the second as scratch space.
    make: Callable[[Path, Path], None]
    expected_bytes: int = 0

    @property
    def name(self) -> str:
        machine = platform.machine()
        label = self.label if machine == DEFAULT_ARCHITECTURE else f"{self.label}-{machine}"
        return f"{label}-{digest(self.inputs)[:12]}"


@dataclass(frozen=True)
class Layer:
    name: str
    size: int
    last_used: float


def default_home() -> Path:
    home = os.environ.get("TORCH_REPRO_HOME") or platformdirs.user_cache_dir("torch-repro")
    return Path(home).expanduser().resolve()


class Store:
    def __init__(
        self, home: Path, max_bytes: int | None = None, progress: Progress | None = None
    ) -> None:
        self.home = home
        self._max_bytes, self._progress = max_bytes, progress or Messages()
        # Each layer is checked on its first use.
        self._checked: set[str] = set()
        self._folder, self._staging, self._locks = (
            home / folder for folder in ("layers", "staging", "locks")
        )
        for folder in (self._folder, self._staging, self._locks):
            _check_owner(home, folder)
            folder.mkdir(parents=True, exist_ok=True)

    @property
    def max_bytes(self) -> int:
        if self._max_bytes is not None:
            return self._max_bytes
        room = shutil.disk_usage(self.home).free + sum(layer.size for layer in self.layers())
        return min(LARGEST_DEFAULT, int(room * DISK_SHARE))

    def has(self, recipe: Recipe) -> bool:
        return recorded_size(self._folder / recipe.name) is not None

    def has_room(self, needed: int) -> bool:
        """Tells whether that many bytes fit without an eviction."""
        return sum(layer.size for layer in self.layers()) + needed <= self._capacity()

    def remove(self, name: str) -> None:
        """Unless it is in use."""
        with suppress(BlockingIOError), self._unused(name):
            self._discard(name)

    def exclusive(self, name: str) -> AbstractContextManager[None]:
        """Locks what the store's users must take turns at. Raises `BlockingIOError`."""
        return self._lock(f"{name}.turn")

    @contextmanager
    def use(self, recipe: Recipe, cancellation: Cancellation | None = None) -> Iterator[Path]:
        """Yields the layer's folder, made if need be, and safe from eviction for the block.

        `cancellation` ends the wait for another bot that is making it.
        """
        layer, making = self._folder / recipe.name, partial(self._lock, f"{recipe.name}.make")
        with self._lock(f"{recipe.name}.use", fcntl.LOCK_SH):
            with when_free(making, POLL_SECONDS, cancellation or Cancellation()):
                if recipe.name not in self._checked or not self.has(recipe):
                    self._set_aside_if_damaged(layer)
                if not self.has(recipe):
                    self._make(recipe, layer)
                self._checked.add(recipe.name)
            os.utime(layer)
            yield layer

    def layers(self) -> list[Layer]:
        """Lists the layers, the least recently used first."""
        found = []
        for layer in self._folder.iterdir():
            # Another process may evict a layer at any moment.
            with suppress(FileNotFoundError):
                found.append(Layer(layer.name, recorded_size(layer) or 0, layer.stat().st_mtime))
        return sorted(found, key=lambda layer: layer.last_used)

    def folders(self, pattern: str) -> list[Path]:
        """Those of the layers with such names, in the same order. Nothing holds them."""
        return [self._folder / one.name for one in self.layers() if fnmatch(one.name, pattern)]

    def damaged(self) -> dict[str, str]:
        """Says what is wrong with each layer that is no longer as it was made, by its name."""
        found = {layer: damage_of(layer) for layer in sorted(self._folder.iterdir())}
        return {layer.name: fault for layer, fault in found.items() if fault and layer.exists()}

    def prune(self, keep_bytes: int) -> list[Layer]:
        """Evicts layers that are not in use until at most `keep_bytes` are left."""
        for leftover in self._staging.iterdir():
            with suppress(BlockingIOError), self._unused(leftover.name.partition(DAMAGED)[0]):
                _delete(leftover)
        layers = self.layers()
        total = sum(layer.size for layer in layers)
        evicted = []
        for layer in layers:
            if total <= keep_bytes:
                break
            with suppress(BlockingIOError), self._unused(layer.name):
                self._discard(layer.name)
                total -= layer.size
                evicted.append(layer)
        return evicted

    def _set_aside_if_damaged(self, layer: Path) -> None:
        if os.path.lexists(layer) and (fault := damage_of(layer)):
            self._progress.say(f"{layer.name} is damaged, and is made again: {fault}")
            # Not deleted, since another bot may have it mounted.
            layer.rename(self._staging / f"{layer.name}{DAMAGED}{time.time_ns()}")

    def _make(self, recipe: Recipe, layer: Path) -> None:
        try:
            self.prune(self._capacity() - recipe.expected_bytes)
            self._discard(recipe.name)
            with self._scratch(recipe.name) as scratch:
                content = scratch / "layer"
                content.mkdir()
                recipe.make(content, scratch)
                seal(content)
                content.rename(layer)
        except OSError as error:
            raise ObstacleError("install", f"{recipe.label}: {cause_of(error)}") from error
        self.prune(self.max_bytes)

    def _capacity(self) -> int:
        held = sum(layer.size for layer in self.layers())
        return min(self.max_bytes, held + shutil.disk_usage(self.home).free)

    def _discard(self, name: str) -> None:
        # Moved away first, so that a half-deleted layer is never seen under its name. No folder
        # is made for that, since the disk may be full.
        leftover = self._staging / name
        _delete(leftover)
        with suppress(FileNotFoundError):
            (self._folder / name).rename(leftover / "discarded" if leftover.exists() else leftover)
        _delete(leftover)

    @contextmanager
    def _scratch(self, name: str) -> Iterator[Path]:
        # A fresh folder each time, in case the last one could not be emptied.
        parent = self._staging / name
        parent.mkdir(exist_ok=True)
        try:
            yield Path(tempfile.mkdtemp(dir=parent))
        finally:
            shutil.rmtree(parent, ignore_errors=True)

    def _unused(self, name: str) -> AbstractContextManager[None]:
        return self._lock(f"{name}.use")

    @contextmanager
    def _lock(self, name: str, mode: int = fcntl.LOCK_EX | fcntl.LOCK_NB) -> Iterator[None]:
        with (self._locks / name).open("a") as file:
            fcntl.flock(file, mode)
            yield


def _delete(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    # A stray file counts as a damaged layer.
    with suppress(OSError):
        path.unlink()


def _check_owner(home: Path, folder: Path) -> None:
    """One run with sudo is enough to leave locks and layers that this user cannot touch."""
    if (me := os.geteuid()) == 0:
        return
    # The home itself may be a shared folder, if this user can write in it.
    is_open = os.access(home, os.W_OK | os.X_OK)
    for path in (folder, *folder.glob("*")) if is_open else (home,):
        with suppress(FileNotFoundError, NotADirectoryError):
            if (owner := path.lstat().st_uid) != me:
                raise ReproError(
                    f"the store {home} belongs to another user (uid {owner}), "
                    "so set TORCH_REPRO_HOME to a folder of your own"
                )


def seal(layer: Path) -> None:
    """Records the layer's sizes, and lets the sandbox's user read it, whatever the umask."""
    size = 0
    for path in (layer, *layer.rglob("*")):
        status = path.lstat()
        size += status.st_blocks * 512
        mode = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
        if not stat.S_ISLNK(status.st_mode) and stat.S_IMODE(status.st_mode) != mode:
            path.chmod(mode)
    _record_lengths(layer)
    _write(layer / SIZE_FILE, str(size))


def recorded_size(layer: Path) -> int | None:
    try:
        return int((layer / SIZE_FILE).read_text())
    except (OSError, ValueError):
        return None


def damage_of(layer: Path) -> str | None:
    """Describes the first fault that is found, as the end of a sentence."""
    if recorded_size(layer) is None:
        return f"{SIZE_FILE} is unreadable"
    try:
        lengths = dict(json.loads((layer / LENGTHS_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return f"{LENGTHS_FILE} is unreadable"
    for name, length in lengths.items():
        try:
            if os.lstat(f"{layer}/{name}").st_size != length:
                return f"{name} has changed"
        except OSError:
            return f"{name} is missing"
    return None


def _record_lengths(layer: Path) -> None:
    lengths = {}
    for folder, folders, files in os.walk(layer):
        # Python renews those files itself, and does without one that is empty or missing.
        folders[:] = set(folders) - {"__pycache__"}
        inside = Path(folder).relative_to(layer)
        for name in files:
            # The seal's own files are the hidden ones at the top.
            if inside.parts or not name.startswith("."):
                lengths[str(inside / name)] = os.lstat(f"{folder}/{name}").st_size
    _write(layer / LENGTHS_FILE, json.dumps(lengths))


def _write(path: Path, text: str) -> None:
    """Writes a new file: the old one may be a link into another layer, or have a reader."""
    draft = path.with_name(f".{uuid4().hex}")
    draft.write_text(text)
    draft.chmod(0o644)
    draft.replace(path)
