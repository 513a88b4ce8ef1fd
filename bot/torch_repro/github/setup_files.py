"""Reads a repository for `torch-repro init`, and makes its config."""

import ast
import configparser
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from torch_repro.source.syntax import calls, dotted, parse
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import read_text

CONFIG = ".github/torch-repro.yml"
HINTS = """
# Uncomment this to run only the issues that you label, and to mark the results.
# github:
#   require_label: needs reproduction
#   labels: { reproduced: "repro: yes", fixed: "repro: fixed" }
"""

NO_LIBRARY = {"benchmarks", "docs", "examples", "scripts", "test", "testing", "tests", "tools"}


def config_text(package: str | None, import_names: Sequence[str]) -> str:
    """`package` is None where the reports are about torch itself."""
    if package is None:
        return f"# The settings of torch-repro.\n{HINTS}"
    text = "# The library that the reports are about. Its releases are searched, on one torch.\n"
    text += yaml.safe_dump({"package": package})
    if list(import_names) not in ([], [package.replace("-", "_")]):
        text += "\n# The names by which scripts import it.\n"
        text += yaml.safe_dump({"packages": dict.fromkeys(import_names, package)})
    return text + HINTS


def distribution_in(folder: Path) -> str | None:
    """Many projects have a pyproject.toml only for their tools, and their name elsewhere."""
    readers = {"pyproject.toml": _in_pyproject, "setup.cfg": _in_cfg, "setup.py": _in_setup}
    for file, reader in readers.items():
        if (folder / file).is_file():
            try:
                name = reader(read_text(folder / file))
            except (tomllib.TOMLDecodeError, configparser.Error, AttributeError) as error:
                raise BadInputError(f"cannot read {folder / file}: {error}") from error
            if isinstance(name, str):
                return name
    return None


def _in_pyproject(text: str) -> object:
    data = tomllib.loads(text)
    return data.get("project", {}).get("name") or data.get("tool", {}).get("poetry", {}).get("name")


def _in_cfg(text: str) -> object:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return parser.get("metadata", "name", fallback=None)


def _in_setup(text: str) -> object:
    tree = parse(text)
    setups = (call for call in (calls(tree) if tree else ()) if dotted(call.func).endswith("setup"))
    given = (one.value for call in setups for one in call.keywords if one.arg == "name")
    return next((node.value for node in given if isinstance(node, ast.Constant)), None)


def import_names_in(folder: Path) -> Iterator[str]:
    for path in sorted([*folder.glob("src/*/__init__.py")] or folder.glob("*/__init__.py")):
        name = path.parent.name
        if name.isascii() and name.isidentifier() and name not in NO_LIBRARY:
            yield name
