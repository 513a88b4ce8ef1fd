"""The data folders that ship with the package."""

from pathlib import Path
from typing import Any

import yaml

# Links to the top-level folders in a checkout, and real folders in a wheel.
DATA = Path(__file__).parent / "data"


def environment_data(name: str) -> Any:
    """The content of `environments/<name>.yml`."""
    return yaml.safe_load((DATA / "environments" / f"{name}.yml").read_bytes())
