"""Reads a repository for `torch-repro init`, and makes its workflows and config."""

import ast
import configparser
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from torch_repro.source.syntax import calls, dotted, parse
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import DATA, read_text

PLACEHOLDER = "OWNER/torch-repro@main"
CONFIG = ".github/torch-repro.yml"
# By the name of each in the manual.
WORKFLOWS = {
    "workflow.yml": ".github/workflows/torch-repro.yml",
    "cache-workflow.yml": ".github/workflows/torch-repro-cache.yml",
    "sweep-workflow.yml": ".github/workflows/torch-repro-sweep.yml",
}
FOR_ENTERPRISE_SERVER = {
    r"(?<=load-artifact@)v\d+": "v3",
    # Version 3 lacks these inputs.
    r", overwrite: true|(?m:^ *overwrite: true\n)|pattern: \S+ ": "",
    r"(?m:^ *queue: max\n)": "",
    r"ubuntu-24\.04": "self-hosted",
}
USES = re.compile(r"""\buses:\s*['"]?(?P<action>[\w./@-]+)['"]?(?P<comment> +#[^\r\n]*)?""")
HINTS = """
# Uncomment this to run only the issues that you label, and to mark the results.
# github:
#   require_label: needs reproduction
#   labels: { reproduced: "repro: yes", fixed: "repro: fixed" }
"""

NO_LIBRARY = {"benchmarks", "docs", "examples", "scripts", "test", "testing", "tests", "tools"}


@dataclass(frozen=True)
class Setup:
    # None where the reports are about torch itself.
    package: str | None
    import_names: Sequence[str] = ()
    action: str = PLACEHOLDER
    sweep: bool = False
    enterprise_server: bool = False
    # By the name of another action: the commit that the user has pinned it to.
    pins: Mapping[str, str] = field(default_factory=dict)


def setup_files(setup: Setup) -> dict[str, str]:
    """Returns the files' texts, by their paths from the repository's root."""
    names = (name for name in WORKFLOWS if setup.sweep or name != "sweep-workflow.yml")
    return {**{WORKFLOWS[name]: _workflow(name, setup) for name in names}, CONFIG: _config(setup)}


def own_action(workflows: Sequence[str]) -> str | None:
    """Finds the Action in these workflows, with the comment after it. A fork has any name."""
    steps = (step for text in workflows for step in re.split(r"\n\s*- ", text))
    uses = (
        USES.search(step) for step in steps if re.search(r"\bstep['\"]?:|/torch-repro['\"@]", step)
    )
    named = (one["action"] + (one["comment"] or "") for one in uses if one)
    return next((one for one in named if not one.startswith((PLACEHOLDER, "actions/"))), None)


def pins(workflows: Sequence[str]) -> dict[str, str]:
    used = (one for text in workflows for one in USES.finditer(text))
    pinned = (re.fullmatch(r"(.+)@([0-9a-f]{40})", one["action"]) for one in used)
    return {one[1]: one[2] for one in pinned if one}


def _workflow(name: str, setup: Setup) -> str:
    text = (DATA / "workflows" / name).read_text("utf-8").replace(PLACEHOLDER, setup.action)
    for pattern, new in FOR_ENTERPRISE_SERVER.items() if setup.enterprise_server else ():
        text = re.sub(pattern, new, text)
    for name, pin in setup.pins.items():
        if not setup.action.startswith(f"{name}@"):
            text = re.sub(rf"(?<=uses: {re.escape(name)}@)\S+", pin, text)
    return text


def _config(setup: Setup) -> str:
    if setup.package is None:
        return f"# The settings of torch-repro.\n{HINTS}"
    text = "# The library that the reports are about. Its releases are searched, on one torch.\n"
    text += yaml.safe_dump({"package": setup.package})
    if list(setup.import_names) not in ([], [setup.package.replace("-", "_")]):
        text += "\n# The names by which scripts import it.\n"
        text += yaml.safe_dump({"packages": dict.fromkeys(setup.import_names, setup.package)})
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
