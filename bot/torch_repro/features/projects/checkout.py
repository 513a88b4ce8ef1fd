"""Copies a project's files into an archive. It runs none of them."""

import hashlib
import os
import re
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path, PurePosixPath

from torch_repro.builds.git import Git
from torch_repro.builds.store import Recipe
from torch_repro.builds.tools import ToolError
from torch_repro.sandbox.harness import PROJECT, PROJECT_ARCHIVE
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import BadInputError, as_bad_input
from torch_repro.util.values import digest

ARCHIVE = PurePosixPath(PROJECT_ARCHIVE).name
# Each attempt unpacks it into memory.
LARGEST_MB = 500
# Unless git tracks it, a hidden file may be a secret.
HIDDEN = re.compile(r"\.(?!coveragerc$|pytest\.).*")
# Where git cannot say what is ignored.
LEFT_OUT = re.compile(rf"{HIDDEN.pattern}|__pycache__|node_modules|.*\.egg-info")
MOST_NAMED = 5


@dataclass(frozen=True)
class Checkout:
    folder: Path
    # The hash of each file, or the target of a link, by its path.
    files: dict[str, str]
    # Both are None outside git.
    last_commit: date | None
    version: str | None
    # What is mounted and not copied, by its place in the project.
    data: Mapping[str, Path] = field(default_factory=dict)

    def text(self, path: str) -> str | None:
        """None unless it is one of the files, and is text."""
        with suppress(OSError, UnicodeError):
            return (self.folder / path).read_text("utf-8-sig") if path in self.files else None
        return None

    def lines_like(self, line: str, error: str) -> Iterator[str]:
        """Those that use the name of torch which this line uses, and which the error is about."""
        names = re.findall(r"\btorch(?:\.\w+)+", line)
        named = [re.escape(one) for one in names if f"'{one.rpartition('.')[2]}'" in error]
        for path in (one for one in self.files if named and one.endswith(".py")):
            for number, text in enumerate((self.text(path) or "").split("\n"), start=1):
                if re.search(rf"^[^#]*\b(?:{'|'.join(named)})\b", text):
                    yield f"{path}:{number}: {text.strip()}"

    @property
    def note_on_hidden_files(self) -> tuple[str, ...]:
        """A library may pass over a missing `.env` in silence, so no error need name it."""
        folders = sorted({PurePosixPath(name).parent for name in self.files})
        found = (path for folder in folders for path in sorted((self.folder / folder).glob(".*")))
        names = (str(path.relative_to(self.folder)) for path in found if path.is_file())
        left = [name for name in names if name not in self.files and ".git" not in name]
        note = (
            f"Hidden files that git does not track were left out, as they may hold secrets: "
            f"{', '.join(left[:MOST_NAMED])}. A run that fails or skips may miss one."
        )
        return (note,) * bool(left)

    @property
    def recipe(self) -> Recipe:
        def writable(member: tarfile.TarInfo) -> tarfile.TarInfo:
            member.mode |= 0o600
            return member

        def make(layer: Path, _scratch: Path) -> None:
            with tarfile.open(layer / ARCHIVE, "w") as archive:
                for name in self.files:
                    place = f"{PurePosixPath(PROJECT).name}/{name}"
                    archive.add(self.folder / name, place, recursive=False, filter=writable)

        return Recipe("project", digest(self.files), make)


def read_checkout(folder: Path, cancellation: Cancellation, data: Sequence[Path] = ()) -> Checkout:
    if not folder.is_dir():
        raise BadInputError(f"{folder} is not a folder")
    folder, last_commit, version = folder.resolve(), None, None
    mounted = {_place_of(one, folder): one.resolve() for one in data}
    if git := _git_around(folder, cancellation):
        with suppress(ToolError):
            last_commit = date.fromisoformat(git("log", "-1", "--format=%cs").strip())
            tag = re.search(r"\d+(\.\d+)+", git("describe", "--tags", "--abbrev=0"))
            version = tag[0] if tag else None
    with as_bad_input(f"cannot read {folder}"):
        # A link may lead to the rest of the host.
        paths = [
            one for one in _listed(folder, cancellation) if one.resolve().is_relative_to(folder)
        ]
        paths = [one for one in paths if not any(one.is_relative_to(folder / at) for at in mounted)]
        # Or to a file that is left out.
        own = {one for one in paths if one.is_file() and not one.is_symlink()}
        paths = [
            one for one in paths if one.resolve() in own or (one.is_symlink() and one.is_dir())
        ]
        if sum(one.lstat().st_size for one in paths) > LARGEST_MB * 2**20:
            advice = "Have git ignore its large files, or name them with --data."
            raise BadInputError(f"{folder} is larger than the limit of {LARGEST_MB} MB", advice)
        files = {str(one.relative_to(folder)): _content_of(one) for one in sorted(paths)}
    return Checkout(folder, files, last_commit, version, mounted)


def _place_of(data: Path, folder: Path) -> str:
    path = data.parent.resolve() / data.name
    if not data.exists() or folder.is_relative_to(data.resolve()):
        raise BadInputError(
            f"--data: {data} {'holds the project' if data.exists() else 'is not there'}"
        )
    return str(path.relative_to(folder)) if path.is_relative_to(folder) else path.name


def _git_around(folder: Path, cancellation: Cancellation) -> Git | None:
    tops = (one for one in (folder, *folder.parents) if (one / ".git").exists())
    return next((Git(top, cancellation) for top in tops), None)


def _listed(folder: Path, cancellation: Cancellation) -> Iterator[Path]:
    names = []
    if git := _git_around(folder, cancellation):
        try:
            tracked, untracked = (
                git("ls-files", which, "--exclude-standard", "--", str(folder)).split("\0")[:-1]
                for which in ("-zc", "-zo")
            )
        except ToolError as error:
            raise BadInputError(f"git cannot list {folder}: {error}") from error
        new = (git.folder / name for name in untracked)
        names = [git.folder / name for name in tracked]
        names += (
            one for one in new if not any(map(HIDDEN.fullmatch, one.relative_to(folder).parts))
        )
    for path in names:
        is_submodule = path != folder and not path.is_symlink() and (path / ".git").exists()
        yield from _listed(path, cancellation) if is_submodule else [path]
    for parent, folders, files in () if names else os.walk(folder):
        kept = (one for one in folders if not Path(parent, one, "pyvenv.cfg").exists())
        folders[:] = [one for one in kept if not LEFT_OUT.fullmatch(one)]
        yield from (Path(parent, one) for one in (*folders, *files) if not LEFT_OUT.fullmatch(one))


def _content_of(path: Path) -> str:
    if path.is_symlink():
        return os.readlink(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
