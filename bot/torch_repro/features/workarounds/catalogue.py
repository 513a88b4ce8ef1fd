"""The entries of the catalogues: their stored format, their folders and their addresses."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote

from packaging.specifiers import SpecifierSet
from pydantic import Field, PositiveInt, StringConstraints, field_validator, model_validator

from torch_repro.model.config import Config, WorkaroundSettings
from torch_repro.model.finding import EntryKind, Symptom
from torch_repro.model.options import Distribution
from torch_repro.model.reading import Repro, Traits
from torch_repro.source.syntax import syntax_problem
from torch_repro.source.traits import compiles, hides_errors
from torch_repro.util.errors import BadInputError, as_bad_input
from torch_repro.util.files import DATA, read_text
from torch_repro.util.values import Value
from torch_repro.util.yaml_files import parse_yaml

DESCRIPTION, FAILING, WORKAROUND = "entry.yml", "failing.py", "workaround.py"
NAME = r"[a-z0-9]+(?:-[a-z0-9]+)*"

# The comment shows no more of a line.
Sentences = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
# Anything shorter turns up in unrelated errors.
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=8)]
# Alternatives, separated by " | ".
Choice = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

BUNDLED = DATA / "repros"


class SignaturePattern(Value):
    """Plain text and globs: a regular expression could be made to hang by a stranger's error."""

    symptoms: tuple[Symptom, ...] = Field(default=("exception",), min_length=1)
    # One of these stands in the failure's own message.
    messages: tuple[Phrase, ...] = ()
    # Each of these stands somewhere in the traceback or log.
    traceback: tuple[Choice, ...] = ()
    # Each of these globs fits a dotted name in the script.
    uses: tuple[Choice, ...] = ()

    @model_validator(mode="after")
    def _is_specific(self) -> Self:
        wordless = set(self.symptoms) <= {"wrong_output", "crash", "hang"}
        if not (self.messages or (wordless and self.uses)):
            raise ValueError(
                f"it would match anything without {'uses' if wordless else 'messages'}"
            )
        return self


class Description(Value):
    """The content of `entry.yml`."""

    schema_version: Literal[1] = Field(alias="schema")
    # What to do.
    title: Sentences
    kind: EntryKind
    explanation: Sentences
    source: Annotated[str, StringConstraints(pattern=r"^https://\S+$")] | None = None
    affected: str
    signature: SignaturePattern
    packages: tuple[Distribution, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    processes: PositiveInt | None = None

    @field_validator("affected")
    @classmethod
    def _is_a_range(cls, text: str) -> str:
        SpecifierSet(text)
        return text


@dataclass(frozen=True)
class Entry:
    name: str
    about: Description
    failing: str
    workaround: str
    # The permalink of its folder, where one is known.
    url: str | None = None

    def affects(self, version: str) -> bool:
        return SpecifierSet(self.about.affected).contains(version, prereleases=True)

    def repro(self, script: str) -> Repro:
        """Makes one of the two scripts ready to run."""
        return Repro(
            script=script,
            env=self.about.env,
            processes=self.about.processes,
            packages=self.about.packages,
            traits=Traits(compiles=compiles(self.failing) or compiles(self.workaround)),
        )


def load_folder(folder: Path, url: str | None = None) -> list[Entry]:
    """`url` is the address of the folder itself."""
    with as_bad_input(f"the catalogue {folder}"):
        paths = sorted(path for path in folder.iterdir() if path.is_dir())
    return [_entry(path, url) for path in paths if not path.name.startswith((".", "_"))]


def save_entry(folder: Path, files: dict[str, str]) -> None:
    with as_bad_input(f"cannot write {folder}"):
        folder.mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")


def check_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise BadInputError(f"{name!r} cannot name an entry: use a-z, 0-9 and single hyphens")


def _entry(folder: Path, url: str | None) -> Entry:
    check_name(folder.name)
    entry = Entry(
        folder.name,
        parse_yaml(Description, read_text(folder / DESCRIPTION), folder / DESCRIPTION),
        _script(folder / FAILING),
        _script(folder / WORKAROUND),
        url and f"{url.rstrip('/')}/{folder.name}",
    )
    if hides_errors(" ".join((entry.workaround, entry.about.title, *entry.about.env))):
        raise BadInputError(f"{folder}: suppress_errors hides a failure, and is no workaround")
    return entry


def _script(path: Path) -> str:
    script = read_text(path)
    if problem := syntax_problem(script):
        raise BadInputError(f"{path}: {problem}")
    return script


def bundled_url(settings: WorkaroundSettings, environ: Mapping[str, str]) -> str | None:
    repository, ref = environ.get("GITHUB_ACTION_REPOSITORY"), environ.get("GITHUB_ACTION_REF")
    return settings.bundled_url or _tree_url(environ, repository, ref, "repros")


def own_url(settings: WorkaroundSettings, environ: Mapping[str, str]) -> str | None:
    workspace = environ.get("GITHUB_WORKSPACE")
    if settings.catalogue_url or not (settings.catalogue and workspace):
        return settings.catalogue_url
    folder, root = settings.catalogue.resolve(), Path(workspace).resolve()
    if not folder.is_relative_to(root):
        return None
    repository, commit = environ.get("GITHUB_REPOSITORY"), environ.get("GITHUB_SHA")
    return _tree_url(environ, repository, commit, folder.relative_to(root).as_posix())


def _tree_url(
    environ: Mapping[str, str], repository: str | None, ref: str | None, path: str
) -> str | None:
    server = environ.get("GITHUB_SERVER_URL", "https://github.com")
    return f"{server}/{repository}/tree/{quote(ref)}/{quote(path)}" if repository and ref else None


def load_catalogue(config: Config) -> list[Entry]:
    """A repository's own entries come first, and replace bundled ones of the same name."""
    settings = config.workarounds
    own = []
    if settings.catalogue:
        own = load_folder(settings.catalogue, own_url(settings, os.environ))
    names = {entry.name for entry in own}
    bundled = load_folder(BUNDLED, bundled_url(settings, os.environ))
    return [*own, *(entry for entry in bundled if entry.name not in names)]
