"""Turns untrusted text into Markdown that GitHub shows as text.

GitHub finds mentions and issue numbers after it has undone backslash escapes, so the only safe
place for them is a code span or a fence.
"""

import re

from torch_repro.util.text import cut_middle, one_line, printable


class Markdown(str):
    """Text that a template may print as it is. Any operation on it gives a plain `str` again."""


# GitHub's parser miscounts delimiters of more than 80 backticks, so none may be needed.
_LONG_BACKTICKS = re.compile(r"`{32,}")
_MARKER = re.compile(r"<!--(?=\s*torch-repro)", re.IGNORECASE)
_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_PLAIN = re.compile(r"[^\W_]+(?:[-.,'/][^\W_]+)*%?")
# Plain words that GitHub links all the same: hosts, GH-1 and other trackers' keys, commits.
_LINKED = re.compile(r"www|[a-z]-[0-9]|(?<!\w)[0-9a-f]{7,}", re.IGNORECASE)
_BLOCK_START = re.compile(r"^([0-9]+)([.)])(?= |$)")
_TRUSTED_URL = re.compile(
    r"https://(?:(?:gist\.|redirect\.)?github\.com|(?:[a-z-]+\.)?pytorch\.org)/[\w./#?=%+-]{0,300}",
    re.ASCII,
)
_ISSUE_URL = re.compile(r"^https://github\.com/(?=[^/]+/[^/]+/(?:issues|pull|discussions)/)")


def _defused(text: str) -> str:
    return _MARKER.sub("<!- -", _LONG_BACKTICKS.sub("`…`", text))


def _delimiter(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str, limit: int) -> Markdown:
    """A code span on one line."""
    line = _defused(one_line(text, limit)) or " "
    ticks = _delimiter(line, 1)
    pad = " " if "`" in line else ""
    return Markdown(f"{ticks}{pad}{line}{pad}{ticks}")


def block(text: str, language: str, limit: int) -> Markdown:
    """A fence, cut in the middle when it is long."""
    body = _defused(cut_middle(printable(text).strip("\n"), limit))
    ticks = _delimiter(body, 3)
    return Markdown(f"{ticks}{language}\n{body}\n{ticks}")


def prose(text: str, limit: int) -> Markdown:
    """A sentence, with every word that is not plainly a word in a code span."""
    words = (_word(word, limit) for word in _WORD.findall(one_line(text, limit)))
    return Markdown(_BLOCK_START.sub(r"\1\\\2", " ".join(words)))


def _word(word: str, limit: int) -> str:
    opened = word.lstrip("(\"'")
    core = opened.rstrip(".,;:?)\"'")
    if re.search("[(=]", core) and not core.endswith("`"):
        # The closing brackets and quotes of a call or an assignment belong to it.
        core = opened.rstrip(".,;:?")
    before, after = word[: len(word) - len(opened)], opened[len(core) :]
    if not core or (_PLAIN.fullmatch(core) and not _LINKED.search(core)):
        return word
    quoted = re.fullmatch(r"`([^`]+)`", core)
    return before + code(quoted[1] if quoted else core, limit) + after


def cell(text: Markdown) -> Markdown:
    """In a table, a bar ends the cell even inside a code span."""
    return Markdown(text.replace("|", r"\|"))


def link(text: Markdown, url: str | None, limit: int) -> Markdown:
    """A link if it leads to GitHub or PyTorch; any other address is shown and not linked."""
    if not url:
        return text
    if not _TRUSTED_URL.fullmatch(url):
        return Markdown(f"{text} ({code(url, limit)})")
    # The redirect host leaves no "mentioned this issue" entry on the target.
    return Markdown(f"[{text}]({_ISSUE_URL.sub('https://redirect.github.com/', url)})")
