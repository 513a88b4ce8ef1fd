"""Plain text that is safe to show and short enough to read."""

import re
from pathlib import PurePath

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Controls but tab and newline; line separators; direction marks; lone surrogates.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)

# The user of `ssh://git@host` is no credential, and `{name}` is a gap in an f-string.
URL_USER = re.compile(
    r"""(https?://)[^\s/"`{}]*@|(\b[a-z][a-z+]{1,20}://)[^\s/"`{}:]*:[^\s/"`{}]*@""", re.IGNORECASE
)
URL = re.compile(r"""https?://[^\s"'`?]{1,2000}\?[^\s"'`]+""", re.IGNORECASE)
URL_SECRET = re.compile(
    r"(?<=[?&])([\w-]{0,40}(?:token|key|secret|password|signature|sig|credential|auth))=[^&#{]+",
    re.IGNORECASE,
)
ABSOLUTE_PATH = re.compile(r"""(?<![\w/.…:<>~-])(?:file://)?(?:/[^\s/"'`:,;()]+){2,}""")


def printable(text: str) -> str:
    """Drops terminal escapes and passwords in URLs, and shows control characters as U+FFFD."""
    text = without_credentials(text)
    text = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub("\ufffd", text)


def one_line(text: str, limit: int) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def first_sentences(line: str, limit: int) -> str:
    """As many as fit. Only a first one that is too long by itself is cut."""
    if len(line) <= limit:
        return line
    whole = line[: limit + 1].rpartition(". ")[0]
    return f"{whole}." if whole else line[: limit - 1].rsplit(" ", 1)[0] + "…"


def cut_middle(text: str, limit: int) -> str:
    """Keeps both ends: a traceback has the script's line at the top and the error at the bottom."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2], text[-(limit // 2) :]
    head = head.rpartition("\n")[0] or head
    tail = tail.partition("\n")[2] or tail
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters cut …]\n{tail}"


def without_credentials(text: str) -> str:
    if "://" not in text:
        return text
    text = URL_USER.sub(lambda found: found[1] or found[2], text)
    return URL.sub(lambda url: URL_SECRET.sub(r"\1=hidden", url[0]), text)


def without_paths(message: str) -> str:
    """Shortens each absolute path in an error of the host to its last name."""
    return ABSOLUTE_PATH.sub(lambda path: f"…/{PurePath(path[0]).name}", message)
