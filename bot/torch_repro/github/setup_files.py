"""The workflows and the config that `torch-repro init` writes. Pure, but for the bundled files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from torch_repro.resources import DATA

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
HINTS = """
# Uncomment this to run only the issues that you label, and to mark the results.
# github:
#   require_label: needs reproduction
#   labels: { reproduced: "repro: yes", fixed: "repro: fixed" }
"""


@dataclass(frozen=True)
class Setup:
    # None where the reports are about torch itself.
    package: str | None
    import_names: Sequence[str] = ()
    action: str = PLACEHOLDER
    sweep: bool = False
    enterprise_server: bool = False


def setup_files(setup: Setup) -> dict[str, str]:
    """By their paths from the repository's root."""
    names = (name for name in WORKFLOWS if setup.sweep or name != "sweep-workflow.yml")
    return {**{WORKFLOWS[name]: _workflow(name, setup) for name in names}, CONFIG: _config(setup)}


def _workflow(name: str, setup: Setup) -> str:
    text = (DATA / "workflows" / name).read_text("utf-8").replace(PLACEHOLDER, setup.action)
    for pattern, new in FOR_ENTERPRISE_SERVER.items() if setup.enterprise_server else ():
        text = re.sub(pattern, new, text)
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
