"""Reads the C++ of torch from a history, and says which files a change needs compiled."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from torch_repro.builds.git import GitHistory

SOURCE = re.compile(r"(?:aten/src|c10|torch/csrc|torch/headeronly)/.*\.(?:cpp|h)")
GENERATED = re.compile(r"/templates/|^tools/|^torchgen/|\.(?:yaml|in)$")
FOR_A_GPU = re.compile(
    r"\.(?:cu|cuh|hip|mm|metal)$|/(?:cuda|cudnn|hip|miopen|mps|metal|vulkan|xpu)/"
)
INCLUDE = re.compile(rb'^\s*#\s*include\s*[<"]([\w./-]+)[>"]', re.MULTILINE)
# Each takes up to 20 seconds, and as long again for its control.
MOST_FILES = 6


class NeedsBuildError(Exception):
    """Says why a change cannot be tried on a wheel."""


def for_this_device(paths: Iterable[str], *, on_gpu: bool) -> list[str]:
    """Those of the native files that a run depends on. Raises `NeedsBuildError`."""
    paths = list(paths)
    kept = [path for path in paths if on_gpu or not FOR_A_GPU.search(path)]
    for path in kept or paths:
        if FOR_A_GPU.search(path):
            raise NeedsBuildError(f"{path} is code for a GPU")
        if GENERATED.search(path):
            raise NeedsBuildError(f"other code is generated from {path}")
        if not SOURCE.fullmatch(path):
            raise NeedsBuildError(f"{path} is no C++ of ATen, c10 or torch/csrc")
    return kept


@dataclass(frozen=True)
class NativeSources:
    """As they were at the commit of a build."""

    history: GitHistory
    commit: str

    @cached_property
    def _tree(self) -> dict[str, str]:
        return self.history.tree(self.commit)

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        names = {path: self._tree[path] for path in paths if path in self._tree}
        contents = self.history.blobs(set(names.values()))
        return {path: contents[name] for path, name in names.items()}

    def to_compile(self, changed: Collection[str]) -> list[str]:
        """A changed header is sound only if every file that includes it is compiled again."""
        found, headers = set(changed), {path for path in changed if path.endswith(".h")}
        first = min(headers, default="")
        while headers and len(found) <= 2 * MOST_FILES:
            names = {posixpath.basename(path) for path in headers}
            phrases = [f"{name}{end}" for name in names for end in '>"']
            others = [
                path for path in self._tree if SOURCE.fullmatch(path) or GENERATED.search(path)
            ]
            users = {
                path
                for path, line in self.history.lines_with(phrases, self.commit, {*others})
                for name in INCLUDE.findall(line.encode()[line.encode().find(b"#") :])
                if headers & {*_places(name.decode(), path)}
                if not (FOR_A_GPU.search(path) or re.search(r"/tests?/|_test\.", path))
            }
            if generating := next(filter(GENERATED.search, users), None):
                raise NeedsBuildError(
                    f"{first} is also included by generated code, in {generating}"
                )
            headers = {path for path in users - found if path.endswith(".h")}
            found |= users
        files = sorted(path for path in found if path.endswith(".cpp"))
        if first and (headers or not 0 < len(files) <= MOST_FILES):
            raise NeedsBuildError(
                f"{first} is a header, whose inline code and class layouts would stay "
                "as they are in the many files that include it"
            )
        if len(files) > MOST_FILES:
            raise NeedsBuildError(f"it changes more than {MOST_FILES} files of C++")
        return files

    def with_headers(self, files: Mapping[str, bytes], installed: Path) -> dict[str, bytes]:
        """Adds those that they include and that the wheel's folder of headers lacks."""
        found, new = dict(files), dict(files)
        while new:
            included = (
                place
                for path, text in new.items()
                for name in INCLUDE.findall(text)
                for place in _places(name.decode(), path)
            )
            lacking = {
                path
                for path in included
                if path not in found and not (installed / path.removeprefix("aten/src/")).exists()
            }
            found |= (new := self.read(lacking))
        return found


def _places(name: str, includer: str) -> list[str]:
    """Where an included file may lie in the repository."""
    folders = ("", "aten/src", "torch/csrc/api/include", posixpath.dirname(includer))
    return [posixpath.normpath(posixpath.join(folder, name)) for folder in folders]
