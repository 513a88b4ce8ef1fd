"""Finds code that is commented out, which the failure may need."""

import re

from torch_repro.source.syntax import loaded_names, parse
from torch_repro.source.traits import comments

_STATEMENT = re.compile(r"@[\w.]+|return \S|[\w.,\[\]:]+ ?[-+*/|]?=(?!=)|(?:with|for|if) .*:$")
_CALL = re.compile(r"(?!torch\.Size)(\w+)[\w.]*\(")


def has_commented_code(script: str) -> bool:
    """A call counts only if it uses one of the script's names, as `tensor([1])` is output."""
    tree, lines = parse(script), script.split("\n")
    known = (
        {"print", *loaded_names(tree), *(getattr(one, "name", "") for one in tree.body)}
        if tree
        else set()
    )
    alone = (text for at, text in comments(script).items() if lines[at - 1].lstrip()[:1] == "#")
    return any(
        _STATEMENT.match(text) or ((call := _CALL.match(text)) and call[1] in known)
        for text in alone
    )
