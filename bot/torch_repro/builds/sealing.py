"""Records what a finished layer holds, and tells later whether it still does."""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

SIZE_FILE = ".size"
# The length of each file. Hashes would cost seconds on every start, and this a tenth of one.
LENGTHS_FILE = ".lengths"


def seal(layer: Path) -> None:
    """Also lets the sandbox's user read everything, whatever the umask."""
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
    """The first fault that is found, as the end of a sentence."""
    if recorded_size(layer) is None:
        return f"{SIZE_FILE} is unreadable"
    try:
        lengths = dict(json.loads((layer / LENGTHS_FILE).read_bytes()))
    except FileNotFoundError:
        # Release 0.1.0 made it. It is trusted as it is now.
        with suppress(OSError):
            _record_lengths(layer)
        return None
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
    """As a new file, since the old one may be a link into another layer, or have a reader."""
    draft = path.with_name(f".{uuid4().hex}")
    draft.write_text(text)
    draft.chmod(0o644)
    draft.replace(path)
