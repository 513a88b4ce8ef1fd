"""Reads a diff and applies it with git, in a scratch folder that holds only the files it names."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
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
INSTALLED = re.compile(r"(?:site|dist)-packages/")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
# The start of one file's changes, unless git says that it is new, gone or renamed.
HEADER = re.compile(
    r"^(?P<git>diff --git .*\n(?:(?!diff |--- |@@ ).*\n)*)?"
    r"--- (?P<old>[^\t\n]+).*\n\+\+\+ (?P<new>[^\t\n]+).*\n(?=@@ )",
    re.MULTILINE,
)
SECONDS = 60

# Gives the content of an installed file, by its path in site-packages.
Read = Callable[[str], bytes | None]


@dataclass(frozen=True)
class Diff:
    text: str
    # The import names of what it is for.
    packages: Collection[str]
    cancellation: Cancellation
    is_reversed: bool = False

    @cached_property
    def clean(self) -> str:
        """Without what a terminal or an editor has added, and with one name for each file."""
        text = self.text.replace("\r\n", "\n").removesuffix("\n") + "\n"
        if re.search(rf"^{COLOUR.pattern}(?:--- |diff |@@)", text, re.MULTILINE):
            text = COLOUR.sub("", text)
        if re.search(r"^\+\+\+ .* $", text, re.MULTILINE):
            text = "\n".join(line.rstrip() for line in text.split("\n"))
        return HEADER.sub(_with_one_name, text)

    @cached_property
    def paths(self) -> list[str]:
        """As the diff has them. A renamed file has two. Raises `ToolError` for what is no diff."""
        return self._listed[1]

    @property
    def compiled_files(self) -> list[str]:
        """Those that only a compiler can bring into effect."""
        return list(filter(self._needs_build, self.paths))

    @property
    def file_of_another_package(self) -> str | None:
        """A diff of a whole environment may hold one, and it is not applied."""
        inside = (INSTALLED.split(path)[-1] for path in self.paths if INSTALLED.search(path))
        return next((path for path in inside if not self._installed_as(path)), None)

    def applied(self, read: Read, named: Callable[[str], Iterable[str]]) -> Files:
        """The installed files that it changes, or `ToolError`. `named` lists those of a name."""
        if places := self._places("", ""):
            return self.applied_to(places, read)
        if self.compiled_files:
            return {}
        # It was made in another folder than the repository's top.
        fitting, fault = [], ToolError("it changes no file that is installed")
        for move in sorted({move for path in self.paths for move in self._moves(path, named)}):
            try:
                if places := self._places(*move):
                    fitting.append(self.applied_to(places, read))
            except ToolError as error:
                fault = error
        if fitting[1:]:
            raise ToolError(f"it fits both {min(fitting[0])} and {min(fitting[1])}")
        if not fitting:
            raise fault
        return fitting[0]

    def _moves(self, path: str, named: Callable[[str], Iterable[str]]) -> Iterable[tuple[str, str]]:
        """What to take from the start of the path, and what to put there, to get to a file."""
        for place in named(PurePosixPath(path).name):
            if path.endswith(f"/{place}"):
                if not ASIDE.match(above := path.removesuffix(place)) or INSTALLED.search(above):
                    yield above, ""
            elif place.endswith(f"/{path}"):
                yield "", place.removesuffix(path)

    def _places(self, old: str, new: str) -> dict[str, str]:
        moved = {path: new + path.removeprefix(old) for path in self.paths if path.startswith(old)}
        return {path: place for path, own in moved.items() if (place := self._installed_as(own))}

    def applied_to(self, places: Mapping[str, str], read: Read) -> Files:
        if binary := places.keys() & self._listed[2]:
            raise ToolError(f"{min(binary)} is a binary file")
        before = {path: text for path, place in places.items() if (text := read(place)) is not None}
        with tempfile.TemporaryDirectory() as scratch:
            for path, text in before.items():
                Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, path).write_bytes(text)
            only = ("--include=" + re.sub(r"[*?[\\]", r"\\\g<0>", path) for path in places)
            flags = [
                *only,
                *["--reverse"] * self.is_reversed,
                *self._without_context(before.values()),
            ]
            self._git(scratch, self._listed[0], "--ignore-whitespace", *flags)
            results = {place: Path(scratch, path) for path, place in places.items()}
            if any(one.is_symlink() for one in results.values()):
                raise ToolError("it adds a symbolic link")
            return {
                place: one.read_bytes() if one.is_file() else None for place, one in results.items()
            }

    def _without_context(self, files: Collection[bytes]) -> list[str]:
        """A hunk of `-U0` has only its line number, which holds only for the very same file."""
        hashes = (*re.findall(r"index ([0-9a-f]{7,})\.\.", self.text),)
        blobs = (hashlib.sha1(b"blob %d\0" % len(text) + text).hexdigest() for text in files)
        if all(blob.startswith(hashes) for blob in blobs):
            return ["--unidiff-zero"]
        if re.search(r"^@@ -[1-9]\d*,0 ", self.clean, re.MULTILINE):
            raise ToolError("it adds lines without context, to another version of the file")
        whole = b"".join(files).decode(errors="replace")
        blocks = re.findall(r"(?:^-(?!-- ).*\n)+", self.clean, re.MULTILINE)
        is_unique = all(whole.count(f"\n{one}".replace("\n-", "\n")) < 2 for one in blocks)
        return ["--unidiff-zero"] * is_unique

    @cached_property
    def _listed(self) -> tuple[str, list[str], set[str]]:
        """How to strip its paths, the paths, and those of binary files."""
        # `diff -u` and `git diff --no-prefix` have no `a/` and `b/`.
        has_prefix = re.search(
            r"""^(?:diff --git|---|\+\+\+) "?[abciwo]/""", self.clean, re.MULTILINE
        )
        strip = "-p1" if has_prefix else "-p0"
        with tempfile.TemporaryDirectory() as scratch:
            ways = ((), ("--reverse",))
            both = "".join(self._git(scratch, strip, "--numstat", "-z", *way) for way in ways)
        rows = [row.split("\t", 2) for row in both.split("\0") if row]
        paths = (path for *_, path in rows if ".." not in path.split("/") and path[:1] != "/")
        return strip, list(dict.fromkeys(paths)), {row[-1] for row in rows if row[0] == "-"}

    def _git(self, folder: str, *flags: str) -> str:
        git = Git(Path(folder), self.cancellation)
        try:
            return git(
                "apply", "--whitespace=nowarn", *flags, "-", stdin=self.clean, seconds=SECONDS
            )
        except ToolError as error:
            said = str(error).strip().split("\n")[0].removeprefix("error: ")
            raise ToolError(said.replace("patch failed:", "a hunk does not fit")) from error

    def _installed_as(self, path: str) -> str | None:
        """For a path from the top of the repository."""
        parts = PurePosixPath(path).parts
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
        is_compiled = bool(COMPILED.search(path)) and not ASIDE.search(INSTALLED.split(path)[-1])
        if self.packages != TORCH_PACKAGES:
            return is_compiled
        # What torchgen writes is compiled into the wheel.
        is_generating = re.search(r"(?:^|/)torchgen/.*\.py$|^torch/lib/", path)
        is_read_by_inductor = re.search(r"(?:^|/)_inductor/", path)
        return bool(
            NATIVE.fullmatch(path) or is_generating or (is_compiled and not is_read_by_inductor)
        )


def _with_one_name(header: re.Match[str]) -> str:
    """Of a file and its copy, such as `a.py.orig`, the name that is most like an installed one."""
    names = [header["old"], header["new"]]
    if re.search(r"^(?:rename|copy|new|deleted) ", header["git"] or "", re.MULTILINE):
        return header[0]
    if "/dev/null" not in names:
        bare = [re.sub(r'^("?)[abciwo]/', r"\1", name) for name in names]
        best = min(bare, key=lambda name: (not INSTALLED.search(name), len(name.split("/")[-1])))
        names = [names[bare.index(best)]] * 2
    old, new = (re.sub(r"^(?!/dev/null$)(?:\.{0,2}/)+", "", name) for name in names)
    return f"--- {old}\t\n+++ {new}\t\n"
