"""Splits a JSON file into its issues: one object, JSON Lines, a list, or pages of lists."""

import codecs
import json
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path

from torch_repro.errors import BadInputError

_JSON_START = re.compile(r'\s*(?:\[\s*)*\{\s*"|\s*\[\s*\]\s*$')
_SPACE = re.compile(r"\s*")


def looks_like_json(text: str) -> bool:
    return bool(_JSON_START.match(text))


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


def issue_texts(source: Path) -> Iterator[tuple[str, str | bytes]]:
    """Each issue of a file, with its place: "line 3" or "item 3". `-` is standard input."""
    lines = json_lines(source)
    first = next(lines, None)
    if first is None:
        return
    if first[1].startswith(b"[") or first[1] == b"{":
        text = b"\n".join(line for _, line in (first, *lines)).decode(errors="replace")
        yield from (
            (f"item {at}", one) for at, one in enumerate(json_objects(text, str(source)), 1)
        )
    else:
        yield from ((f"line {number}", line) for number, line in chain([first], lines))


def json_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number."""
    try:
        with nullcontext(sys.stdin.buffer) if path == Path("-") else path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                if content := line.removeprefix(codecs.BOM_UTF8).strip():
                    yield number, content
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from error
