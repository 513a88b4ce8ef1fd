"""Replaces the odd characters that pasted text brings with it."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_LINE_END = re.compile("\r\n|[\r\x85\u2028\u2029]")
_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f\u3000\x0b\x0c]")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\xad\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]")
_CURLY_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u201e", '\'\'"""')


def normalise(text: str) -> str:
    """One kind of line end and space; no BOM, colour codes or invisible characters."""
    text = _LINE_END.sub("\n", _COLOUR.sub("", text))
    return _INVISIBLE.sub("", _ODD_SPACE.sub(" ", text))


def with_plain_line_ends(text: str) -> str:
    """Only what an editor or a browser adds to a whole text, and no author means."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def straighten_quotes(text: str) -> str:
    return text.translate(_CURLY_QUOTES)
