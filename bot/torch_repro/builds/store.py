"""A size-capped cache of immutable layers, safe to share between threads and processes."""

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from torch_repro.digests import digest
from torch_repro.errors import ObstacleError

GB = 10**9
# By default the store leaves a fifth of the disk's room, and stops at about 35 slim builds.
DISK_SHARE = 0.8
LARGEST_DEFAULT = 50 * GB
SIZE_FILE = ".size"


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
        return f"{self.label}-{digest(self.inputs)[:12]}"


@dataclass(frozen=True)
class Layer:
    name: str
    size: int
    last_used: float


def default_home() -> Path:
    home = os.environ.get("TORCH_REPRO_HOME") or platformdirs.user_cache_dir("torch-repro")
    return Path(home).expanduser().resolve()


class Store:
    def __init__(self, home: Path, max_bytes: int | None = None) -> None:
        self.home = home
        self._max_bytes = max_bytes
        self._folder, self._staging, self._locks = (
            home / folder for folder in ("layers", "staging", "locks")
        )
        for folder in (self._folder, self._staging, self._locks):
            folder.mkdir(parents=True, exist_ok=True)

    @property
    def max_bytes(self) -> int:
        if self._max_bytes is not None:
            return self._max_bytes
        room = shutil.disk_usage(self.home).free + sum(layer.size for layer in self.layers())
        return min(LARGEST_DEFAULT, int(room * DISK_SHARE))

    def has(self, recipe: Recipe) -> bool:
        return (self._folder / recipe.name / SIZE_FILE).exists()

    def has_room(self, needed: int) -> bool:
        """Whether that much fits without an eviction."""
        return sum(layer.size for layer in self.layers()) + needed <= self._capacity()

    def remove(self, name: str) -> None:
        """Unless it is in use."""
        with suppress(BlockingIOError), self._unused(name):
            self._discard(name)

    @contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """For something that the store's users must take turns at. Raises `BlockingIOError`."""
        with self._lock(f"{name}.turn", fcntl.LOCK_EX | fcntl.LOCK_NB):
            yield

    @contextmanager
    def use(self, recipe: Recipe) -> Iterator[Path]:
        """The layer's folder, made if need be, and safe from eviction until the block ends."""
        layer = self._folder / recipe.name
        with self._lock(f"{recipe.name}.use", fcntl.LOCK_SH):
            with self._lock(f"{recipe.name}.make", fcntl.LOCK_EX):
                if not self.has(recipe):
                    self._make(recipe, layer)
            os.utime(layer)
            yield layer

    def layers(self) -> list[Layer]:
        """Least recently used first."""
        found = []
        for layer in self._folder.iterdir():
            # Another process may evict a layer at any moment.
            with suppress(FileNotFoundError):
                size = int((layer / SIZE_FILE).read_text())
                found.append(Layer(layer.name, size, layer.stat().st_mtime))
        return sorted(found, key=lambda layer: layer.last_used)

    def prune(self, keep_bytes: int) -> list[Layer]:
        """Evicts layers that are not in use until at most `keep_bytes` are left."""
        for leftover in self._staging.iterdir():
            with suppress(BlockingIOError), self._unused(leftover.name):
                shutil.rmtree(leftover, ignore_errors=True)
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

    def _make(self, recipe: Recipe, layer: Path) -> None:
        try:
            self.prune(self._capacity() - recipe.expected_bytes)
            self._discard(recipe.name)
            with self._scratch(recipe.name) as scratch:
                content = scratch / "layer"
                content.mkdir()
                recipe.make(content, scratch)
                (content / SIZE_FILE).write_text(str(_seal(content)))
                content.rename(layer)
        except OSError as error:
            raise ObstacleError("install", f"{recipe.label}: {error.strerror}") from error
        self.prune(self.max_bytes)

    def _capacity(self) -> int:
        held = sum(layer.size for layer in self.layers())
        return min(self.max_bytes, held + shutil.disk_usage(self.home).free)

    def _discard(self, name: str) -> None:
        # Moved away first, so that a half-deleted layer is never seen under its name. No folder
        # is made for that, since the disk may be full.
        leftover = self._staging / name
        shutil.rmtree(leftover, ignore_errors=True)
        with suppress(FileNotFoundError):
            (self._folder / name).rename(leftover / "discarded" if leftover.exists() else leftover)
        shutil.rmtree(leftover, ignore_errors=True)

    @contextmanager
    def _scratch(self, name: str) -> Iterator[Path]:
        # A fresh folder each time: the uv of a killed bot may still be writing to the last one.
        parent = self._staging / name
        parent.mkdir(exist_ok=True)
        try:
            yield Path(tempfile.mkdtemp(dir=parent))
        finally:
            shutil.rmtree(parent, ignore_errors=True)

    @contextmanager
    def _unused(self, name: str) -> Iterator[None]:
        with self._lock(f"{name}.use", fcntl.LOCK_EX | fcntl.LOCK_NB):
            yield

    @contextmanager
    def _lock(self, name: str, mode: int) -> Iterator[None]:
        with (self._locks / name).open("a") as file:
            fcntl.flock(file, mode)
            yield


def _seal(folder: Path) -> int:
    """Lets the sandbox's user read everything, whatever the umask, and returns the size."""
    size = 0
    for path in (folder, *folder.rglob("*")):
        status = path.lstat()
        size += status.st_blocks * 512
        mode = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
        if not stat.S_ISLNK(status.st_mode) and stat.S_IMODE(status.st_mode) != mode:
            path.chmod(mode)
    return size
