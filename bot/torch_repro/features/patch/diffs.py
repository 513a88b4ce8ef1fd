"""Reads a diff and applies it with git, in a scratch folder that holds only the files it names."""

import re
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from torch_repro.builds.git import Git
from torch_repro.builds.tools import ToolError
from torch_repro.runner.overlays import NATIVE, TORCH_PACKAGES, Files, is_overlaid
from torch_repro.util.cancellation import Cancellation

# No run depends on these.
ASIDE = re.compile(r"(?:^|/)(?:tests?|testing_\w+|docs?|examples?|benchmarks?|\.\w+)/")
COMPILED = re.compile(
    r"\.(?:c|cc|cpp|cxx|cu|cuh|h|hpp|hip|m|mm|metal|pyx|pxd|rs|so|cmake)$|CMakeLists\.txt$"
)
SECONDS = 60


@dataclass(frozen=True)
class Diff:
    text: str
    # The import names of what it is for.
    packages: Collection[str]
    cancellation: Cancellation

    @cached_property
    def paths(self) -> list[str]:
        """In its repository. A renamed file has two. Raises `ToolError` for what is no diff."""
        return self._listed[1]

    @property
    def compiled_file(self) -> str | None:
        """The first that only a build can bring into effect."""
        return next(filter(self._needs_build, self.paths), None)

    def applied(self, read: Callable[[str], bytes | None], *, is_reversed: bool = False) -> Files:
        """The installed files that it changes, given a way to read them. Raises `ToolError`."""
        places = {path: place for path in self.paths if (place := self._installed_as(path))}
        if binary := places.keys() & self._listed[2]:
            raise ToolError(f"{min(binary)} is a binary file")
        if not places:
            return {}
        with tempfile.TemporaryDirectory() as scratch:
            for path, place in places.items():
                if (text := read(place)) is not None:
                    Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
                    Path(scratch, path).write_bytes(text)
            only = ("--include=" + re.sub(r"[*?[\\]", r"\\\g<0>", path) for path in places)
            self._git(
                scratch, self._listed[0], "--ignore-whitespace", *only, *["--reverse"] * is_reversed
            )
            results = {place: Path(scratch, path) for path, place in places.items()}
            if any(one.is_symlink() for one in results.values()):
                raise ToolError("it adds a symbolic link")
            return {
                place: one.read_bytes() if one.is_file() else None for place, one in results.items()
            }

    @cached_property
    def _listed(self) -> tuple[str, list[str], set[str]]:
        """How to strip its paths, the paths, and those of binary files."""
        found = []
        with tempfile.TemporaryDirectory() as scratch:
            # `diff -u` and `git diff --no-prefix` have no `a/` and `b/`.
            has_prefix = re.search(
                r"""^(?:diff --git|---|\+\+\+) "?[abciwo]/""", self.text, re.MULTILINE
            )
            for strip in ("-p1",) if has_prefix else ("-p0", "-p1"):
                both = (
                    self._git(scratch, strip, "--numstat", "-z", *way)
                    for way in ((), ("--reverse",))
                )
                rows = [row.split("\t", 2) for row in "".join(both).split("\0") if row]
                paths = list(dict.fromkeys(row[-1] for row in rows))
                found.append((strip, paths, {row[-1] for row in rows if row[0] == "-"}))
        return max(
            found,
            key=lambda one: sum(
                bool(self._installed_as(path) or NATIVE.fullmatch(path)) for path in one[1]
            ),
        )

    def _git(self, folder: str, *flags: str) -> str:
        text = self.text.replace("\r\n", "\n").removesuffix("\n") + "\n"
        git = Git(Path(folder), self.cancellation)
        try:
            return git("apply", "--whitespace=nowarn", *flags, "-", stdin=text, seconds=SECONDS)
        except ToolError as error:
            said = str(error).strip().split("\n")[0].removeprefix("error: ")
            raise ToolError(said.replace("patch failed:", "a hunk does not fit")) from error

    def _installed_as(self, path: str) -> str | None:
        parts = PurePosixPath(path).parts
        if ".." in parts or path.startswith("/"):
            return None
        if self.packages == TORCH_PACKAGES:
            return path if is_overlaid(path) else None
        names = {*self.packages, *(f"{one}.py" for one in self.packages)}
        at = next((at for at, part in enumerate(parts[:3]) if part in names), None)
        is_inside = at is not None and not ASIDE.search("/".join(parts[:at]) + "/")
        return (
            "/".join(parts[at:])
            if is_inside and not any(one.startswith(".") for one in parts)
            else None
        )

    def _needs_build(self, path: str) -> bool:
        if self.packages == TORCH_PACKAGES:
            # What torchgen writes is compiled into the wheel.
            return bool(
                NATIVE.fullmatch(path) or re.match(r"torchgen/.*\.py$|torch/lib/|CMakeLists", path)
            )
        return bool(COMPILED.search(path)) and not ASIDE.search(path)
