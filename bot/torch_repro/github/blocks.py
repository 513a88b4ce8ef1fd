"""Hashes the code and the logs of a post, to tell later whether they still stand in it. Pure."""

from collections.abc import Iterable

from torch_repro.model.report import Report
from torch_repro.reading.read import check_limits
from torch_repro.reading.text.posts import blocks_of, gist_ids
from torch_repro.util.errors import BadInputError
from torch_repro.util.values import digest

# A shorter line, such as `pass`, stands in any text by chance.
SHORTEST_LINE = 8


def hashes_of(posts: Iterable[str | None], *, quoted_in: str | None = None) -> set[str]:
    """With `quoted_in`, only of the blocks and gists that this text has taken something from."""
    return {
        digest(lines)[:8]
        for post in posts
        for lines in _blocks(post or "")
        if quoted_in is None or any(_is_telling(line) and line in quoted_in for line in lines)
    }


def hashes_of_code(post: str | None) -> set[str]:
    """A repair may have changed every line of a script, so these count without being quoted."""
    return {digest(lines)[:8] for lines in _blocks(post or "", only_code=True)}


def _blocks(post: str, *, only_code: bool = False) -> list[list[str]]:
    report = Report(body=post)
    try:
        check_limits(report, None, None)
    except BadInputError:
        return []
    kept = (
        one
        for one in blocks_of(post)
        if one.kind == "code" or not (only_code or one.kind == "prose")
    )
    texts = (*(block.text for block in kept), *gist_ids(report))
    return [[line.strip() for line in text.split("\n") if line.strip()] for text in texts]


def _is_telling(line: str) -> bool:
    return len(line) >= SHORTEST_LINE and not line.startswith(("import torch", "Traceback ("))
