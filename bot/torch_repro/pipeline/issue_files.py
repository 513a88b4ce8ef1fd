"""Splits a JSON file into its issues: one object, JSON Lines, a list, or pages of lists."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from torch_repro.errors import BadInputError
from torch_repro.files import read_text

_JSON_START = re.compile(r'\s*(?:\[\s*)*\{\s*"|\s*\[\s*\]\s*$')
_SPACE = re.compile(r"\s*")


def looks_like_json(text: str, has_suffix: bool) -> bool:
    """A report can start with JSON too, such as a config or a line of a log, but then goes on."""
    if not _JSON_START.match(text):
        return False
    try:
        for _ in json_objects(text, ""):
            pass
    except BadInputError:
        # An issue that a pipe has cut short is an error, and no report.
        return (
            not has_suffix
            and bool(re.search(r'"(?:body|cells)"\s*:', text))
            and "\n```" not in text
        )
    return True


def json_objects(text: str, source: str) -> Iterator[str]:
    """`gh api --paginate` prints one list after another, and with `--slurp` a list of lists."""
    position = 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, position = json.JSONDecoder().raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise BadInputError(f"{source} is not a GitHub issue: Invalid JSON: {error}") from error
        pages = value if isinstance(value, list) else [value]
        for page in pages:
            yield from map(json.dumps, page if isinstance(page, list) else [page])


def issue_texts(source: Path) -> Iterator[tuple[str, str]]:
    """Each issue of a file, with its place: "line 3" or "item 3". `-` is standard input."""
    text = read_text(str(source), most_bytes=None)
    if re.match(r"\s*(?:\[|\{\s*?[\r\n])", text):
        for at, one in enumerate(json_objects(text, str(source)), 1):
            yield f"item {at}", one
        return
    for number, line in enumerate(re.finditer(r"([^\r\n]*)(?:\r\n?|\n|$)", text), 1):
        if line[1].strip():
            yield f"line {number}", line[1]
