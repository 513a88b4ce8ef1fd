"""What a caller may name. It has read a stranger's text, so it may be following that text."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from torch_repro.github.patches import pull_reference
from torch_repro.github.sources import ONE_OF_MANY
from torch_repro.model.config import Config
from torch_repro.model.options import BUILD_NAME, Options
from torch_repro.model.report import Report, parse_reference
from torch_repro.reading.case_file import CaseFile
from torch_repro.reading.scripts.packages import allowed_distributions, allowed_packages
from torch_repro.util.errors import BadInputError
from torch_repro.util.yaml_files import parse_yaml

# A case's versions can reach the resolver, where a second line would name another package.
VERSION = re.compile(r"[\w.+!*-]*", re.ASCII)
ASK = "Only the person who starts the server can"


def default_folders(here: Path, home: Path) -> tuple[Path, ...]:
    """Some clients start a server in `/` or in the home folder, which nobody means to share."""
    return () if home.is_relative_to(here) else (here,)


@dataclass(frozen=True)
class Access:
    config: Config
    # Without links. A relative path starts from the first.
    folders: tuple[Path, ...]
    allow_gpu: bool = False

    @property
    def packages(self) -> dict[str, str]:
        """The distributions that a script may import, by import name."""
        return allowed_distributions(allowed_packages(self.config))

    def source(self, given: str) -> str:
        """An issue's name or an absolute path, so that the loader cannot take it another way."""
        named = ONE_OF_MANY.fullmatch(given)
        if named and (path := self._inside(named["file"])) and os.path.isfile(path):
            whole = f"{path}{given.removeprefix(named['file'])}"
            # The loader prefers a file of the whole name, which could be a link.
            return str(self._file(whole)) if os.path.lexists(whole) else whole
        if parse_reference(given):
            return self._on_github(given)
        return str(self._file(named["file"] if named and not self._inside(given) else given))

    def options(self, options: Options) -> Options:
        if options.package:
            self.check_package(options.package)
        if options.fetch_models and not self.config.models.fetch:
            raise BadInputError(
                "fetch_models: this server fetches no models",
                f"Build the model from a config, with random weights. {ASK} set `models.fetch`",
            )
        if options.device == "cuda" and not self.allow_gpu:
            raise BadInputError(
                "device: this server runs on the CPU", f"Leave `device` out. {ASK} give --gpu"
            )
        return options.but(
            allow_gpu=options.allow_gpu and self.allow_gpu,
            patch=options.patch and self._patch(options.patch),
        )

    def folder(self, given: str) -> Path:
        if not ((path := self._inside(given)) and os.path.isdir(path)):
            folders = _listed(self.folders)
            raise BadInputError(f"{given} is no folder inside the server's folders ({folders})")
        return path

    def side(self, given: str) -> str:
        """A venv may be hidden, since only its packages' names and versions are read."""
        if re.match(BUILD_NAME, given):
            return given
        venv = self.folder(os.path.dirname(given) or ".") / os.path.basename(given)
        is_venv = os.path.isfile(venv / "pyvenv.cfg") and not venv.is_symlink()
        return str(venv if is_venv and venv.name != ".." else self._file(given))

    def check_package(self, name: str) -> None:
        allowed = {"torch", *self.packages.values()}
        if canonicalize_name(name) not in allowed:
            raise BadInputError(
                f"package: {name} is not among the allowed packages, which `builds` lists",
                f"{ASK} add it to the config",
            )

    def check_case(self, report: Report) -> None:
        versions = parse_yaml(CaseFile, report.body, report.source).versions
        for name, version in (*versions.packages.items(), *versions.worked_with.items()):
            if not VERSION.fullmatch(version):
                raise BadInputError(f"versions: {name}: {version!r} is not a version such as 1.2.0")

    def _patch(self, given: str) -> str:
        # A bare number is a pull request of the report's own repository.
        if pull_reference(given, "owner/repo"):
            return self._on_github(given)
        return str(self._file(given))

    def _on_github(self, name: str) -> str:
        # The loaders prefer a file of that name.
        if any(map(os.path.lexists, (name, name.rpartition("#")[0]))):
            raise BadInputError(f"{name} is also the name of a file", "Give its URL on GitHub")
        return name

    def _file(self, given: str) -> Path:
        if "://" in given:
            raise BadInputError(
                f"{given} is not the address of an issue or a pull request, so it is not fetched",
                "Pass its text instead",
            )
        path = self._inside(given)
        # The same answer whether or not it exists.
        if path is None:
            raise BadInputError(
                f"{given} is hidden, or outside the server's folders ({_listed(self.folders)})",
                f"Pass its text instead. {ASK} add a --folder",
            )
        if not os.path.isfile(path):
            raise BadInputError(f"there is no file {path}", "Give a file's path, or its text")
        return path

    def _inside(self, given: str) -> Path | None:
        """Hidden files, such as `.env` and `.git/config`, often hold secrets."""
        if not self.folders or "\0" in given:
            return None
        path = Path(os.path.realpath(self.folders[0] / given))
        below = (path.relative_to(one) for one in self.folders if path.is_relative_to(one))
        is_open = any(not any(part.startswith(".") for part in one.parts) for one in below)
        return path if is_open else None


def _listed(folders: Iterable[Path]) -> str:
    return ", ".join(map(str, folders)) or "it has none"
