"""A patch to try on a report."""

from typing import Annotated

from pydantic import StringConstraints

from torch_repro.model.finding import Commit
from torch_repro.util.values import Value

# Nearly every pull request is far smaller, and each step must hold it in memory.
LARGEST_PATCH = 2 * 2**20


class Patch(Value):
    # A file, a URL, or `owner/repo#N`.
    name: str
    text: Annotated[str, StringConstraints(max_length=LARGEST_PATCH)]
    # The head of the pull request when its diff was read.
    commit: Commit | None = None
    # It also holds the pull requests that this one is stacked on.
    with_stack: bool = False
