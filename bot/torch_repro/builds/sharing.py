"""Shares the files that builds have in common. That saves disk, and compiling them again."""

import filecmp
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def share_files(site: Path, others: Sequence[Path], python: str) -> None:
    """Turns each file that another folder has too into a link to it, and links its bytecode."""
    ending = f".cpython-{python.replace('.', '')}.pyc"
    for folder, folders, names in os.walk(site):
        # Ten thousand small headers would cost more time than their room is worth.
        folders[:] = {*folders} - {"include", "__pycache__"}
        inside = os.path.relpath(folder, site)
        theirs = [f"{other}/{inside}" for other in others if os.path.isdir(other / inside)]
        for name in names:
            compiled = f"__pycache__/{name.removesuffix('.py')}{ending}"
            for other in sorted(theirs, key=lambda one: not os.path.exists(f"{one}/{compiled}")):
                # The other build may lack it, or be evicted at any moment.
                with suppress(OSError):
                    if filecmp.cmp(f"{other}/{name}", f"{folder}/{name}", shallow=False):
                        _link(other, folder, name, compiled)
                        break


def _link(other: str, folder: str, name: str, compiled: str) -> None:
    os.link(f"{other}/{name}", f"{folder}/.shared")
    os.replace(f"{folder}/.shared", f"{folder}/{name}")
    if os.path.exists(f"{other}/{compiled}"):
        os.makedirs(f"{folder}/__pycache__", exist_ok=True)
        os.link(f"{other}/{compiled}", f"{folder}/{compiled}")
