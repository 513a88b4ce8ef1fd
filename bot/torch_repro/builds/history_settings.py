"""Where a git history comes from, and how long the search for a commit may take."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, PositiveFloat

from torch_repro.values import Value

URL = re.compile(r"(https?|ssh|git|file)://[^\s/]*/\S+|\w[\w.-]*@[\w.-]+:\S+")


def history_source(text: str) -> str:
    """A URL as it is, and a folder as an absolute path."""
    text = text.strip()
    if URL.fullmatch(text):
        return text
    folder = Path(text).expanduser()
    if not text or not folder.is_dir():
        raise ValueError(f"{text!r} is neither a folder nor the URL of a git repository")
    return str(folder.resolve())


class CommitSettings(Value):
    enabled: bool = True
    # Of torch or of a library. It is no option, so that no report or comment can choose it.
    history: Annotated[str, AfterValidator(history_source)] | None = None
    minutes: PositiveFloat = 15
