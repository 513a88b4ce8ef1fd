"""Finds and loads the config file."""

from pathlib import Path

from torch_repro.model.config import Config
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import read_text, yml_or_yaml
from torch_repro.util.yaml_files import line_of_key, parse_yaml

DEFAULT_PATHS = (Path(".github/torch-repro.yml"), Path(".github/torch-repro.yaml"))


def load_config(path: Path | None = None) -> Config:
    """Without a path, it loads `.github/torch-repro.yml` or `.yaml`, or else the defaults."""
    if path is None and not yml_or_yaml(DEFAULT_PATHS[0]).exists():
        return Config()
    path = Path(path or yml_or_yaml(DEFAULT_PATHS[0]))
    content = read_text(path)
    config = parse_yaml(Config, content, path)
    if config.templates and not config.templates.is_dir():
        line = line_of_key(content, ("templates",))
        raise BadInputError(f"{path}, line {line}: templates: no folder {config.templates}")
    config._file = None if path in DEFAULT_PATHS else path
    return config
