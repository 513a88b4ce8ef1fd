"""Declares the keys of the config file, and loads it."""

from pathlib import Path
from typing import Annotated

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    StringConstraints,
)

from torch_repro.builds.history_settings import CommitSettings
from torch_repro.builds.hub_models import ModelSettings
from torch_repro.builds.indexes import Indexes
from torch_repro.catalogue.settings import WorkaroundSettings
from torch_repro.errors import BadInputError
from torch_repro.files import as_spelled, read_text
from torch_repro.github.settings import GitHubSettings
from torch_repro.inquiry.model import SMALLEST_CHANGE
from torch_repro.options import LibraryName, Package, PythonName
from torch_repro.reading.scripts.packages import with_subject
from torch_repro.sandbox.choosing import Images, SandboxName
from torch_repro.sandbox.model import Limits
from torch_repro.values import Value
from torch_repro.yaml_files import line_of_key, parse_yaml

DEFAULT_PATHS = (Path(".github/torch-repro.yml"), Path(".github/torch-repro.yaml"))

ReleaseLine = Annotated[str, StringConstraints(pattern=r"^[0-9]+\.[0-9]+(\.[0-9]+)?$")]
ImportName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")]


class StoreSettings(Value):
    max_gb: PositiveFloat | None = None
    remember_attempts: bool = True


class Config(Value):
    sandbox: SandboxName = "auto"
    images: Images = Images()
    limits: Limits = Limits()
    budget_minutes: PositiveFloat = 45
    minimize_minutes: PositiveFloat = 10
    smallest_change: float = Field(default=SMALLEST_CHANGE, gt=1, le=100)
    jobs: PositiveInt | None = None
    floor: ReleaseLine = "2.0"
    python: PythonName | None = None
    interpreters: tuple[Path, ...] = ()
    indexes: Indexes = Field(default_factory=Indexes)
    store: StoreSettings = StoreSettings()
    package: LibraryName | None = None
    packages: dict[ImportName, Package] = Field(default_factory=dict)
    models: ModelSettings = ModelSettings()
    templates: Path | None = None
    earlier: Path | None = None
    workarounds: WorkaroundSettings = WorkaroundSettings()
    commits: CommitSettings = CommitSettings()
    github: GitHubSettings = GitHubSettings()
    _file: Path | None = PrivateAttr(default=None)

    @property
    def file(self) -> Path | None:
        """The file that it was read from, unless that is the default one."""
        return self._file

    def allowed_packages(self, package: str | None = None) -> dict[str, str]:
        """What is added to the allow-list. `package` replaces the config's own."""
        return with_subject(self.packages, package or self.package)


def load_config(path: Path | None = None) -> Config:
    """Without a path: `.github/torch-repro.yml` or `.yaml`, or else the defaults."""
    if path is None and not as_spelled(DEFAULT_PATHS[0]).exists():
        return Config()
    path = Path(path or as_spelled(DEFAULT_PATHS[0]))
    content = read_text(path)
    config = parse_yaml(Config, content, path)
    if config.templates and not config.templates.is_dir():
        line = line_of_key(content, ("templates",))
        raise BadInputError(f"{path}, line {line}: templates: no folder {config.templates}")
    config._file = None if path in DEFAULT_PATHS else path
    return config
