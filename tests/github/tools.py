"""Programs that check and run workflows."""

import shutil
import sys
from pathlib import Path

from tests.support.machine import lacking


def program(name):
    """Its path. Without it the test is skipped, but never in CI."""
    path = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    return path or lacking(f"{name} is not on PATH")
