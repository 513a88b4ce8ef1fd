"""The optional config file."""

import difflib
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import (
    BaseModel,
    Field,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
)
from pydantic_core import ErrorDetails

from torch_repro.builds.indexes import Indexes
from torch_repro.catalogue.settings import WorkaroundSettings
from torch_repro.errors import BadInputError
from torch_repro.github.settings import GitHubSettings
from torch_repro.options import PythonName
from torch_repro.sandbox.choosing import Images, SandboxName
from torch_repro.sandbox.model import Limits
from torch_repro.values import Value

DEFAULT_PATH = Path(".github/torch-repro.yml")

ReleaseLine = Annotated[str, StringConstraints(pattern=r"^[0-9]+\.[0-9]+(\.[0-9]+)?$")]
ImportName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")]
# A name only: never a URL, a path or an option.
Distribution = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]


class StoreSettings(Value):
    max_gb: PositiveFloat | None = None
    remember_attempts: bool = True


class Config(Value):
    sandbox: SandboxName = "auto"
    images: Images = Images()
    limits: Limits = Limits()
    budget_minutes: PositiveFloat = 45
    minimize_minutes: PositiveFloat = 10
    jobs: PositiveInt | None = None
    floor: ReleaseLine = "2.0"
    python: PythonName | None = None
    interpreters: tuple[Path, ...] = ()
    indexes: Indexes = Field(default_factory=Indexes)
    store: StoreSettings = StoreSettings()
    packages: dict[ImportName, Distribution] = Field(default_factory=dict)
    templates: Path | None = None
    workarounds: WorkaroundSettings = WorkaroundSettings()
    github: GitHubSettings = GitHubSettings()


class _Loader(yaml.SafeLoader):
    """Keeps decimals as text, or `3.10` would be read as `3.1`."""


_Loader.add_constructor("tag:yaml.org,2002:float", lambda loader, node: node.value)


def load_config(path: Path | None) -> Config:
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    path = path or DEFAULT_PATH
    try:
        content = path.read_bytes()
        tree, data = yaml.compose(content, _Loader), yaml.load(content, _Loader)
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        where = str(error).replace('"<byte string>"', str(path))
        raise BadInputError(f"{path} is not valid YAML: {where}") from error
    if repeated := _repeated_key(tree):
        line = repeated.start_mark.line + 1
        raise BadInputError(f"{path}, line {line}: {repeated.value}: the key is given twice")
    try:
        config = Config.model_validate(_without_empty_sections(data or {}))
    except ValidationError as error:
        problems = (_explain(path, tree, problem) for problem in error.errors())
        raise BadInputError("\n".join(problems)) from error
    if config.templates and not config.templates.is_dir():
        line = _line_of(tree, ("templates",))
        raise BadInputError(f"{path}, line {line}: templates: no folder {config.templates}")
    return config


def _without_empty_sections(data: Any) -> Any:
    """A section whose lines are all commented out reads as null."""
    if not isinstance(data, dict):
        return data
    known = Config.model_fields
    return {key: value for key, value in data.items() if value is not None or key not in known}


def _repeated_key(node: yaml.Node | None) -> yaml.Node | None:
    seen = set()
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if str(key.value) in seen:
            return key  # type: ignore[no-any-return]
        seen.add(str(key.value))
        if repeated := _repeated_key(value):
            return repeated
    return None


def _explain(path: Path, tree: yaml.Node | None, problem: ErrorDetails) -> str:
    place = [part for part in problem["loc"] if part != "[key]"]
    message = f"{problem['msg'].removeprefix('Value error, ')}, not {problem['input']!r}"
    if problem["type"] == "extra_forbidden":
        known = _keys_at(place[:-1])
        close = difflib.get_close_matches(str(place[-1]), known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"the keys here are {', '.join(known)}"
        message = f"unknown key; {hint}"
    name = ".".join(map(str, place)) or "the top level"
    return f"{path}, line {_line_of(tree, tuple(place))}: {name}: {message}"


def _keys_at(place: list[int | str]) -> list[str]:
    model: Any = Config
    for part in place:
        model = model.model_fields[part].annotation
    return list(model.model_fields) if issubclass(model, BaseModel) else []


def _line_of(node: yaml.Node | None, place: tuple[int | str, ...]) -> int:
    line = 1
    for part in place:
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.value == str(part):
                line, node = key.start_mark.line + 1, value
                break
    return line
